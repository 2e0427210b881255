//! Time and memory on large clusters.

#[path = "../support/mod.rs"]
mod support;

mod controller;
mod doctor;
