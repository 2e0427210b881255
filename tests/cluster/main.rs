//! Tests against a real etcd and kube-apiserver. They need no node. One module a topic.

#[path = "../support/mod.rs"]
mod support;

mod apply;
mod certificates;
mod charts;
mod check;
mod control_plane;
mod controller;
mod conversion;
mod doctor;
mod hello_rules;
mod library;
mod migrate;
mod ratcheting;
mod rules;
mod rules_examples;
mod traces;
mod tutorial;
mod upgrade;
