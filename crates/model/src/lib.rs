//! A stand-in for the API server, and the judge of conversions. Use it through the `crdhook` crate.
#![warn(missing_docs)]

pub mod apiserver;
#[cfg(feature = "check")]
pub mod check;
#[cfg(feature = "diff")]
pub mod diff;
mod judge;
mod places;
pub mod replay;
pub mod scenario;
pub mod verify;
