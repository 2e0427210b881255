//! `crdhook diff`.

mod baseline;
mod findings;
mod live;
mod side;

use std::path::{Path, PathBuf};

use clap::ValueHint;
use crdhook_core::finding::{Finding, Verdict};
use crdhook_model::diff::{self, Change, Release, Severity};
use crdhook_runtime::cluster::upgrade;
use crdhook_schema::Kubernetes;
use serde_json::{Value, json};

use self::baseline::Baseline;
use self::side::Side;
use super::{Failure, fault, must_exist, print};
use crate::cli::connection::ConnectionArgs;
use crate::cli::report::{self, Format};
use crate::cli::sources::{RenderArgs, Source};
use crate::cli::{KubeconfigArgs, progress};

#[derive(clap::Args)]
#[command(override_usage = "crdhook diff [OPTIONS] <OLD> <NEW>
       crdhook diff [OPTIONS] <REV> [REV] -- <PATH>
       crdhook diff [OPTIONS] --cluster <NEW>")]
pub(super) struct Args {
    /// The released CRDs and rules: a file, a folder, a kustomization, a Helm chart, or a git revision, as REV or REV:PATH
    #[arg(value_hint = ValueHint::AnyPath, required_unless_present = "path")]
    old: Option<PathBuf>,
    /// The new ones, in the same way; `-` is standard input
    #[arg(value_hint = ValueHint::AnyPath, required_unless_present_any = ["path", "cluster"], conflicts_with = "cluster")]
    new: Option<PathBuf>,
    /// The path to read in each revision. With one revision, the work tree has the new release
    #[arg(last = true, value_hint = ValueHint::AnyPath)]
    path: Option<PathBuf>,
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
    /// What a change to an alpha version, such as v1alpha1, does where it would fail
    #[arg(long, value_enum, default_value = "fail", value_name = "ACTION")]
    alpha: Alpha,
    /// Accept the changes that this file lists
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    baseline: Option<PathBuf>,
    /// Write that file, so that it accepts all that would fail now
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    #[command(flatten)]
    render: RenderArgs,
    /// The form of the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Alpha {
    Fail,
    Warn,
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
    args.crds.iter().try_for_each(|path| must_exist(path))?;
    let given = crdhook_manifest::load_crds(&args.crds).map_err(fault)?;
    let mut baseline =
        args.baseline.as_deref().map_or(Ok(Baseline::default()), |path| Baseline::read(path, args.update_baseline))?;
    let (old_source, new_source, path) = args.sources()?;
    let read = |source: &Source| {
        let path = source.only_path(path)?;
        let side = Side::read(path, args.render.render(source, path, Kubernetes::NEWEST)?, &given);
        side.map_err(|diagnostic| Failure::faults(source.shown(&diagnostic.render(false))))
    };
    let new = read(&new_source)?;
    let connect = async || args.connection.client(&args.kubeconfig, None).await;
    let old = match &old_source {
        None => live::releases(connect().await?, &new.releases).await?,
        Some(source) => read(source)?.releases,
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

    let fails = |change: &Change| {
        args.fail_on.fails(change) && !(args.alpha == Alpha::Warn && is_alpha(change, &old, &new.releases))
    };
    if let Some(path) = args.baseline.as_deref().filter(|_| args.update_baseline) {
        baseline = baseline.updated(changes.iter().filter(|change| fails(change) || baseline.accepts(change)));
        baseline.write(path)?;
    }
    let stale = args.baseline.as_deref().map(|path| baseline.stale(&changes, path)).unwrap_or_default();
    let (accepted, open): (Vec<&Change>, Vec<&Change>) = changes.iter().partition(|change| baseline.accepts(change));
    let count = |severity| open.iter().filter(|change| change.severity == severity).count();
    let [breaking, unknown, safe] = [Severity::Breaking, Severity::Unknown, Severity::Safe].map(count);
    if args.output == Format::Json {
        let passed = !open.iter().any(|change| fails(change));
        let mut report = json!({"passed": passed, "summary": {"breaking": breaking, "unknown": unknown, "safe": safe}, "changes": open});
        if args.baseline.is_some() {
            let entry = |it: &Finding| json!({"crd": it.crd, "at": it.subject, "message": it.message});
            (report["accepted"], report["stale"]) = (json!(accepted), Value::from_iter(stale.iter().map(entry)));
        }
        print(format!("{report:#}\n"))?;
        return if passed { Ok(()) } else { Err(Failure::reported()) };
    }

    let verdict = |change: &Change| match change.severity {
        _ if fails(change) => Verdict::Fault,
        Severity::Safe => Verdict::Note,
        _ => Verdict::Warning,
    };
    let located = |(group, verdict): (Vec<&Change>, Verdict)| {
        let finding = findings::finding(group[0], &group[1..], verdict);
        new.place(group[0])
            .into_iter()
            .fold(finding, |finding, (file, line)| finding.at(new_source.shown(&file), line, None))
    };
    let groups = findings::groups(open.iter().map(|&change| (change, verdict(change))));
    let mut findings = Vec::from_iter(groups.into_iter().map(located).chain(stale));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    let unchanged =
        new.releases.iter().map(|new| &new.crd().name).filter(|name| changes.iter().all(|change| change.crd != **name));
    findings.extend(unchanged.map(|name| Finding::about(name, "unchanged", Verdict::Ok, "")));
    let accepted = if accepted.is_empty() { String::new() } else { format!(", {} accepted", accepted.len()) };
    let summary = format!("{breaking} breaking, {unknown} unknown, {safe} safe{accepted}");
    if args.output != Format::Text {
        return report::print("diff", &findings, &summary, args.output);
    }
    // The text may be long, so it starts with the summary.
    print(format!("{summary}\n\n{}", report::text(&findings)).trim_end().to_owned() + "\n")?;
    report::verdict(&findings)
}

impl Args {
    /// The old side, unless the cluster is that; the new side; and the path that a bare revision stands for.
    fn sources(&self) -> Result<(Option<Source>, Source, &PathBuf), Failure> {
        let mut names = Vec::from_iter(self.old.iter().chain(&self.new));
        let in_work_tree = self.path.as_ref().filter(|_| names.len() < if self.cluster { 1 } else { 2 });
        names.extend(in_work_tree);
        let (new, old) = names.split_last().ok_or_else(|| Failure::usage("name the new release"))?;
        if old.first().is_some_and(|old| old == new && **new == Path::new("-")) {
            return Err(Failure::usage("standard input can hold the old release or the new one, not both"));
        }
        if old.is_empty() && !self.cluster {
            return Err(Failure::usage("name the old release before `--`, or pass --cluster"));
        }
        let path = self.path.as_ref().unwrap_or(new);
        let source = |name: &PathBuf| match &self.path {
            // As for git, what stands before `--` is a revision even if a folder has that name.
            Some(_) if !std::ptr::eq(name, path) && !name.to_string_lossy().contains(':') => {
                Source::revision(&name.to_string_lossy(), std::slice::from_ref(path))
            }
            _ => {
                if std::ptr::eq(name, path) && !name.to_string_lossy().contains(':') {
                    must_exist(name)?;
                }
                Source::named(name, std::slice::from_ref(path))
            }
        };
        let new = source(new)?;
        Ok((old.first().map(|old| source(old)).transpose()?, new, path))
    }
}

/// Removing the stored version is no matter of that version alone: the API server then refuses the whole CRD.
fn is_alpha(change: &Change, old: &[Release], new: &[Release]) -> bool {
    let [old, new] = [old, new].map(|side| side.iter().map(Release::crd).find(|crd| crd.name == change.crd));
    change.version.as_ref().is_some_and(|name| {
        let is_stored = old.is_some_and(|old| old.storage_version().name == *name);
        name.contains("alpha") && !(is_stored && new.is_some_and(|new| new.version(name).is_none()))
    })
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
