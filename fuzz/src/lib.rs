//! What each fuzz target checks. `tests/offline` includes this too, and replays the inputs under `cases/`.

mod fixture;
pub mod manifests;
pub mod reviews;
pub mod rules_files;
pub mod saved_annotations;
