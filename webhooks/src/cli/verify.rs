//! `verify`: the four laws, on generated objects or a cluster's.

use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams};
use serde_json::Value;

use super::live::ClusterArgs;
use super::{Failure, print};
use crate::Crd;
use crate::server::Webhooks;
use crate::verify::{Outcome, Verifier};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many objects to generate for each CRD [default: 1000, or with --live none]
    #[arg(long, value_name = "COUNT")]
    cases: Option<usize>,
    /// Try the cluster's objects. They are only read, and converted here
    #[arg(long)]
    live: bool,
    /// How the report is written
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

pub(super) async fn run(args: Args, webhooks: Webhooks) -> Result<(), Failure> {
    // The report says what panicked, once; the default hook would say it for every case.
    std::panic::set_hook(Box::new(|_| {}));
    let mut outcomes = Vec::new();
    for webhook in args.cluster.select(&webhooks)? {
        let mut verifier = Verifier::new(&webhook).seed(args.seed);
        if args.live {
            verifier = verifier.cases(0).objects(stored_objects(args.cluster.client().await?, webhook.crd()).await?);
        }
        let outcome = args.cases.into_iter().fold(verifier, Verifier::cases).run();
        if args.output == Output::Text {
            print(outcome.to_string())?;
        }
        outcomes.push(outcome);
    }
    if args.output == Output::Json {
        print(serde_json::to_string_pretty(&outcomes).map_err(Failure::faults)? + "\n")?;
    }
    if outcomes.iter().all(Outcome::passed) { Ok(()) } else { Err(Failure::reported()) }
}

/// Lists in the version that the cluster stores, which works before the new versions or the webhook are installed.
async fn stored_objects(client: kube::Client, crd: &Crd) -> Result<Vec<Value>, Failure> {
    use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
    let cannot = |error: kube::Error| Failure::faults(format!("cannot read {} from the cluster: {error}", crd.name));
    let installed = Api::<CustomResourceDefinition>::all(client.clone()).get(&crd.name).await.map_err(cannot)?;
    let usable =
        installed.spec.versions.iter().filter(|version| version.served && crd.version(&version.name).is_some());
    let Some(version) = usable.max_by_key(|version| version.storage) else {
        return Err(Failure::faults(format!("the cluster serves none of the versions that {} has here", crd.name)));
    };
    let kind = GroupVersionKind::gvk(&crd.group, &version.name, &crd.kind);
    let api = Api::<DynamicObject>::all_with(client, &ApiResource::from_gvk_with_plural(&kind, &crd.plural));
    let mut objects = Vec::new();
    let mut page = ListParams::default().limit(500);
    loop {
        let list = api.list(&page).await.map_err(cannot)?;
        for mut object in list.items {
            object.metadata.managed_fields = None;
            objects.push(serde_json::to_value(object).map_err(Failure::faults)?);
        }
        match list.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page = page.continue_token(&token),
            None => return Ok(objects),
        }
    }
}
