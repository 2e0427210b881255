//! `convert`: manifests to another version, with no cluster.

use std::io::{Write, stderr, stdout};
use std::path::{Path, PathBuf};

use crdhook_manifest::convert::{Conversion, output, replace};
use crdhook_manifest::{Diagnostic, Notes, printable};
use crdhook_runtime::server::Webhooks;

use super::inputs::{self, ExcludeArgs};
use super::{Failure, print, wants_colour};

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
    /// Take ${VAR} for plain text, and not for a placeholder that Flux or envsubst fills in
    #[arg(long)]
    no_placeholders: bool,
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

pub(super) fn run(args: Args, webhooks: &Webhooks) -> Result<(), Failure> {
    if args.in_place && args.files.iter().any(|path| path == Path::new("-")) {
        return Err(Failure::usage("--in-place cannot rewrite standard input"));
    }
    let webhooks = webhooks.current();
    let exclusions = args.exclude.exclusions()?;
    let conversion = Conversion::new(&webhooks, &args.to, !args.no_placeholders).map_err(Failure::usage)?;
    let notes = if args.no_notes || args.output == Some(Format::Json) { Notes::Omit } else { Notes::WhereNeeded };
    // Printing changes no file, so it can leave no other file's patch behind.
    let patches_outside = (args.in_place || args.diff).then_some(&exclusions);
    let inputs = inputs::read(&args.files, &exclusions);
    let outcome = conversion.run(&inputs, notes, patches_outside);

    let colour = wants_colour(&stderr());
    say(outcome.diagnostics.iter().map(|diagnostic| diagnostic.render(colour) + "\n"));
    if !outcome.diagnostics.iter().all(Diagnostic::is_warning) {
        return Err(if args.in_place { Failure::faults("no file was changed") } else { Failure::reported() });
    }
    say(outcome.remarks.iter().cloned());
    let changed = outcome.changed_files();
    if args.in_place {
        replace::all(&changed).map_err(|error| Failure::faults(printable(&error.to_string())))?;
        say([format!("converted {} in {}", count(outcome.objects, "object"), count(changed.len(), "file"))]);
        return Ok(());
    }
    print(match args.output {
        _ if args.diff => output::diff(&changed, wants_colour(&stdout())),
        Some(Format::Json) => output::json(&outcome.files).map_err(Failure::faults)?,
        format => output::stream(&outcome.files, format == Some(Format::Yaml)).map_err(Failure::faults)?,
    })
}

/// Writes lines to standard error.
fn say(lines: impl IntoIterator<Item = String>) {
    let text: String = lines.into_iter().map(|line| line + "\n").collect();
    let _ = stderr().write_all(text.as_bytes());
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
