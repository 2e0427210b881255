//! `migrate`: rewrites stored objects in the storage version, and retires old versions.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crdhook_core::finding::Finding;
use crdhook_manifest::printable;
use crdhook_runtime::cluster::ClusterError;
use crdhook_runtime::cluster::migration::{Event, Migration, Outcome};
use crdhook_runtime::cluster::upgrade::{self, Mentions};
use crdhook_runtime::server::{self, Metrics, Webhooks};
use indicatif::ProgressBar;
use kube::Client;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::connection::{ClusterNameArgs, ConnectionArgs};
use super::live::ClusterArgs;
use super::{Failure, parse_address, print, progress};
use crate::Webhook;

#[derive(clap::Args)]
pub(super) struct Args {
    /// With no rules: work on every CRD in the cluster
    #[arg(long, conflicts_with = "only")]
    all: bool,
    /// Move everything out of this version too. If crdhook installs the CRD, remove it from that; may be repeated
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    retire: Vec<String>,
    /// Go on although this field, which no remaining version has, is lost; may be repeated
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    drop: Vec<String>,
    /// Go on although this field loses its managers, since nothing tells where it went; may be repeated
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    disown: Vec<String>,
    /// Refuse to retire a version that still has managers, recent writers or saved fields
    #[arg(long, requires = "retire")]
    if_unused: bool,
    /// How long ago a user's last write in that version must be, for them to count as gone
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = humantime::parse_duration)]
    unused_for: Duration,
    /// Show every change and try it as a dry run, but make none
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
    #[command(flatten)]
    cluster_name: ClusterNameArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Default)]
