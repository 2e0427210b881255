//! `crd`: prints the CRDs, for whoever installs them by other means.

use std::collections::BTreeSet;

use crdhook_runtime::cluster::{Endpoint, crd_manifest};
use crdhook_runtime::server::Webhooks;
use serde_json::json;

use super::{Failure, print};
use crate::manifest;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The Service that converts between versions; its webhook adds the caBundle
    #[arg(long, value_name = "NAMESPACE/NAME[:PORT]", value_parser = Endpoint::parse_service)]
    service: Option<Endpoint>,
    /// Leave out a version that `migrate --retire` has cleared away
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    retired: Vec<String>,
    /// The format to print
    #[arg(long, short, value_name = "FORMAT", default_value = "yaml", value_parser = ["yaml", "json"])]
    output: String,
}

pub(super) fn run(args: Args, webhooks: &Webhooks) -> Result<(), Failure> {
    let webhooks = webhooks.current();
    if let Some(name) = args.retired.iter().find(|name| webhooks.iter().all(|each| each.crd().version(name).is_none()))
    {
        return Err(Failure::usage(format!("--retired: no CRD has a version {name:?}")));
    }
    let mut crds = Vec::new();
    for webhook in webhooks.iter().filter(|webhook| !webhook.crd().is_foreign()) {
        let crd = webhook.crd();
        let retired = args.retired.iter().filter_map(|name| crd.version(name)).map(|version| version.name.clone());
        let (retired, storage) = (BTreeSet::from_iter(retired), &crd.storage_version().name);
        if retired.contains(storage) {
            return Err(Failure::usage(format!("--retired: {storage} is the storage version of {}", crd.name)));
        }
        if args.service.is_none() && webhook.converts() && crd.manifest["spec"]["conversion"]["webhook"].is_null() {
            eprintln!("note: {} needs a conversion webhook before it is used; name one with --service", crd.name);
        }
        crds.push(crd_manifest(webhook, args.service.as_ref(), &retired));
    }
    print(match (&*args.output, &crds[..]) {
        ("json", [only]) => format!("{only:#}\n"),
        ("json", _) => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": crds})),
        _ => Vec::from_iter(crds.iter().map(manifest::to_yaml)).join("---\n"),
    })
}
