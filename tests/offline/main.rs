//! Tests that run the programs with no cluster. One module a topic.

#[path = "../support/mod.rs"]
mod support;

mod charts;
mod check;
mod convert;
mod crd;
mod definitions;
mod diff;
mod dist;
mod echo;
mod files;
mod fuzz_cases;
mod gate;
mod generated;
mod go_webhook;
mod judge;
mod packages;
mod pinned_programs;
mod repositories;
mod rules;
mod rules_examples;
mod serve;
mod stored_data;
mod unread;
