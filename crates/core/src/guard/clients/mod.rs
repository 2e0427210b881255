//! What each kind of client meant by its write, where the API server or the client could not say it exactly.
//!
//! Invariant: nothing is removed without proof that the client dropped it.

pub(super) mod apply;
pub(super) mod deletions;
pub(super) mod last_applied;
mod order;
pub(super) mod witness;
