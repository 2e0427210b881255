//! `test`: replaying scenario files, against a model of the API server or a real cluster.

use std::path::PathBuf;

use crdhook_core::Webhook;
use crdhook_core::finding::{Finding, Verdict};
use crdhook_manifest::{self as manifest, Document, File};
use crdhook_model::apiserver::ApiServer;
use crdhook_model::replay::{Mismatch, replay};
use crdhook_model::scenario::{Backend, Scenario};
use crdhook_runtime::server::Webhooks;
use crdhook_schema::FieldPath;
use tokio::task::block_in_place;

use super::Failure;
use super::live::{ClusterArgs, require_conversion};
use super::remote::{Remote, RemoteArgs};
use super::report::{self, Format};
use super::sandbox::{Sandbox, interruption};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scenario files, or folders of them; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Replay them in the kubeconfig's cluster, through whatever webhooks it has. For throwaway clusters
    #[arg(long)]
    cluster: bool,
    /// Go on although the CRD has objects in that cluster
    #[arg(long, requires = "cluster")]
    despite_objects: bool,
    /// How the report is written
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    remote: RemoteArgs,
    #[command(flatten)]
    target: ClusterArgs,
}

pub(super) async fn run(args: Args, webhooks: Webhooks) -> Result<(), Failure> {
    let webhooks = args.target.select(&webhooks)?;
    let files = manifest::load(&args.files).into_iter().collect::<Result<Vec<_>, _>>().map_err(Failure::usage)?;
    let remote = args.remote.connect().await?;
    let mut scenarios = Vec::new();
    for document in files.iter().flat_map(File::documents).filter(|document| !document.value().is_null()) {
        let scenario =
            Scenario::parse(document.value()).map_err(|error| mistake(document, &error.path, error.message))?;
        let webhook = webhook_for(&scenario, document, &webhooks, args.cluster || remote.is_some())?;
        scenarios.push((document, webhook, scenario));
    }
    if scenarios.is_empty() {
        return Err(Failure::usage("the files hold no scenario"));
    }

    let cluster = if args.cluster { Some((args.target.client().await?, interruption()?)) } else { None };
    let (mut findings, mut passed) = (Vec::new(), 0);
    for (number, (document, webhook, scenario)) in scenarios.iter().enumerate() {
        let mismatches = block_in_place(|| match &cluster {
            None => Ok(offline(scenario, webhook, remote.as_ref())),
            Some((_, is_interrupted)) if is_interrupted() => Err(Failure::faults("interrupted")),
            Some((client, _)) => {
                let mut sandbox =
                    Sandbox::open(client.clone(), &args.target.context(), webhook.crd(), args.despite_objects)?;
                Ok(through_others(scenario, webhook, &mut sandbox))
            }
        })?;
        let name = scenario.name.clone().unwrap_or_else(|| format!("scenario {}", number + 1));
        if mismatches.is_empty() {
            passed += 1;
            let start = document.diagnostic(&FieldPath::root(), "");
            findings.push(Finding::about("", &name, Verdict::Ok, "").at(start.file(), None, None));
        }
        for Mismatch { path, problem, .. } in mismatches {
            let place = document.diagnostic(&path, "");
            let finding = Finding::about("", format!("{name}: {path}"), Verdict::Fault, problem);
            findings.push(finding.at(place.file(), place.line(), None));
        }
    }
    let summary = format!("scenarios: {passed} passed, {} failed", scenarios.len() - passed);
    report::print("test", &findings, &summary, args.output)
}

fn offline(scenario: &Scenario, webhook: &Webhook, remote: Option<&Remote>) -> Vec<Mismatch> {
    let (crd, guarded) = (webhook.crd(), webhook.with_safeguards(webhook.safeguards().guarded(true)));
    let stored = scenario.stored.as_ref().and_then(|name| crd.version(name)).unwrap_or(crd.storage_version());
    if let Some(remote) = remote {
        return through_others(scenario, webhook, &mut ApiServer::calling(crd, remote).storing(stored));
    }
    replay(scenario, crd, &mut ApiServer::serving(&guarded).validating().storing(stored), &|key| {
        webhook.is_saved_key(key)
    })
}

/// Any annotation that the scenario does not mention may be the other webhook's.
fn through_others(scenario: &Scenario, webhook: &Webhook, backend: &mut dyn Backend) -> Vec<Mismatch> {
    let steps = scenario.steps.iter().flat_map(|(step, expected)| [&step.body].into_iter().chain(&expected.object));
    let objects: Vec<_> = steps.chain(scenario.pairs.iter().flat_map(|pair| pair.objects.values())).collect();
    let is_own = |key: &str| {
        webhook.is_saved_key(key) || objects.iter().all(|object| object["metadata"]["annotations"].get(key).is_none())
    };
    replay(scenario, webhook.crd(), backend, &is_own)
}

fn webhook_for<'w>(
    scenario: &Scenario,
    document: &Document,
    webhooks: &'w [Webhook],
    others_convert: bool,
) -> Result<&'w Webhook, Failure> {
    let names = Vec::from_iter(webhooks.iter().map(|webhook| webhook.crd().name.as_str())).join(", ");
    let webhook = match (&scenario.crd, webhooks) {
        (None, [only]) => Some(only),
        (name, _) => webhooks.iter().find(|webhook| Some(&webhook.crd().name) == name.as_ref()),
    };
    let webhook =
        webhook.ok_or_else(|| mistake(document, &"crd".into(), format!("`crd` must name one of: {names}")))?;
    if let Some(stored) = scenario.stored.as_ref().filter(|stored| webhook.crd().version(stored).is_none()) {
        return Err(mistake(document, &"stored".into(), format!("{} has no version {stored}", webhook.crd().name)));
    }
    if !others_convert {
        require_conversion(webhook)?;
    }
    Ok(webhook)
}

fn mistake(document: &Document, path: &FieldPath, message: String) -> Failure {
    Failure::usage(document.diagnostic(path, message))
}
