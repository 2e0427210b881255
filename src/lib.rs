//! The Hello operator's programs: `hello-webhook`, `hello-controller` and `hello-echo`.

pub mod controller;
pub mod echo;
pub mod policy;
pub mod webhook;
