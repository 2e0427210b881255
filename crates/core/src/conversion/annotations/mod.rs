//! The stored format: what a version cannot show, written as annotations and read back.
//!
//! Invariant: whatever an earlier release wrote is read, and what this one cannot place is carried along untouched.
//! Nothing outside this folder knows how a key or a value is spelt.

pub(crate) mod change;
pub(crate) mod diff;
pub(crate) mod format;
pub(crate) mod keys;
pub(crate) mod list;
pub(crate) mod retired;
pub(crate) mod saved;
pub(crate) mod unpacked;
