//! Carrying an edit that was made in one version over to the fuller object of its neighbour.
//!
//! Invariant: the result, mapped back, still shows what the client wrote. Saved data that would change that is left out.

pub(crate) mod agreement;
pub(crate) mod budget;
pub(crate) mod earlier;
pub(crate) mod fates;
pub(crate) mod merge;
pub(crate) mod origins;
pub(crate) mod pairing;
pub(crate) mod partial;
pub(crate) mod sent;
