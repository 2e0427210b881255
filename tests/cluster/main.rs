//! Tests against a real etcd and kube-apiserver. They need no node. One module a topic.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod any_crd;
mod apply;
mod certificates;
mod charts;
mod check;
mod control_plane;
mod controller;
mod conversion;
mod definitions;
mod diff;
mod doctor;
mod exact;
mod field_management;
mod guard;
mod hello_rules;
mod kubebuilder;
mod library;
mod library_examples;
mod migrate;
mod ratcheting;
mod releases;
mod rules;
mod rules_examples;
mod traces;
mod tutorial;
mod upgrade;
