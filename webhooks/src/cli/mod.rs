//! The command line. A program built on [`Program`] gets every subcommand.

mod check;
mod client;
mod connection;
mod convert;
mod crd;
mod doctor;
mod failure;
mod inputs;
mod limits;
mod live;
mod logging;
mod migrate;
mod progress;
mod remote;
mod report;
mod runtime;
mod sandbox;
mod serve;
mod sources;
#[cfg(feature = "program")]
mod standalone;
mod test;
mod verify;

use std::future::Future;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use crdhook_runtime::server::Webhooks;

pub use self::client::ClusterClient;
pub use self::failure::Failure;
pub use self::limits::LimitArgs;
pub use self::live::KubeconfigArgs;
pub use self::runtime::{RuntimeArgs, parse_address};
#[cfg(feature = "program")]
pub use self::standalone::main;
use crate::Webhook;

#[derive(Parser)]
#[command(arg_required_else_help = true, after_help = EXIT_STATUS)]
enum Command {
    /// Answer the API server's conversion and admission calls
    Serve(Box<serve::Args>),
    /// Print the CRD
    Crd(crd::Args),
    /// Say what the cluster would say to manifests, with no cluster
    Check(check::Args),
    /// Test conversion against the four laws, with generated objects and writes
    Verify(verify::Args),
    /// Replay scenario files: writes in any version, each with the result that it should give
    Test(test::Args),
    /// Convert manifests to another version, with no cluster
    Convert(convert::Args),
    /// Move stored objects, their managers, Helm records and owner references out of old versions
    Migrate(migrate::Args),
    /// Say what is wrong, or about to be, with CRDs in a cluster
    Doctor(doctor::Args),
    /// Print a shell's completion script
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}

const EXIT_STATUS: &str = "Exit status: 0 fine, 1 the input or the cluster has faults, 2 the call is wrong.";

/// A whole webhook program.
///
/// ```no_run
/// # fn webhook() -> Result<crdhook::Webhook, crdhook::BuildError> { panic!() }
/// fn main() -> std::process::ExitCode {
///     crdhook::cli::Program::new("backup-webhook", "1.0.0", "Webhooks for Backups").run_with(webhook())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Program {
    command: clap::Command,
    client: ClusterClient,
}

/// For a [`Program`] with no flags of its own.
#[derive(clap::Args)]
struct NoArgs {}

impl Program {
    /// A program with this name, `--version` and first line of `--help`.
    pub fn new(name: &'static str, version: &'static str, about: &'static str) -> Self {
        let command = Command::command().name(name).version(version).about(about).long_about(None);
        Self { command, client: ClusterClient::default() }
    }

    /// The way to the cluster that it will serve, for validators that look something up.
    pub fn client(&self) -> ClusterClient {
        self.client.clone()
    }

    /// Runs the subcommand that the process was called with, for one webhook.
    pub fn run_with<E: std::fmt::Display>(self, webhook: Result<Webhook, E>) -> ExitCode {
        let webhook = webhook.map_err(|error| Failure::usage(error.to_string()));
        self.run(move |NoArgs {}: &NoArgs| webhook.clone().map(|webhook| vec![webhook]))
    }

    /// Runs the subcommand that the process was called with, for the webhooks that `load` makes from flags of the
    /// program's own. Those may stand before the subcommand or after it.
    pub fn run<A: clap::Args>(self, load: impl Fn(&A) -> Result<Vec<Webhook>, Failure>) -> ExitCode {
        let own = A::augment_args(clap::Command::new(""));
        let mut definition = self.command.args(own.get_arguments().map(|flag| flag.clone().global(true)));
        let matches = definition.get_matches_mut();
        let args = A::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        Self::dispatch(definition, &matches, &self.client, || load(&args).map(Webhooks::new))
    }

    fn dispatch(
        definition: clap::Command,
        matches: &clap::ArgMatches,
        client: &ClusterClient,
        webhooks: impl Fn() -> Result<Webhooks, Failure>,
    ) -> ExitCode {
        let command = Command::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
        block_on(async {
            match command {
                Command::Serve(args) => serve::run(*args, webhooks()?, client).await,
                Command::Crd(args) => crd::run(args, &webhooks()?),
                Command::Check(args) => check::run(args, webhooks()?, &[]).await,
                Command::Verify(args) => verify::run(args, webhooks()?).await,
                Command::Test(args) => test::run(args, webhooks()?).await,
                Command::Convert(args) => convert::run(args, &webhooks()?),
                Command::Migrate(args) => migrate::run(args, webhooks()?).await,
                Command::Doctor(args) => doctor::run(args, webhooks()?).await,
                Command::Completions { shell } => completions(shell, definition),
            }
        })
    }
}

/// Runs a program's work on a tokio runtime, prints its failure if it has one, and returns the exit status.
pub fn block_on(work: impl Future<Output = Result<(), Failure>>) -> ExitCode {
    // A few threads answer more calls than an API server can make, and each further one costs memory.
    const MAX_THREADS: usize = 4;
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let outcome = runtime.map_err(|error| Failure::faults(format!("cannot start: {error}"))).and_then(|runtime| {
        let outcome = runtime.block_on(work);
        runtime.shutdown_background();
        outcome
    });
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell, mut definition: clap::Command) -> Result<(), Failure> {
    let (name, mut script) = (definition.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut definition, name, &mut script);
    print(&script)
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no failure.
fn print(text: impl AsRef<[u8]>) -> Result<(), Failure> {
    use std::io::{ErrorKind, Write, stdout};
    match stdout().write_all(text.as_ref()).and_then(|()| stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::faults(format!("cannot write: {error}"))),
        _ => Ok(()),
    }
}

fn wants_colour(stream: &impl std::io::IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
