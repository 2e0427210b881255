//! Tests with real pods, in the cluster that `KUBECONFIG` names, with the image `IMG`. Run by `make e2e`.

#[path = "../support/mod.rs"]
mod support;

mod availability;
mod callers;
mod certificates;
mod cluster;
mod crd_ways;
mod dist;
mod life;
mod manual;
mod migration;
mod operations;
mod rules;
