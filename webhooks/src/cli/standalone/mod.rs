//! The `crdhook` program: every subcommand of a [`Program`], for webhooks that come from files.

mod init;
mod reload;

use std::io::{IsTerminal, stderr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgMatches, Args, FromArgMatches, Subcommand};

use super::{Failure, Program, print};
use crate::manifest::Diagnostic;
use crate::rules;
use crate::server::Webhooks;

const ABOUT: &str = "Lossless conversion, defaulting and validation webhooks for any CRD, from a rules file";

#[derive(Args, Clone)]
struct Sources {
    /// A rules file, or a folder of them; can be repeated
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// A file or folder of CRDs, which override those that rules name; can be repeated
    #[arg(long = "crd", value_name = "PATH")]
    crds: Vec<PathBuf>,
}

#[derive(Subcommand)]
enum Authoring {
    /// Compare a CRD's versions and print a draft of its rules
    Init(init::Args),
    /// Print the JSON Schema of rules files, for editors
    Schema,
}

/// Runs the subcommand that the process was called with.
pub fn main() -> ExitCode {
    // Not global flags: of those, clap keeps only the values after the subcommand.
    let with_sources =
        |command: clap::Command| command.args(Sources::augment_args(clap::Command::new("")).get_arguments());
    let shared = Program::new("crdhook", env!("CARGO_PKG_VERSION"), ABOUT).command;
    let mut definition = Authoring::augment_subcommands(with_sources(shared.mut_subcommands(with_sources)));
    let matches = definition.get_matches_mut();
    let outcome = match Authoring::from_arg_matches(&matches) {
        Ok(Authoring::Init(args)) => init::run(&args),
        Ok(Authoring::Schema) => print(rules::SCHEMA),
        Err(_) => return Program::dispatch(definition, &matches, || webhooks(&matches)),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn webhooks(matches: &ArgMatches) -> Result<Webhooks, Failure> {
    let mut sources = Sources { rules: Vec::new(), crds: Vec::new() };
    for matches in [matches].into_iter().chain(matches.subcommand().map(|(_, matches)| matches)) {
        let more = Sources::from_arg_matches(matches).map_err(Failure::usage)?;
        sources.rules.extend(more.rules);
        sources.crds.extend(more.crds);
    }
    if sources.paths().next().is_none() {
        return Err(Failure::usage("give a rules file with --rules, or a CRD with --crd"));
    }
    sources.paths().try_for_each(|path| must_exist(path))?;
    if matches.subcommand_name() == Some("serve") {
        return reload::follow(sources).map_err(fault);
    }
    rules::load(&sources.rules, &sources.crds).map(Webhooks::new).map_err(fault)
}

impl Sources {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.rules.iter().chain(&self.crds)
    }
}

fn must_exist(path: &Path) -> Result<(), Failure> {
    match path.metadata() {
        Err(error) if path != Path::new("-") => Err(Failure::usage(format!("cannot read {path:?}: {error}"))),
        _ => Ok(()),
    }
}

fn fault(diagnostic: Diagnostic) -> Failure {
    let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    eprintln!("{}", diagnostic.render(colour).trim_end());
    Failure::reported()
}
