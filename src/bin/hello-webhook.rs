//! crdhook with the Hello API built in.

use std::path::Path;
use std::process::ExitCode;

use crdhook::cli::Program;
use hello_operator::policy::PolicyArgs;
use hello_operator::webhook;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The two programs are nearly the same code, so the image holds it once, with `crdhook` as a link.
    if std::env::args_os().next().is_some_and(|name| Path::new(&name).ends_with("crdhook")) {
        return crdhook::cli::main();
    }
    let about = "Converts, defaults and validates Hellos, in a cluster or in files";
    Program::new("hello-webhook", env!("CARGO_PKG_VERSION"), about)
        .run(|args: &PolicyArgs| Ok(vec![webhook::hello(args.policy())]))
}