struct Progress {
    objects: Family<[(&'static str, String); 2], Counter>,
    remaining: Family<[(&'static str, String); 1], Gauge>,
    has_explained_use: AtomicBool,
    dry_run: bool,
}

pub(super) async fn run(args: Args, webhooks: Webhooks) -> Result<(), Failure> {
    let has_files = !webhooks.current().is_empty();
    if !has_files && !args.all && args.cluster.only.is_empty() {
        return Err(Failure::usage("say what to migrate: --only with a CRD or a group, --all, or the CRD's --rules"));
    }
    let mut webhooks = if has_files { args.cluster.select(&webhooks)? } else { Vec::new() };
    let progress = Progress { dry_run: args.dry_run, ..Progress::default() };
    if let Some(address) = args.metrics_bind_address.filter(|address| address.port() != 0) {
        progress.serve(address).await?;
    }
    let client = args.connection.client(&args.cluster.kubeconfig, args.cluster_name.cluster_name.as_ref()).await?;
    let mut all_done = true;
    for name in if has_files { Vec::new() } else { args.cluster.installed(&client).await? } {
        match upgrade::without_rules(&client, &name).await {
            Ok(webhook) => webhooks.push(webhook),
            Err(error) => {
                all_done = false;
                say_error(&error);
            }
        }
    }
    for name in &args.retire {
        let mut is_known = false;
        for webhook in &webhooks {
            is_known = is_known || Migration::new(&client, webhook).knows(name).await.map_err(Failure::faults)?;
        }
        if !is_known {
            return Err(Failure::usage(format!("--retire: no CRD has or has retired a version {name:?}")));
        }
    }
    let names = Vec::from_iter(webhooks.iter().map(|webhook| webhook.crd().name.clone()));
    let mentions = Mentions::scan(&client, &names, &progress::of_scan()).await;
    mentions.not_checked().iter().for_each(|finding| say_left(finding.check, finding));
    let configured = |webhook| configure(&args, &client, webhook, &mentions, !has_files);
    for webhook in webhooks.iter().filter(|_| webhooks.len() > 1 && !args.dry_run) {
        _ = configured(webhook).mend_managers().await;
    }
    for webhook in &webhooks {
        let (crd, bar) = (webhook.crd(), progress::bar("objects", 0));
        let report = |event: Event<'_>| progress.report(&crd.name, event, &bar);
        let mut migration = configured(webhook);
        migration.report = &report;
        let outcome = migration.run().await;
        bar.finish_and_clear();
        match outcome {
            Ok(outcome) => {
                all_done &= !matches!(outcome, Outcome::Incomplete { .. } | Outcome::ReferencesLeft { .. });
                print(format!("{}: {}\n", crd.name, describe(&outcome, &args)))?;
            }
            Err(error) => {
                all_done = false;
                say_error(&error);
            }
        }
    }
    if all_done { Ok(()) } else { Err(Failure::reported()) }
}

fn configure<'a>(
    args: &Args,
    client: &Client,
    webhook: &'a Webhook,
    mentions: &'a Mentions,
    looks_ahead: bool,
) -> Migration<'a> {
    let crd = webhook.crd();
    let mut migration = Migration::new(client, webhook);
    let short_name = |name: &String| crd.version(name).map_or(name, |version| &version.name).clone();
    migration.retire = args.retire.iter().map(short_name).collect();
    migration.drop = args.drop.iter().cloned().collect();
    migration.if_unused = args.if_unused;
    migration.unused_for = args.unused_for;
    migration.dry_run = args.dry_run;
    migration.force = args.force;
    migration.wait = args.wait;
    migration.page_size = args.page_size;
    migration.concurrency = args.concurrency.into();
    migration.disown = args.disown.iter().cloned().collect();
    (migration.mentions, migration.looks_ahead) = (Some(mentions), looks_ahead);
    migration
}

fn say_error(error: &ClusterError) {
    eprintln!("error: {}", printable(&error.to_string()));
}

fn say_left(about: &str, finding: &Finding) {
    let advice = finding.advice.as_ref().map(|advice| format!("; {advice}")).unwrap_or_default();
    eprintln!("warning: {about}: {}", printable(&format!("{}{advice}", finding.message)));
}

fn describe(outcome: &Outcome, args: &Args) -> String {
    match outcome {
        Outcome::AlreadyDone { storage, .. } => format!("nothing to do: every object is stored in {storage}"),
        Outcome::Incomplete { failed, objects, .. } => format!(
            "{failed} of {} objects could not be rewritten, so storedVersions stays as it is; \
             repair or delete them and migrate again",
            failed + objects
        ),
        Outcome::ReferencesLeft { failed, .. } => {
            format!("{failed} Helm records or owner references could not be mended, so the CRD stays as it is")
        }
        Outcome::Mended { mended, .. } if args.dry_run => {
            format!("dry run: {mended} objects and records can be mended; nothing was changed")
        }
        Outcome::Mended { mended, .. } => format!("mended {mended} objects and records that named an old version"),
        Outcome::Done { storage, objects, .. } if args.dry_run => {
            format!("dry run: all {objects} objects can be rewritten in {storage}; nothing was changed")
        }
        Outcome::Done { storage, objects, removed, left_to_remove, .. } => {
            let mut text = format!("all {objects} objects are stored in {storage}, and storedVersions says so");
            if !removed.is_empty() {
                text += &format!("; retired {}", removed.join(", "));
            }
            if !left_to_remove.is_empty() {
                text += &format!("; now remove {} wherever the CRD is installed from", left_to_remove.join(", "));
            }
            text
        }
        other => format!("{other:?}"),
    }
}

/// A migration goes on although nobody reads its output.
fn println_quietly(line: String) {
    _ = print(line + "\n");
}

impl Progress {
    async fn serve(&self, address: SocketAddr) -> Result<(), Failure> {
        let cannot = |error| Failure::faults(format!("cannot listen on {address}: {error}"));
        let metrics = Metrics::new();
        metrics.register("crdhook_migration_objects", "Objects that a migration has tried", self.objects.clone());
        metrics.register("crdhook_migration_remaining_objects", "Objects still to try", self.remaining.clone());
        tokio::spawn(axum::serve(server::bind(address).await.map_err(cannot)?, metrics.router()).into_future());
        Ok(())
    }

    /// On a terminal the bar takes the place of a line for each page.
    fn report(&self, crd: &str, event: Event<'_>, bar: &ProgressBar) {
        if let Event::Page { done, remaining, .. } = event {
            bar.set_length(done + remaining.unwrap_or(0));
            bar.set_position(done);
        }
        // Asked first, since the bar is locked while it is suspended.
        let logs_pages = bar.is_hidden();
        bar.suspend(|| self.record(crd, event, logs_pages));
    }

    fn record(&self, crd: &str, event: Event<'_>, logs_pages: bool) {
        let count = |result: &str, number| {
            self.objects.get_or_create(&[("crd", crd.into()), ("result", result.into())]).inc_by(number);
        };
        match event {
            Event::InUse { version, by } => {
                if !self.has_explained_use.swap(true, Ordering::Relaxed) {
                    eprintln!("note: clients that still use a retired version get 404; --if-unused refuses instead");
                }
                eprintln!("{crd}: {version} is in use: {}", printable(&by.to_string()));
            }
            Event::Moved { change, undo } => {
                let verb = if self.dry_run { "would move" } else { "moved" };
                println_quietly(format!("{crd}: {verb} {}", printable(change)));
                if let Some(undo) = undo.filter(|_| !self.dry_run) {
                    println_quietly(format!("  to undo: {undo}"));
                }
            }
            Event::ChangedCrd { change } if self.dry_run => println_quietly(format!("{crd}: would change {change}")),
            Event::Left(finding) => say_left(crd, finding),
            Event::Waiting { reason } => eprintln!("{crd}: waiting, because {reason}"),
            Event::Resumed { done } => eprintln!("{crd}: resuming after {done} objects"),
            Event::Page { rewritten, done, remaining } => {
                count("rewritten", rewritten);
                if let Some(remaining) = remaining {
                    self.remaining.get_or_create(&[("crd", crd.into())]).set(remaining.try_into().unwrap_or(i64::MAX));
                }
                if logs_pages {
                    let to_go = remaining.map(|remaining| format!(", {remaining} to go")).unwrap_or_default();
                    eprintln!("{crd}: {done} done{to_go}");
                }
            }
            Event::Failed { object, error } => {
                count("failed", 1);
                eprintln!("{crd}: {object} was not rewritten: {}", printable(&error.to_string()));
            }
            _ => {}
        }
    }
}
