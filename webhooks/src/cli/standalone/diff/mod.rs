//! `crdhook diff`.

mod git;
mod live;
mod side;

use std::path::{Path, PathBuf};

use clap::ValueHint;
use crdhook_core::finding::{Finding, Verdict};
use crdhook_manifest::{printable, to_yaml};
use crdhook_model::diff::{self, Change, Severity};
use crdhook_runtime::cluster::upgrade;
use serde_json::json;

use self::side::Side;
use super::{Failure, fault, must_exist, print};
use crate::cli::connection::ConnectionArgs;
use crate::cli::report::{self, Format};
use crate::cli::{KubeconfigArgs, progress};

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub(super) struct Args {
    /// The released CRDs and rules: a file, a folder, or a git revision, as REV or REV:PATH
    #[arg(value_hint = ValueHint::AnyPath, required_unless_present = "cluster", conflicts_with = "cluster")]
    old: Option<PathBuf>,
    /// The new CRDs and rules: a file or a folder; `-` is standard input
    #[arg(value_hint = ValueHint::AnyPath)]
    new: PathBuf,
    /// Take the old CRDs from the cluster, and say whether the upgrade will work there
    #[arg(long)]
    cluster: bool,
    /// Name the cluster's objects that each change hits. They are only read
    #[arg(long)]
    live: bool,
    /// A file or folder of CRDs, for the rules of either side that come with none; can be repeated
    #[arg(long = "crd", value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// The mildest change that makes the exit status 1
    #[arg(long, value_enum, default_value = "breaking", value_name = "SEVERITY")]
    fail_on: FailOn,
    /// The form of the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    /// Any change at all
    #[value(alias = "any")]
    Safe,
    /// A change that is not shown to be safe
    Unknown,
    /// A change that is shown to break something
    #[value(alias = "break")]
    Breaking,
    /// None: only report
    #[value(alias = "none")]
    Never,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    if args.old.as_deref() == Some(Path::new("-")) && args.new == Path::new("-") {
        return Err(Failure::usage("standard input can hold the old release or the new one, not both"));
    }
    args.crds.iter().chain([&args.new]).try_for_each(|path| must_exist(path))?;
    let given = crdhook_manifest::load_crds(&args.crds).map_err(fault)?;
    let new = Side::read(&args.new, &given).map_err(fault)?;
    let connect = async || args.connection.client(&args.kubeconfig, None).await;
    let old = match &args.old {
        None => live::releases(connect().await?, &new.releases).await?,
        Some(path) if must_exist(path).is_ok() => Side::read(path, &given).map_err(fault)?.releases,
        Some(revision) => git::releases(revision, &args.new, &given)?,
    };
    let stored = if args.live { live::objects(connect().await?, &old).await? } else { Vec::new() };
    let mut changes = diff::compare(&old, &new.releases, &stored);
    if args.cluster {
        let next = Vec::from_iter(new.releases.iter().map(|release| release.webhook.clone()));
        let findings =
            upgrade::try_release(&connect().await?, &next, &progress::of_scan()).await.map_err(Failure::faults)?;
        changes.extend(findings.into_iter().map(Change::from));
        changes.sort_by_key(|change| std::cmp::Reverse(change.severity));
    }

    let count = |severity| changes.iter().filter(|change| change.severity == severity).count();
    let [breaking, unknown, safe] = [Severity::Breaking, Severity::Unknown, Severity::Safe].map(count);
    if args.output == Format::Json {
        let passed = !changes.iter().any(|change| args.fail_on.fails(change));
        let summary = json!({"breaking": breaking, "unknown": unknown, "safe": safe});
        print(format!("{:#}\n", json!({"passed": passed, "summary": summary, "changes": changes})))?;
        return if passed { Ok(()) } else { Err(Failure::reported()) };
    }
    let mut findings: Vec<Finding> = changes.iter().map(|change| finding(change, &new, args.fail_on)).collect();
    let unchanged =
        new.releases.iter().map(|new| &new.crd().name).filter(|name| changes.iter().all(|change| change.crd != **name));
    findings.extend(unchanged.map(|name| Finding::about(name, "unchanged", Verdict::Ok, "")));
    report::print("diff", &findings, &format!("{breaking} breaking, {unknown} unknown, {safe} safe"), args.output)
}

impl FailOn {
    fn fails(self, change: &Change) -> bool {
        match self {
            Self::Safe => true,
            Self::Unknown => change.severity >= Severity::Unknown,
            Self::Breaking => change.severity >= Severity::Breaking,
            Self::Never => false,
        }
    }
}

fn finding(change: &Change, new: &Side, fail_on: FailOn) -> Finding {
    const LISTED: usize = 20;
    let (word, severity) = match change.severity {
        Severity::Breaking => ("breaking", Verdict::Warning),
        Severity::Unknown => ("unknown", Verdict::Warning),
        Severity::Safe => ("safe", Verdict::Note),
    };
    let mut message =
        format!("{word}: {}\n", printable(&change.message.split_whitespace().collect::<Vec<_>>().join(" ")));
    let update = change.update.iter().flat_map(|update| [("an update from", &update.from), ("to", &update.to)]);
    for (title, object) in change.example.iter().map(|example| ("example", example)).chain(update) {
        message += &format!("{title}:\n");
        message.extend(to_yaml(object).lines().map(|line| format!("  {line}\n")));
    }
    if !change.objects.is_empty() {
        let (listed, more) = change.objects.split_at(change.objects.len().min(LISTED));
        let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        message += &format!("stored objects: {}{more}\n", listed.join(", "));
    }
    let name: Vec<&str> = change.version.iter().chain(&change.field).map(String::as_str).collect();
    let name = if name.is_empty() { "the CRD".into() } else { name.join(" ") };
    let finding =
        Finding::about(&change.crd, name, if fail_on.fails(change) { Verdict::Fault } else { severity }, message);
    match new.place(change) {
        Some((file, line)) => finding.at(file, line, None),
        None => finding,
    }
}
