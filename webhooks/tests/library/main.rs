//! The library through its public API, with no server and no cluster.

mod admission;
mod conversion;
#[path = "../../examples/lamp.rs"]
mod library_page;
mod mappings;
mod typed;
