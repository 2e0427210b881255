//! The reconciler: gives each Hello a ConfigMap, a Deployment and a Service, and keeps them so.

mod apply;
mod cache;
mod child;
mod desired;
mod election;
mod events;
mod hello;
mod metrics;
mod readiness;
mod reclaim;
mod reconcile;
mod status;
mod unused;
mod watch;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use crdhook::cli::{Failure, KubeconfigArgs, RuntimeArgs};
use futures::channel::mpsc;
use futures::{FutureExt, StreamExt, future};
use kube::runtime::{applier, controller, reflector};

use self::child::Kind;
use self::desired::EchoArgs;
use self::election::{Election, ElectionArgs};
use self::metrics::ReconcileMetrics;
use self::reconcile::Reconciler;
use self::unused::WebhookArgs;
use crate::policy::PolicyArgs;

/// Our name as a field manager, in Events and in labels.
const NAME: &str = "hello-controller";

/// Long enough for the events of one pass's writes to arrive, so that they cause one more pass and not four.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// Runs pods, behind a Service, that serve each Hello's greeting.
#[derive(clap::Parser)]
#[command(name = NAME, version)]
pub struct Args {
    #[command(flatten)]
    cluster: KubeconfigArgs,

    /// Act only on this namespace's Hellos, and need no rights in others; may be repeated [default: all]
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',', value_parser = parse_namespace)]
    watch_namespace: Vec<String>,

    /// Turn ready even if dry runs come back without defaults, as when the webhook's selectors leave them out
    #[arg(long)]
    ready_without_defaults: bool,

    /// How many Hellos to work on at once; with --watch-namespace, in each namespace
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    max_concurrent_reconciles: u16,

    #[command(flatten)]
    echo: EchoArgs,

    #[command(flatten)]
    runtime: RuntimeArgs,

    #[command(flatten)]
    election: ElectionArgs,

    #[command(flatten)]
    policy: PolicyArgs,

    #[command(flatten)]
    webhook: WebhookArgs,
}

/// Reconciles, whenever this replica leads, until SIGTERM or SIGINT.
pub async fn run(args: Args) -> Result<(), Failure> {
    let (lifecycle, registry) = args.runtime.start_with(args.cluster.connect()).await?;
    args.webhook.warn_if_given();
    let client = args.cluster.connect().await.map_err(Failure::faults)?;
    let metrics = ReconcileMetrics::register(&registry);
    let election = Election::join(&args.election, &client, &registry);

    let turn_ready = async {
        readiness::dry_runs_succeed(&client, !args.ready_without_defaults).await;
        lifecycle.set_ready(true);
        future::pending().await
    };
    let work = || reconcile_all(&args, &client, &metrics);
    let lead = async {
        match &election {
            Some(election) => election.while_leading(work).await,
            None => work().await,
        }
    };
    // A pass can stop at any point: the next one starts from what is in the cluster.
    tokio::select! {
        () = lifecycle.stopping() => {}
        () = turn_ready => {}
        () = lead => {}
    }
    if let Some(election) = election {
        election.resign().await;
    }
    Ok(())
}

/// Watches and reconciles. Nothing is spawned, so dropping the future stops all of it and frees the caches.
async fn reconcile_all(args: &Args, client: &kube::Client, metrics: &ReconcileMetrics) {
    let mut namespaces = BTreeSet::from_iter(args.watch_namespace.iter().map(|name| Some(name.as_str())));
    if namespaces.is_empty() {
        namespaces.insert(None);
    }
    // Each has watches and caches of its own, so a namespace that cannot be listed holds up no other.
    future::join_all(namespaces.into_iter().map(|namespace| reconcile_in(namespace, args, client, metrics))).await;
}

/// The work for one namespace, or with `None` for the whole cluster.
async fn reconcile_in(namespace: Option<&str>, args: &Args, client: &kube::Client, metrics: &ReconcileMetrics) {
    let reconciler =
        Arc::new(Reconciler::new(client.clone(), args.policy.policy(), args.echo.clone(), metrics.clone()));
    let (hellos, writer) = reflector::store();
    let (queue, queued) = mpsc::unbounded();

    let children = Kind::ALL.map(|kind| watch::children(&reconciler, namespace, kind, &queue));
    let watch_hellos = async {
        // With half a cache, existing objects would look missing.
        reconciler.cache.listed().await;
        watch::hellos(&reconciler, namespace, writer, &queue).await;
    };
    let passes = applier(
        |hello, reconciler: Arc<Reconciler>| async move { reconciler.run(&hello).await }.boxed(),
        |_, never: &Infallible, _| match *never {},
        reconciler.clone(),
        hellos,
        queued.map(Ok::<_, Infallible>),
        controller::Config::default().concurrency(args.max_concurrent_reconciles).debounce(DEBOUNCE),
    );
    // Passes over settled Hellos never wait, and must not starve the rest of this task.
    tokio::join!(future::join_all(children), watch_hellos, passes.for_each(|_| tokio::task::coop::consume_budget()));
}

fn parse_namespace(text: &str) -> Result<String, crdhook::schema::names::InvalidName> {
    crdhook::schema::names::dns_label(text).map(|()| text.to_owned())
}

/// An API error on one line. kube's own text repeats the whole status.
fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        _ => {
            let cause = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
            format!("the call to the API server failed: {}", cause.unwrap_or(error))
        }
    }
}

fn has_code(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}
