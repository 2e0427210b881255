//! The `check` subcommand.

mod crds;
mod json;
mod report;

use crdhook_schema::CrdError;
use std::io::stdout;
use std::path::{Path, PathBuf};

use clap::{ValueEnum, ValueHint};
use crdhook_core::finding::{Finding, Verdict};
use crdhook_manifest::repository::{Input, Purpose, is_encrypted};
use crdhook_manifest::{Diagnostic, Document, File, load_needed_crds};
use crdhook_model::check::{Catalogue, Definitions, Lookup, Previous, is_built_in};
use crdhook_runtime::server::Webhooks;

use self::crds::CrdArgs;
use self::report::{Entry, Report};
use super::inputs::{self, ExcludeArgs};
use super::report::Format;
use super::{Failure, print, progress, wants_colour};

#[derive(clap::Args)]
pub(super) struct Args {
    /// YAML or JSON files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    exclude: ExcludeArgs,
    /// What the cluster holds now, as a file or folder. An object found there is checked as an update. Repeatable
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    old: Vec<PathBuf>,
    /// The form of the report
    #[arg(short, long, value_enum, default_value_t = Format::Text, value_name = "FORMAT")]
    output: Format,
    /// What an unknown field is, as with kubectl's flag
    #[arg(long, value_enum, default_value_t = UnknownFields::Strict, value_name = "MODE")]
    validate: UnknownFields,
    /// Skip custom kinds whose CRD is not known, instead of failing
    #[arg(long)]
    ignore_missing_crds: bool,
    /// The mildest finding that makes the exit status 1
    #[arg(long, value_enum, default_value_t = FailOn::Error, value_name = "SEVERITY")]
    fail_on: FailOn,
    #[command(flatten)]
    crds: CrdArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    /// The cluster would accept the object, but something deserves a look
    Warning,
    /// The cluster would run a check that could not be run here
    NotChecked,
    /// The cluster would refuse the object
    Error,
}

#[derive(Clone, Copy, ValueEnum)]
enum UnknownFields {
    /// An error
    Strict,
    /// A warning
    Warn,
    /// Dropped in silence
    Ignore,
}

impl UnknownFields {
    fn verdict(self) -> Option<Verdict> {
        match self {
            Self::Strict => Some(Verdict::Fault),
            Self::Warn => Some(Verdict::Warning),
            Self::Ignore => None,
        }
    }
}

pub(super) async fn run(args: Args, webhooks: Webhooks) -> Result<(), Failure> {
    run_with_crds(args, webhooks, &[]).await
}

/// `crds` are files and folders of further CRDs. Only those that the objects need are parsed.
pub(super) async fn run_with_crds(args: Args, webhooks: Webhooks, crds: &[PathBuf]) -> Result<(), Failure> {
    if [&args.files, &args.old].iter().all(|paths| paths.iter().any(|path| path == Path::new("-"))) {
        return Err(Failure::usage("standard input can hold the new objects or the old ones, not both"));
    }
    for path in args.files.iter().chain(&args.old).filter(|path| *path != Path::new("-")) {
        path.metadata().map_err(|error| Failure::usage(format!("cannot read {path:?}: {error}")))?;
    }
    let exclusions = args.exclude.exclusions()?;
    let (files, old_files) = (inputs::read(&args.files, &exclusions), inputs::read(&args.old, &exclusions));
    let mut catalogue = Catalogue::new(&webhooks.current(), *args.crds.kubernetes_version.start());
    let needed = objects(&files).filter_map(|object| custom_kind(object.value())).collect();
    for crd in load_needed_crds(crds, &needed).map_err(|error| Failure::faults(error.render(false)))? {
        catalogue.add_crd(crd);
    }
    let report = check(&args, catalogue, &files, &old_files).await;

    match args.output {
        Format::Text => print(report.text(wants_colour(&stdout())))?,
        Format::Json => print(json::write(&report).map_err(Failure::faults)?)?,
        Format::Junit => super::report::print("check", &report.findings_by_object(), "", args.output)?,
        Format::Github => super::report::print("check", &report.findings(), &report.summary_line(), args.output)?,
    }
    if report.passes() { Ok(()) } else { Err(Failure::reported()) }
}

/// The whole objects, as opposed to patches and the like.
fn objects(inputs: &[Input]) -> impl Iterator<Item = &Document> {
    let manifests = inputs.iter().filter(|input| input.purpose == Purpose::Manifest);
    manifests.flat_map(|input| &input.file).flat_map(File::objects)
}

/// The group and kind of an object that needs a CRD.
fn custom_kind(object: &serde_json::Value) -> Option<(&str, &str)> {
    let (api_version, kind) = (object["apiVersion"].as_str()?, object["kind"].as_str()?);
    (!is_built_in(api_version, kind))
        .then(|| (api_version.split_once('/').map_or(api_version, |(group, _)| group), kind))
}

/// Why a file is not looked into, if it is not.
fn passed_over(input: &Input) -> Option<&'static str> {
    match input.purpose {
        Purpose::HelmTemplate => Some("Helm template"),
        Purpose::Other => Some("no manifest"),
        Purpose::KustomizeInput => Some("kustomize input"),
        // kustomize could not read it either.
        _ if input.file.is_err() => None,
        Purpose::Kustomization => Some("kustomization"),
        Purpose::Patch => Some("kustomize patch"),
        Purpose::Manifest => None,
    }
}

