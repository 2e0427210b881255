//! Tests that run the programs with no cluster. One module a topic.

#[path = "../support/mod.rs"]
mod support;

mod charts;
mod check;
mod convert;
mod crd;
mod echo;
mod files;
mod fuzz_cases;
mod generated;
mod pinned_programs;
mod rules;
mod rules_examples;
mod serve;
