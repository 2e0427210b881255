//! The `crdhook` program: every subcommand of a [`Program`], for webhooks that come from files.

mod diff;
mod init;
mod reload;

use std::io::stderr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use crdhook_manifest::Diagnostic;
use crdhook_runtime::server::Webhooks;

use super::inputs::must_exist;
use super::{Failure, Program, block_on, check, print, wants_colour};
use crate::rules;

const ABOUT: &str =
    "Upgrade any CRD safely, and give yours lossless conversion and admission webhooks from a rules file";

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
    /// Say whether a release of CRDs and rules breaks the users of an earlier one
    Diff(Box<diff::Args>),
    /// Print the JSON Schema of rules files, for editors
    Schema,
}

/// The `crdhook` program: runs the subcommand that the process was called with.
pub fn main() -> ExitCode {
    // Not global flags: of those, clap keeps only the values after the subcommand.
    let with_sources =
        |command: clap::Command| command.args(Sources::augment_args(clap::Command::new("")).get_arguments());
    let shared = Program::new("crdhook", env!("CARGO_PKG_VERSION"), ABOUT).command;
    let mut definition = Authoring::augment_subcommands(with_sources(shared.mut_subcommands(with_sources)));
    if std::env::args_os().next().is_some_and(|name| Path::new(&name).ends_with("kubectl-crdhook")) {
        definition = definition.bin_name("kubectl crdhook");
    }
    let matches = definition.get_matches_mut();
    let outcome = match Authoring::from_arg_matches(&matches) {
        Ok(Authoring::Init(args)) => init::run(&args),
        Ok(Authoring::Diff(args)) => return block_on(diff::run(*args)),
        Ok(Authoring::Schema) => print(rules::SCHEMA),
        Err(_) if matches.subcommand_name() == Some("check") => return block_on(run_check(&matches)),
        Err(_) => return Program::dispatch(definition, &matches, &Default::default(), || webhooks(&matches)),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// `check` also takes CRDs from among its inputs, and reads only those of `--crd` that it needs.
async fn run_check(matches: &ArgMatches) -> Result<(), Failure> {
    let own = matches.subcommand_matches("check").unwrap_or(matches);
    let (args, sources) = (check::Args::from_arg_matches(own).map_err(Failure::usage)?, Sources::given(matches)?);
    if sources.rules.is_empty() {
        return check::run(args, Webhooks::new(Vec::new()), &sources.crds).await;
    }
    check::run(args, webhooks(matches)?, &[]).await
}

fn webhooks(matches: &ArgMatches) -> Result<Webhooks, Failure> {
    let sources = Sources::given(matches)?;
    if sources.paths().next().is_none() {
        // These two also work on whatever a cluster has.
        if matches!(matches.subcommand_name(), Some("doctor" | "migrate")) {
            return Ok(Webhooks::new(Vec::new()));
        }
        return Err(Failure::usage("give a rules file with --rules, or a CRD with --crd"));
    }
    if matches.subcommand_name() == Some("serve") {
        return reload::follow(sources).map_err(fault);
    }
    let mut loader = crdhook_rules::Loader::default();
    let webhooks = loader.load(&sources.rules, &sources.crds).map_err(fault)?;
    loader.warnings.iter().for_each(show);
    Ok(Webhooks::new(webhooks))
}

impl Sources {
    /// Those before the subcommand and those after it.
    fn given(matches: &ArgMatches) -> Result<Self, Failure> {
        let mut sources = Self { rules: Vec::new(), crds: Vec::new() };
        for matches in [matches].into_iter().chain(matches.subcommand().map(|(_, matches)| matches)) {
            let more = Self::from_arg_matches(matches).map_err(Failure::usage)?;
            sources.rules.extend(more.rules);
            sources.crds.extend(more.crds);
        }
        sources.paths().try_for_each(|path| must_exist(path))?;
        Ok(sources)
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.rules.iter().chain(&self.crds)
    }
}

fn fault(diagnostic: Diagnostic) -> Failure {
    show(&diagnostic);
    Failure::reported()
}

fn show(diagnostic: &Diagnostic) {
    eprintln!("{}", diagnostic.render(wants_colour(&stderr())).trim_end());
}
