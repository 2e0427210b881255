//! Making server-side apply prune the right fields when the API server does so by way of another version.
//!
//! Invariant: in doubt a field stays. The guard can finish a pruning, but cannot bring back a value that it never saw.

pub(crate) mod markers;
pub(crate) mod pruning;
pub(crate) mod purpose;
