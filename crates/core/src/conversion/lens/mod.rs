//! An author's mapping between two neighbouring versions, in either direction.
//!
//! Invariant: whatever a mapping returns, what leaves here is an object that the API server would keep as it is. What
//! had to be removed for that counts as lost by the mapping, and so gets saved.

pub(crate) mod embedded;
pub(crate) mod hop;
pub(crate) mod items;
pub(crate) mod rewritten;
pub(crate) mod side;