async fn check<'a>(args: &Args, mut catalogue: Catalogue, files: &'a [Input], old_files: &'a [Input]) -> Report<'a> {
    let fail_on = match args.fail_on {
        FailOn::Warning => Verdict::Warning,
        FailOn::NotChecked => Verdict::NotChecked,
        FailOn::Error => Verdict::Fault,
    };
    let mut report = Report { entries: Vec::new(), fail_on };
    let whole_input = |paths: &[PathBuf], message: &str| {
        let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        Diagnostic::new(names.join(", "), message)
    };

    // As in a cluster, the CRDs that come with the objects define their kinds.
    let crds = objects(files).filter(|object| is_crd(object));
    let mut unusable = Vec::from_iter(crds.map(|crd| catalogue.add(crd.value()).err())).into_iter();
    let mut definitions = Definitions::new(&args.crds.kubernetes_version, args.validate.verdict());
    let mut previous = Previous::default();
    objects(old_files).for_each(|old| previous.add(old.value()));

    let bar = progress::bar("objects", objects(files).count() as u64);
    for input in old_files.iter().filter(|old| old.file.is_err() && old.purpose == Purpose::Manifest).chain(files) {
        if let Some(why) = passed_over(input) {
            report.entries.push(Entry::passed_over(&input.name, why));
            continue;
        }
        match &input.file {
            Err(diagnostic) => report.entries.push(Entry::about_file(diagnostic.clone(), "Unreadable")),
            Ok(file) => {
                for object in file.objects() {
                    report.entries.push(match is_crd(object) {
                        true => check_crd(args, &mut definitions, &previous, object, unusable.next().flatten()),
                        false => check_object(args, &catalogue, &previous, object).await,
                    });
                    bar.inc(1);
                }
            }
        }
    }
    let has_objects = |input: &Input| input.purpose != Purpose::Other && passed_over(input).is_some();
    if objects(files).next().is_none() && report.passes() && !files.iter().any(has_objects) {
        report.entries.push(Entry::about_file(whole_input(&args.files, "holds no objects"), "NoObjects"));
    } else if report.entries.iter().all(|entry| entry.skipped.is_some()) {
        let nothing = whole_input(&args.files, "nothing was checked, since everything was skipped").warning();
        let help = "give the CRDs of custom kinds, and the output of `kustomize build` or `helm template`";
        report.entries.push(Entry::about_file(nothing.with_help(help), "NothingChecked"));
    } else if !args.old.is_empty() && objects(files).all(|object| previous.candidates(object.value()).is_empty()) {
        let message = "holds no object with the kind, namespace and name of a new one, so no update was checked";
        report.entries.push(Entry::about_file(whole_input(&args.old, message).warning(), "NoOldObject"));
    }
    report
}

fn is_crd(object: &Document) -> bool {
    object.value()["kind"] == "CustomResourceDefinition"
        && object.value()["apiVersion"] == "apiextensions.k8s.io/v1"
        && !is_encrypted(object.value())
}

/// `unusable` says why objects cannot be checked against it, if they cannot.
fn check_crd<'a>(
    args: &Args,
    definitions: &mut Definitions,
    previous: &Previous<'a>,
    crd: &'a Document,
    unusable: Option<CrdError>,
) -> Entry<'a> {
    let old = previous.candidates(crd.value()).pop();
    let mut outcome = definitions.check(crd.value(), old);
    let unusable = unusable.filter(|_| !outcome.accepted_by.is_empty());
    outcome
        .findings
        .extend(unusable.map(|error| Finding::new(Verdict::Fault, "UnusableCRD", error.path, error.problem)));
    let (operation, remarks) =
        (Some(if old.is_some() { "update" } else { "create" }), args.crds.remarks(crd, &outcome));
    Entry { operation, remarks, ..Entry::checked(crd, outcome.findings) }
}

async fn check_object<'a>(
    args: &Args,
    catalogue: &Catalogue,
    previous: &Previous<'a>,
    object: &'a Document,
) -> Entry<'a> {
    if is_encrypted(object.value()) {
        return Entry::skipped(object, "encrypted with SOPS");
    }
    let target = match catalogue.find(object.value()) {
        Lookup::Found(target) => target,
        Lookup::BuiltIn => return Entry::skipped(object, "built in"),
        Lookup::NoCrd(_) if args.ignore_missing_crds => return Entry::skipped(object, "no CRD"),
        Lookup::Configuration => return Entry::skipped(object, "a program's configuration"),
        Lookup::Misspelt(finding) if args.ignore_missing_crds => {
            let warning = finding.judged(Verdict::Warning);
            return Entry { skipped: Some("no CRD"), ..Entry::checked(object, vec![warning]) };
        }
        Lookup::NoCrd(finding) | Lookup::Misspelt(finding) | Lookup::Refused(finding) => {
            let skipped = (finding.verdict < Verdict::Fault).then_some("unknown kind");
            return Entry { skipped, ..Entry::checked(object, vec![finding]) };
        }
    };

    let candidates = previous.candidates(object.value());
    let old = candidates.first().copied().filter(|_| candidates.len() == 1);
    let mut outcome = target.write(object.value().clone(), old, args.validate.verdict()).await;
    if candidates.len() > 1 {
        let message = "checked as a create, since old objects of this name are in several namespaces";
        let finding = Finding::new(Verdict::NotChecked, "OldObjectUnusable", "metadata", message);
        outcome.findings.push(finding.with_advice(String::from("set metadata.namespace")));
    }
    Entry {
        operation: Some(if old.is_some() { "update" } else { "create" }),
        stored: outcome.accepted.filter(|_| args.output == Format::Json).map(|object| target.read_back(object)),
        ..Entry::checked(object, outcome.findings)
    }
}
