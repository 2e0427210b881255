//! What the API server and our webhooks would say to a manifest, worked out with no cluster.

mod catalogue;
mod decode;
mod finding;
mod metadata;
mod pipeline;
mod previous;
mod server_rules;

pub(crate) use catalogue::{Catalogue, Lookup};
pub(crate) use finding::{Finding, Severity};
pub(crate) use pipeline::Target;
pub(crate) use previous::Previous;
