//! The library through its public API, with no server and no cluster.

mod admission;
mod conversion;
mod mappings;
mod typed;
