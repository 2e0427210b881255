//! What the API server and our webhooks would say to a manifest, worked out with no cluster.

mod built_in;
mod catalogue;
mod definitions;
mod pipeline;
mod previous;
mod server_rules;
mod unknown_fields;

pub use built_in::is_built_in;
pub use catalogue::{Catalogue, Lookup};
pub use definitions::{Definition, Definitions};
pub use pipeline::Target;
pub use previous::Previous;
