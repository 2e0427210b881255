//! The `check` subcommand.

mod formats;
mod report;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{ValueEnum, ValueHint};

use self::report::{Entry, Report};
use super::Failure;
use crate::check::{Catalogue, Finding, Lookup, Previous, Severity};
use crate::manifest::{self, Diagnostic, Document, File};
use crate::server::Webhooks;

#[derive(clap::Args)]
pub(super) struct Args {
    /// YAML or JSON files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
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
    #[arg(long, value_enum, default_value_t = Severity::Error, value_name = "SEVERITY")]
    fail_on: Severity,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// For people
    Text,
    /// Every object with its findings and, if valid, its defaults
    Json,
    /// JUnit XML, one test case for each object
    Junit,
    /// Annotations for GitHub Actions
    Github,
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

pub(super) async fn run(args: Args, webhooks: Webhooks) -> Result<(), Failure> {
    if [&args.files, &args.old].iter().all(|paths| paths.iter().any(|path| path == Path::new("-"))) {
        return Err(Failure::usage("standard input can hold the new objects or the old ones, not both"));
    }
    for path in args.files.iter().chain(&args.old).filter(|path| *path != Path::new("-")) {
        path.metadata().map_err(|error| Failure::usage(format!("cannot read {path:?}: {error}")))?;
    }
    let (files, old_files) = (manifest::load(&args.files), manifest::load(&args.old));
    let report = check(&args, Catalogue::new(&webhooks.current()), &files, &old_files).await;

    let stdout = io::stdout().lock();
    let colour = stdout.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut out = io::BufWriter::new(stdout);
    let written = match args.output {
        Format::Text => formats::text(&report, colour, &mut out),
        Format::Json => formats::json(&report, &mut out),
        Format::Junit => formats::junit(&report, &mut out),
        Format::Github => formats::github(&report, &mut out),
    };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::faults(format!("cannot write the report: {error}")))
        }
        _ if report.passes() => Ok(()),
        _ => Err(Failure::reported()),
    }
}

type Loaded = [Result<File, Diagnostic>];

async fn check<'a>(args: &Args, mut catalogue: Catalogue, files: &'a Loaded, old_files: &'a Loaded) -> Report<'a> {
    let mut report = Report { entries: Vec::new(), fail_on: args.fail_on };
    let objects = |files: &'a Loaded| files.iter().flatten().flat_map(File::objects);
    let whole_input = |paths: &[PathBuf], message: &str| {
        let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        Diagnostic::new(names.join(", "), message)
    };

    // As in a cluster, the CRDs that come with the objects define their kinds.
    for crd in objects(files).filter(|object| is_crd(object)) {
        report.entries.extend(catalogue.add(crd.value()).err().map(|finding| Entry::checked(crd, vec![finding])));
    }
    let mut previous = Previous::default();
    objects(old_files).for_each(|old| previous.add(old.value()));

    for file in old_files.iter().filter(|file| file.is_err()).chain(files) {
        match file {
            Err(diagnostic) => report.entries.push(Entry::about_file(diagnostic.clone(), "Unreadable")),
            Ok(file) => {
                for object in file.objects() {
                    report.entries.push(check_object(args, &catalogue, &previous, object).await);
                }
            }
        }
    }
    if report.entries.is_empty() {
        report.entries.push(Entry::about_file(whole_input(&args.files, "holds no objects"), "NoObjects"));
    } else if !args.old.is_empty() && objects(files).all(|object| previous.candidates(object.value()).is_empty()) {
        let message = "holds no object with the kind, namespace and name of a new one, so no update was checked";
        report.entries.push(Entry::about_file(whole_input(&args.old, message).warning(), "NoOldObject"));
    }
    report
}

fn is_crd(object: &Document) -> bool {
    object.value()["kind"] == "CustomResourceDefinition" && object.value()["apiVersion"] == "apiextensions.k8s.io/v1"
}

async fn check_object<'a>(
    args: &Args,
    catalogue: &Catalogue,
    previous: &Previous<'a>,
    object: &'a Document,
) -> Entry<'a> {
    let target = match catalogue.find(object.value()) {
        Lookup::Found(target) => target,
        Lookup::BuiltIn => return Entry::skipped(object, "built in"),
        Lookup::NoCrd(_) if args.ignore_missing_crds => return Entry::skipped(object, "no CRD"),
        Lookup::NoCrd(finding) | Lookup::Refused(finding) => return Entry::checked(object, vec![finding]),
    };
    let unknown_fields = match args.validate {
        UnknownFields::Strict => Some(Severity::Error),
        UnknownFields::Warn => Some(Severity::Warning),
        UnknownFields::Ignore => None,
    };
    let candidates = previous.candidates(object.value());
    let old = candidates.first().copied().filter(|_| candidates.len() == 1);
    let mut outcome = target.write(object.value().clone(), old, unknown_fields).await;
    if candidates.len() > 1 {
        let message = "checked as a create, since old objects of this name are in several namespaces";
        let finding = Finding::new(Severity::NotChecked, "OldObjectUnusable", "metadata", message);
        outcome.findings.push(finding.with_help(String::from("set metadata.namespace")));
    }
    Entry {
        operation: Some(if old.is_some() { "update" } else { "create" }),
        stored: outcome.accepted.filter(|_| args.output == Format::Json).map(|object| target.read_back(object)),
        ..Entry::checked(object, outcome.findings)
    }
}
