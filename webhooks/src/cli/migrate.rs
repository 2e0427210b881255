//! `migrate`: rewrites stored objects in the storage version, and retires old versions.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::live::ClusterArgs;
use super::{Failure, parse_address, print};
use crate::Crd;
use crate::cluster::migration::{self, Event, Migration, Outcome};
use crate::cluster::{Api, ClusterError};
use crate::manifest::printable;
use crate::server::{self, Metrics, Webhooks};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Also stop serving this version, clear it from managedFields and remove it from the CRD; may be repeated
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    retire: Vec<String>,
    /// Try every write as a dry run, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Rewrite the objects even if storedVersions names only the storage version
    #[arg(long)]
    force: bool,
    /// First wait up to this long for the cluster's CRD to catch up with this program's
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    wait: Option<Duration>,
    /// How many objects to list at a time; progress is saved after each page
    #[arg(long, value_name = "COUNT", default_value = "500", value_parser = clap::value_parser!(u32).range(1..))]
    page_size: u32,
    /// How many objects to write at once
    #[arg(long, value_name = "COUNT", default_value = "8", value_parser = clap::value_parser!(u8).range(1..))]
    concurrency: u8,
    /// Serve the progress as /metrics here: PORT on loopback, :PORT on all interfaces, or IP:PORT
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    metrics_bind_address: Option<SocketAddr>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Default)]
struct Progress {
    objects: Family<[(&'static str, String); 2], Counter>,
    remaining: Family<[(&'static str, String); 1], Gauge>,
}

pub(super) async fn run(args: Args, webhooks: Webhooks) -> Result<(), Failure> {
    let webhooks = args.cluster.select(&webhooks)?;
    if let Some(name) = args.retire.iter().find(|name| webhooks.iter().all(|each| each.crd().version(name).is_none())) {
        return Err(Failure::usage(format!("--retire: no CRD has a version {name:?}")));
    }
    let progress = Progress::default();
    if let Some(address) = args.metrics_bind_address.filter(|address| address.port() != 0) {
        progress
            .serve(address)
            .await
            .map_err(|error| Failure::faults(format!("cannot listen on {address}: {error}")))?;
    }
    let api = args.cluster.connect().await?;
    let mut all_done = true;
    for crd in webhooks.iter().map(|webhook| webhook.crd()) {
        match migrate(&args, &api, crd, &progress).await {
            Ok(outcome) => {
                all_done &= !matches!(outcome, Outcome::Incomplete { .. });
                print(format!("{}: {}\n", crd.name, describe(&outcome, &args)))?;
            }
            Err(error) => {
                all_done = false;
                eprintln!("error: {}", printable(&error.to_string()));
            }
        }
    }
    if all_done { Ok(()) } else { Err(Failure::reported()) }
}

async fn migrate(args: &Args, api: &Api, crd: &Crd, progress: &Progress) -> Result<Outcome, ClusterError> {
    let start = Instant::now();
    while let Some(limit) = args.wait
        && !migration::is_installed(api, crd).await?
    {
        if start.elapsed() > limit {
            return Err(ClusterError::State(format!("{} is still older than this program's; run doctor", crd.name)));
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let retire = args.retire.iter().filter_map(|name| crd.version(name)).map(|version| version.name.clone());
    let migration = Migration {
        api,
        name: &crd.name,
        retire: BTreeSet::from_iter(retire),
        dry_run: args.dry_run,
        force: args.force,
        page_size: args.page_size,
        concurrency: args.concurrency.into(),
        report: &|event| progress.report(&crd.name, event),
    };
    migration.run().await
}

fn describe(outcome: &Outcome, args: &Args) -> String {
    match outcome {
        Outcome::AlreadyDone { storage } => format!("nothing to do: every object is stored in {storage}"),
        Outcome::Incomplete { failed, objects } => format!(
            "{failed} of {} objects could not be rewritten, so storedVersions stays as it is; \
             repair or delete them and migrate again",
            failed + objects
        ),
        Outcome::Done { storage, objects, .. } if args.dry_run => {
            format!("dry run: all {objects} objects can be rewritten in {storage}; nothing was changed")
        }
        Outcome::Done { storage, objects, removed, left_to_remove } => {
            let mut text = format!("all {objects} objects are stored in {storage}, and storedVersions says so");
            if !removed.is_empty() {
                text += &format!("; retired {}", removed.join(", "));
            }
            if !left_to_remove.is_empty() {
                text += &format!("; now remove {} wherever the CRD is installed from", left_to_remove.join(", "));
            }
            text
        }
    }
}

impl Progress {
    async fn serve(&self, address: SocketAddr) -> std::io::Result<()> {
        let metrics = Metrics::new();
        metrics.register("crdhook_migration_objects", "Objects that a migration has tried", self.objects.clone());
        metrics.register("crdhook_migration_remaining_objects", "Objects still to try", self.remaining.clone());
        tokio::spawn(axum::serve(server::bind(address).await?, metrics.router()).into_future());
        Ok(())
    }

    fn report(&self, crd: &str, event: Event<'_>) {
        let count = |result: &str, number| {
            self.objects.get_or_create(&[("crd", crd.into()), ("result", result.into())]).inc_by(number);
        };
        match event {
            Event::Resumed { done } => eprintln!("{crd}: resuming after {done} objects"),
            Event::Page { rewritten, done, remaining } => {
                count("rewritten", rewritten);
                let Some(remaining) = remaining else { return eprintln!("{crd}: {done} done") };
                self.remaining.get_or_create(&[("crd", crd.into())]).set(remaining.try_into().unwrap_or(i64::MAX));
                eprintln!("{crd}: {done} done, {remaining} to go");
            }
            Event::Failed { object, error } => {
                count("failed", 1);
                eprintln!("{crd}: {object} was not rewritten: {}", printable(&error.to_string()));
            }
        }
    }
}
