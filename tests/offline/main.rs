//! Tests that run the programs with no cluster. One module a topic.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod echo;
mod pinned_programs;
