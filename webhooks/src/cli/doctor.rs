//! `doctor`: diagnoses a live installation, or with no rules any CRD that a cluster has.

use std::time::{Duration, Instant};

use crdhook_manifest::printable;
use crdhook_runtime::cluster::ClusterError;
use crdhook_runtime::cluster::doctor::{self, Finding, Verdict};
use crdhook_runtime::server::Webhooks;
use crdhook_schema::names;
use kube::Client;
use serde_json::json;

use super::connection::{ClusterNameArgs, ConnectionArgs};
use super::live::ClusterArgs;
use super::{Failure, print, progress};
use crate::Webhook;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to make the dry runs [default: the kubeconfig's namespace]
    #[arg(long, short, value_name = "NAME", value_parser = |text: &str| names::dns_label(text).map(|()| text.to_owned()))]
    namespace: Option<String>,
    /// Keep looking for up to this long, until there is no fault
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    wait: Duration,
    /// The format to print
    #[arg(long, short, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    output: String,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    cluster_name: ClusterNameArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub(super) async fn run(args: Args, webhooks: Webhooks) -> Result<(), Failure> {
    let has_files = !webhooks.current().is_empty();
    let webhooks = if has_files { args.cluster.select(&webhooks)? } else { Vec::new() };
    let client = args.connection.client(&args.cluster.kubeconfig, args.cluster_name.cluster_name.as_ref()).await?;
    let namespace = args.namespace.as_deref().unwrap_or(client.default_namespace());
    let start = Instant::now();
    let findings = loop {
        let outcome = match has_files {
            true => examine(&client, &webhooks, namespace).await,
            false => {
                Ok(doctor::examine_installed(&client, &args.cluster.installed(&client).await?, &progress::of_scan())
                    .await)
            }
        };
        if start.elapsed() >= args.wait || outcome.as_ref().is_ok_and(|findings| count(findings, Verdict::Fault) == 0) {
            break outcome.map_err(Failure::faults)?;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    print(if args.output == "json" { format!("{:#}\n", json!({"findings": findings})) } else { text(&findings) })?;
    if count(&findings, Verdict::Fault) == 0 { Ok(()) } else { Err(Failure::reported()) }
}

async fn examine(client: &Client, webhooks: &[Webhook], namespace: &str) -> Result<Vec<Finding>, ClusterError> {
    let mut findings = Vec::new();
    for webhook in webhooks {
        findings.extend(doctor::examine(client, webhook, namespace).await?);
    }
    let names = Vec::from_iter(webhooks.iter().map(|webhook| webhook.crd().name.clone()));
    findings.extend(doctor::examine_mentions(client, &names, &progress::of_scan()).await);
    findings.sort_by_key(|finding| names.iter().position(|name| *name == finding.crd).unwrap_or(names.len()));
    Ok(findings)
}

fn count(findings: &[Finding], verdict: Verdict) -> usize {
    findings.iter().filter(|finding| finding.verdict == verdict).count()
}

fn text(findings: &[Finding]) -> String {
    let mut text = String::new();
    for group in findings.chunk_by(|left, right| left.crd == right.crd) {
        if let [Finding { crd, verdict: Verdict::Ok, .. }] = group {
            text += &format!("{crd}: ok\n");
            continue;
        }
        text += &format!("{}\n", if group[0].crd.is_empty() { "the cluster" } else { &group[0].crd });
        for finding in group {
            let verdict = match finding.verdict {
                Verdict::Ok | Verdict::Note => "ok",
                Verdict::NotChecked => "unknown",
                Verdict::Warning => "warning",
                Verdict::Fault => "FAULT",
            };
            text += &format!("  {verdict:8} {}: {}\n", finding.check, printable(&finding.message));
            if let Some(advice) = &finding.advice {
                text += &format!("  {:8} to do: {}\n", "", printable(advice));
            }
        }
    }
    let [faults, warnings, unchecked] =
        [Verdict::Fault, Verdict::Warning, Verdict::NotChecked].map(|it| count(findings, it));
    let unchecked = if unchecked == 0 { String::new() } else { format!(", not checked: {unchecked}") };
    text + &format!("faults: {faults}, warnings: {warnings}{unchecked}\n")
}
