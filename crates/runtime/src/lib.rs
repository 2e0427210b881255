//! crdhook's HTTPS server, and its work in a live cluster. Use it through the `crdhook` crate.
#![warn(missing_docs)]
// Registration is the only caller of some of the server's parts.
#![cfg_attr(not(feature = "cluster"), allow(dead_code, unused_imports))]

#[cfg(feature = "cluster")]
pub mod cluster;
mod panics;
pub mod server;
