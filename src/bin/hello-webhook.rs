//! crdhook with the Hello API built in.

use std::process::ExitCode;

use crdhook::cli::Program;
use hello_operator::policy::PolicyArgs;
use hello_operator::webhook;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let about = "Converts, defaults and validates Hellos, in a cluster or in files";
    Program::new("hello-webhook", env!("CARGO_PKG_VERSION"), about)
        .run(|args: &PolicyArgs| Ok(vec![webhook::hello(args.policy())]))
}
