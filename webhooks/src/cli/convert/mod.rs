//! `convert`: manifests to another version, with no cluster.

mod objects;
mod output;
mod replace;

use std::io::{IsTerminal, Write, stderr, stdout};
use std::path::{Path, PathBuf};

use self::objects::Converter;
use super::{Failure, print};
use crate::manifest::{self, Diagnostic, File, Notes, Rewritten};
use crate::server::Webhooks;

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

pub(super) fn run(args: Args, webhooks: &Webhooks) -> Result<(), Failure> {
    if args.in_place && args.files.iter().any(|path| path == Path::new("-")) {
        return Err(Failure::usage("--in-place cannot rewrite standard input"));
    }
    let webhooks = webhooks.current();
    let mut converter = Converter::new(&webhooks, &args.to)?;
    let notes = if args.no_notes || args.output == Some(Format::Json) { Notes::Omit } else { Notes::WhereNeeded };
    let mut files = Vec::new();
    for file in manifest::load(&args.files) {
        let rewritten = file.and_then(|file| Ok((file.rewrite(notes, |object| converter.convert(object))?, file)));
        match rewritten {
            Ok((mut new, file)) => {
                converter.diagnostics.append(&mut new.warnings);
                files.push(Converted { file, new });
            }
            Err(error) => converter.diagnostics.push(error),
        }
    }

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
