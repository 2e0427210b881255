//! The server that runs in a Hello's pods.

use std::process::ExitCode;

use clap::Parser;
use hello_operator::echo;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match echo::serve(echo::Args::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
