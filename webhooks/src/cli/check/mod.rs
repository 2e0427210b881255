//! The `check` subcommand.

mod crds;
mod report;
mod trees;

use std::collections::BTreeSet;
use std::io::stdout;
use std::path::{Path, PathBuf};

use clap::{ValueEnum, ValueHint};
use crdhook_core::finding::{Finding, Verdict};
use crdhook_manifest::repository::{Input, Purpose, is_encrypted};
use crdhook_manifest::{Diagnostic, Document, File, load_needed_crds};
use crdhook_model::check::{Catalogue, Definitions, Lookup, Previous, is_built_in};
use crdhook_runtime::server::Webhooks;
use crdhook_schema::{Crd, CrdError, FieldPath};
use serde_json::Value;

use self::crds::CrdArgs;
use self::report::{Entry, Report};
use self::trees::Placed;
use super::inputs::{ExcludeArgs, must_exist};
use super::report::Format;
use super::sources::RenderArgs;
use super::{Failure, print, progress, wants_colour};

#[derive(clap::Args)]
pub(super) struct Args {
    /// YAML or JSON files, folders, kustomizations, Helm charts, REV:PATH from git, or - for standard input
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    exclude: ExcludeArgs,
    /// What the cluster holds now, as a file, a folder or a git revision. An object found there is checked as an update. Repeatable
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
    #[command(flatten)]
    render: RenderArgs,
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

/// `crds` are files and folders of further CRDs. Only those that the objects need are parsed.
pub(super) async fn run(args: Args, webhooks: Webhooks, crds: &[PathBuf]) -> Result<(), Failure> {
    if [&args.files, &args.old].iter().all(|paths| paths.iter().any(|path| path == Path::new("-"))) {
        return Err(Failure::usage("standard input can hold the new objects or the old ones, not both"));
    }
    args.files.iter().filter(|path| !path.to_string_lossy().contains(':')).try_for_each(|path| must_exist(path))?;
    let (files, old_files) = trees::read(&args)?;
    let mut catalogue = Catalogue::new(&webhooks.current(), *args.crds.kubernetes_version.start());
    let needed = objects(&files).filter_map(|object| custom_kind(object.value())).collect();
    for crd in load_needed_crds(crds, &needed).map_err(|error| Failure::faults(error.render(false)))? {
        catalogue.add_crd(crd);
    }
    let report = check(&args, catalogue, &files, &old_files).await;

    match args.output {
        Format::Text => print(report.text(wants_colour(&stdout())))?,
        Format::Json => print(report.json().map_err(Failure::faults)?)?,
        Format::Junit => super::report::print("check", &report.findings_by_object(), "", args.output)?,
        Format::Github | Format::Markdown => {
            super::report::print("check", &report.findings(), &report.summary_line(), args.output)?
        }
    }
    if report.passes() { Ok(()) } else { Err(Failure::reported()) }
}

/// The whole objects, as opposed to patches and the like.
fn objects(files: &[Placed]) -> impl Iterator<Item = &Document> {
    let manifests = files.iter().map(|file| &file.input).filter(|input| input.purpose == Purpose::Manifest);
    manifests.flat_map(|input| &input.file).flat_map(File::objects)
}

fn placed_objects(files: &[Placed]) -> impl Iterator<Item = (&Value, &Path)> {
    files.iter().flat_map(|file| objects(std::slice::from_ref(file)).map(|object| (object.value(), &*file.place)))
}

/// The group and kind of an object that needs a CRD.
fn custom_kind(object: &Value) -> Option<(&str, &str)> {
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

async fn check<'a>(args: &Args, mut catalogue: Catalogue, files: &'a [Placed], old_files: &'a [Placed]) -> Report<'a> {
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
    let mut doubts = add_crds(&mut catalogue, files).into_iter();
    let mut definitions = Definitions::new(&args.crds.kubernetes_version, args.validate.verdict());
    let mut previous = Previous::default();
    placed_objects(old_files).for_each(|(old, place)| previous.add(old, place));
    placed_objects(files).for_each(|(new, place)| previous.claim(new, place));

    let bar = progress::bar("objects", objects(files).count() as u64);
    let unreadable = old_files.iter().filter(|old| old.input.file.is_err() && old.input.purpose == Purpose::Manifest);
    for Placed { input, place, .. } in unreadable.chain(files) {
        if let Some(why) = passed_over(input) {
            report.entries.push(Entry::passed_over(&input.name, why));
            continue;
        }
        match &input.file {
            Err(diagnostic) => report.entries.push(Entry::about_file(diagnostic.clone(), "Unreadable")),
            Ok(file) => {
                for object in file.objects() {
                    let old = previous.candidates(object.value(), place);
                    report.entries.push(match is_crd(object) {
                        true => check_crd(
                            args,
                            &mut definitions,
                            old.last().copied(),
                            object,
                            doubts.next().unwrap_or_default(),
                        ),
                        false => check_object(args, &catalogue, &old, object).await,
                    });
                    bar.inc(1);
                }
            }
        }
    }
    let has_objects = |Placed { input, .. }: &Placed| input.purpose != Purpose::Other && passed_over(input).is_some();
    if objects(files).next().is_none() && report.passes() && !files.iter().any(has_objects) {
        report.entries.push(Entry::about_file(whole_input(&args.files, "holds no objects"), "NoObjects"));
    } else if report.entries.iter().all(|entry| entry.skipped_as.is_some()) {
        let nothing = whole_input(&args.files, "nothing was checked, since everything was skipped").warning();
        let help = "give the CRDs of custom kinds, and the output of `kustomize build` or `helm template`";
        report.entries.push(Entry::about_file(nothing.with_help(help), "NothingChecked"));
    } else if !args.old.is_empty()
        && placed_objects(files).all(|(new, place)| previous.candidates(new, place).is_empty())
    {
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

/// What stands in the way of checking objects against one of the files' CRDs.
#[derive(Default)]
struct Doubts {
    unusable: Option<CrdError>,
    rival: Option<Finding>,
}

/// Returns the doubts about each CRD, in order.
fn add_crds(catalogue: &mut Catalogue, files: &[Placed]) -> Vec<Doubts> {
    let needed = BTreeSet::from_iter(objects(files).filter_map(|object| custom_kind(object.value())));
    let mut adopted: Vec<&Document> = Vec::new();
    let add = |document| {
        let manifest = Document::value(document);
        let known = catalogue.crds().find(|known| manifest["metadata"]["name"] == *known.name);
        adopted.extend(known.is_none().then_some(document));
        let differs =
            |known: &&Crd| ["versions", "scope"].iter().any(|key| known.manifest["spec"][key] != manifest["spec"][key]);
        let rival =
            known.filter(|known| needed.contains(&(&*known.group, &*known.kind))).filter(differs).map(|known| {
                let first = adopted.iter().find(|first| first.value()["metadata"]["name"] == *known.name);
                let (verdict, message) = match first.map(|first| first.diagnostic(&FieldPath::root(), "")) {
                    Some(first) => {
                        (Verdict::Fault, format!("{} defines this CRD differently, and objects need it", first.file()))
                    }
                    None => (
                        Verdict::Warning,
                        "objects are checked against another definition, which is built in or given by a flag".into(),
                    ),
                };
                let advice = first.map(|_| String::from("leave one out with --exclude, or choose one with --crd"));
                Finding::new(verdict, "AmbiguousCRD", "metadata.name", message).with_advice(advice)
            });
        Doubts { unusable: catalogue.add(manifest).err(), rival }
    };
    objects(files).filter(|object| is_crd(object)).map(add).collect()
}

fn check_crd<'a>(
    args: &Args,
    definitions: &mut Definitions,
    old: Option<&Value>,
    crd: &'a Document,
    doubts: Doubts,
) -> Entry<'a> {
    let mut outcome = definitions.check(crd.value(), old);
    let unusable = doubts.unusable.filter(|_| !outcome.accepted_by.is_empty());
    outcome
        .findings
        .extend(unusable.map(|error| Finding::new(Verdict::Fault, "UnusableCRD", error.path, error.problem)));
    outcome.findings.extend(doubts.rival);
    let remarks = args.crds.remarks(crd, &outcome);
    let mut entry = Entry::of_object(crd, None, outcome.findings);
    (entry.operation, entry.remarks) = (Some(if old.is_some() { "update" } else { "create" }), remarks);
    entry
}

async fn check_object<'a>(
    args: &Args,
    catalogue: &Catalogue,
    candidates: &[&Value],
    object: &'a Document,
) -> Entry<'a> {
    let skipped = |why| Entry::of_object(object, Some(why), Vec::new());
    if is_encrypted(object.value()) {
        return skipped("encrypted with SOPS");
    }
    let target = match catalogue.find(object.value()) {
        Lookup::Found(target) => target,
        Lookup::BuiltIn => return skipped("built in"),
        Lookup::NoCrd(_) if args.ignore_missing_crds => return skipped("no CRD"),
        Lookup::Configuration => return skipped("a program's configuration"),
        Lookup::Misspelt(finding) if args.ignore_missing_crds => {
            return Entry::of_object(object, Some("no CRD"), vec![finding.judged(Verdict::Warning)]);
        }
        Lookup::NoCrd(finding) | Lookup::Misspelt(finding) | Lookup::Refused(finding) => {
            let skipped_as = (finding.verdict < Verdict::Fault).then_some("unknown kind");
            return Entry::of_object(object, skipped_as, vec![finding]);
        }
    };

    let old = candidates.first().copied().filter(|_| candidates.len() == 1);
    let mut outcome = target.write(object.value().clone(), old, args.validate.verdict()).await;
    if candidates.len() > 1 {
        let message = "checked as a create, since old objects of this name are in several namespaces or files";
        let finding = Finding::new(Verdict::NotChecked, "OldObjectUnusable", "metadata", message);
        outcome
            .findings
            .push(finding.with_advice(String::from("set metadata.namespace, or keep the file where its old one was")));
    }
    let mut entry = Entry::of_object(object, None, outcome.findings);
    entry.operation = Some(if old.is_some() { "update" } else { "create" });
    entry.stored = outcome.accepted.filter(|_| args.output == Format::Json).map(|object| target.read_back(object));
    entry
}
