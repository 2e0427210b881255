//! The reconciler of Hellos.

use std::process::ExitCode;

use clap::Parser;
use hello_operator::controller;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    crdhook::cli::block_on(controller::run(controller::Args::parse()))
}
