//! `convert`: manifests to another version, with no cluster.

mod defaults;
mod kustomize;
mod objects;
mod output;
mod replace;

use std::collections::HashMap;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::path::{Path, PathBuf};

use crdhook_manifest::repository::{self, Input, Purpose};
use crdhook_manifest::{Diagnostic, Document, File, Notes, Rewritten};
use crdhook_runtime::server::Webhooks;
use serde_json::Value;

use self::objects::Converter;
use super::inputs::{self, ExcludeArgs};
use super::{Failure, print};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The version to convert to: v1, or example.com/v1 to convert only that group
    #[arg(long, value_name = "VERSION")]
    to: String,
    /// Rewrite the files, or none of them if one fails
    #[arg(long, short, conflicts_with_all = ["diff", "output"])]
    in_place: bool,
    /// Print what --in-place would change
    #[arg(long, conflicts_with = "output")]
    diff: bool,
    /// Print in this format [default: each file's own]
    #[arg(long, short, value_name = "FORMAT")]
    output: Option<Format>,
    /// Leave no `# [was VERSION]` comments, which let converting back restore the same text
    #[arg(long)]
    no_notes: bool,
    #[command(flatten)]
    exclude: ExcludeArgs,
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

/// A file as it is and as it will be.
struct Converted {
    file: File,
    new: Rewritten,
}

/// The new value of each document that changes, by its address.
type Edits = HashMap<*const Document, Value>;

pub(super) fn run(args: Args, webhooks: &Webhooks) -> Result<(), Failure> {
    if args.in_place && args.files.iter().any(|path| path == Path::new("-")) {
        return Err(Failure::usage("--in-place cannot rewrite standard input"));
    }
    let webhooks = webhooks.current();
    let mut converter = Converter::new(&webhooks, &args.to)?;
    let notes = if args.no_notes || args.output == Some(Format::Json) { Notes::Omit } else { Notes::WhereNeeded };
    let exclusions = args.exclude.exclusions()?;
    let inputs = inputs::read(&args.files, &exclusions);
    let mut edits = Edits::new();
    let mut changes = Vec::new();
    for input in &inputs {
        match (&input.file, input.purpose) {
            (Ok(file), Purpose::Manifest) => {
                for object in file.objects() {
                    let Some(change) = converter.convert(object, &input.real_path) else { continue };
                    edits.insert(object, change.new.clone());
                    changes.push(change);
                }
            }
            (Err(error), Purpose::Manifest | Purpose::Kustomization | Purpose::Patch) => {
                converter.diagnostics.push(error.clone());
            }
            _ => {}
        }
    }
    // Printing changes no file, so it can leave no other file's patch behind.
    let rewrites = args.in_place || args.diff;
    let changed_files = changes.iter().map(|change| change.file).filter(|_| rewrites);
    let outside = repository::patchers_around(changed_files, &exclusions);
    converter.diagnostics.extend(kustomize::follow(&changes, &inputs, &outside, &mut edits));
    for input in inputs.iter().filter(|input| input.purpose != Purpose::Manifest) {
        converter.warn_of_leftovers(input, &edits);
    }
    let files = rewrite(&inputs, edits, notes, &mut converter.diagnostics);

    let colour = wants_colour(&stderr());
    say(converter.diagnostics.iter().map(|diagnostic| diagnostic.render(colour) + "\n"));
    if !converter.diagnostics.iter().all(Diagnostic::is_warning) {
        return Err(if args.in_place { Failure::faults("no file was changed") } else { Failure::reported() });
    }
    say(converter.remarks());
    let changed: Vec<&Converted> = files.iter().filter(|one| one.file.text() != one.new.text).collect();
    if args.in_place {
        replace::all(&changed)?;
        say([format!("converted {} in {}", count(converter.converted, "object"), count(changed.len(), "file"))]);
        return Ok(());
    }
    print(match args.output {
        _ if args.diff => output::diff(&changed, wants_colour(&stdout())),
        Some(Format::Json) => output::json(&files).map_err(Failure::faults)?,
        format => output::stream(&files, format == Some(Format::Yaml)).map_err(Failure::faults)?,
    })
}

fn rewrite(inputs: &[Input], mut edits: Edits, notes: Notes, diagnostics: &mut Vec<Diagnostic>) -> Vec<Converted> {
    let mut files = Vec::new();
    for input in inputs.iter().filter(|input| !matches!(input.purpose, Purpose::Other | Purpose::HelmTemplate)) {
        let Ok(file) = &input.file else { continue };
        // Notes restore an object's text, and would only clutter a kustomization.
        let notes = if input.purpose == Purpose::Manifest { notes } else { Notes::Omit };
        match file.rewrite(notes, |object| edits.remove(&std::ptr::from_ref(object))) {
            Ok(mut new) => {
                diagnostics.append(&mut new.warnings);
                files.push(Converted { file: file.clone(), new });
            }
            Err(error) => diagnostics.push(error),
        }
    }
    files
}

/// Writes lines to standard error.
fn say(lines: impl IntoIterator<Item = String>) {
    let text: String = lines.into_iter().map(|line| line + "\n").collect();
    let _ = stderr().write_all(text.as_bytes());
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
