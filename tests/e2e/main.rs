//! Tests with real pods, in the cluster that `KUBECONFIG` names, with the image `IMG`. Run by `make e2e`.

#[path = "../support/mod.rs"]
mod support;

mod availability;
mod certificates;
mod cluster;
mod crd_ways;
mod manual;
mod migration;
mod operations;
mod rules;
