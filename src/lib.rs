//! The Hello operator's programs: `hello-webhook`, `hello-controller` and `hello-echo`.

pub mod echo;
pub mod policy;
pub mod webhook;
