//! `verify`: the four laws, on generated objects and writes. They go to a model of the API server, to that model with
//! anybody's conversion webhook, or to a real cluster.

mod results;

use std::path::PathBuf;

use crdhook_model::apiserver::ApiServer;
use crdhook_model::scenario::Backend;
use crdhook_model::verify::{Outcome, Verifier};
use crdhook_runtime::server::Webhooks;
use kube::Api;
use serde_json::Value;
use tokio::task::block_in_place;

use super::live::{self, ClusterArgs};
use super::remote::{Remote, RemoteArgs};
use super::report::Format;
use super::sandbox::{Sandbox, interruption};
use super::{Failure, progress};
use crate::{Crd, Webhook};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many objects and how many writes to generate for each CRD [default: 1000, or with --live none]
    #[arg(long, value_name = "COUNT")]
    cases: Option<usize>,
    /// Try the cluster's objects. They are only read, and converted here
    #[arg(long, conflicts_with = "cluster")]
    live: bool,
    /// Make the writes in the kubeconfig's cluster, through whatever webhooks it has. For throwaway clusters
    #[arg(long)]
    cluster: bool,
    /// Go on although the CRD has objects in that cluster
    #[arg(long, requires = "cluster")]
    despite_objects: bool,
    /// Try conversion alone, as where no admission webhook is registered
    #[arg(long, conflicts_with = "cluster")]
    without_guard: bool,
    /// Make a note, not a failure, of what goes wrong at or beneath this field, as in spec.ports[].name; may be repeated
    #[arg(long, value_name = "FIELD")]
    allow: Vec<String>,
    /// Write the failures to this file, as scenarios for `test`
    #[arg(long, value_name = "FILE")]
    save_failures: Option<PathBuf>,
    /// How the report is written
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    remote: RemoteArgs,
    #[command(flatten)]
    target: ClusterArgs,
}

pub(super) async fn run(args: Args, webhooks: Webhooks) -> Result<(), Failure> {
    // The report says what panicked, once; the default hook would say it for every case.
    std::panic::set_hook(Box::new(|_| {}));
    let remote = args.remote.connect().await?;
    let mut outcomes = Vec::new();
    for webhook in args.target.select(&webhooks)? {
        outcomes.push(verify(&args, &webhook, remote.as_ref()).await?);
    }
    args.save_failures.iter().try_for_each(|path| results::save_failures(&outcomes, path))?;
    results::print_all(&outcomes, args.output)
}

async fn verify(args: &Args, webhook: &Webhook, remote: Option<&Remote>) -> Result<Outcome, Failure> {
    let crd = webhook.crd();
    if remote.is_none() && !args.cluster {
        live::require_conversion(webhook)?;
    }
    let cases = args.cases.unwrap_or(if args.live { 0 } else { 1000 });
    let objects = if args.live { stored_objects(args.target.client().await?, crd).await? } else { Vec::new() };
    let bar = progress::bar("writes", (cases + 4 * objects.len()) as u64);
    let verifier =
        args.allow.iter().fold(Verifier::new(webhook).seed(args.seed).cases(cases).objects(objects), Verifier::allow);
    let verifier = if args.without_guard { verifier.without_guard() } else { verifier };
    let advance = |writes: usize| bar.inc(writes as u64);
    if !args.cluster {
        let progress = &mut |writes| {
            advance(writes);
            !remote.is_some_and(Remote::is_stalled)
        };
        return Ok(block_in_place(|| match remote {
            Some(remote) => verifier.run_with_conversion(remote, progress),
            None => verifier.run_with_progress(progress),
        }));
    }

    let (client, context, is_interrupted) = (args.target.client().await?, args.target.context(), interruption()?);
    let guarded = webhook.with_safeguards(webhook.safeguards().guarded(true));
    let outcome = block_in_place(|| {
        let mut sandbox = Sandbox::open(client, &context, crd, args.despite_objects)?;
        let stored = crd.version(sandbox.stored_version()).filter(|_| webhook.converts());
        sandbox.model = stored.map(|stored| Box::new(ApiServer::serving(&guarded).storing(stored)) as _);
        Ok::<_, Failure>(verifier.run_on(&mut sandbox, &mut |writes| {
            advance(writes);
            !is_interrupted()
        }))
    })?;
    if is_interrupted() {
        Err(Failure::faults(format!("interrupted after {} writes", outcome.writes)))
    } else {
        Ok(outcome)
    }
}

/// Lists in the version that the cluster stores, which works before the new versions or the webhook are installed.
async fn stored_objects(client: kube::Client, crd: &Crd) -> Result<Vec<Value>, Failure> {
    use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
    let cannot = |error| live::cannot_read(&crd.name, &error);
    let installed = Api::<CustomResourceDefinition>::all(client.clone()).get(&crd.name).await.map_err(cannot)?;
    let usable =
        installed.spec.versions.iter().filter(|version| version.served && crd.version(&version.name).is_some());
    let Some(version) = usable.max_by_key(|version| version.storage) else {
        return Err(Failure::faults(format!("the cluster serves none of the versions that {} has here", crd.name)));
    };
    live::list(&client, crd, &version.name, |metadata| metadata.managed_fields = None).await.map_err(cannot)
}
