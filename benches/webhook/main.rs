//! `make bench`: what a webhook call costs, beside a plain kube-rs webhook and a constant reply. Linux only.
//!
//! Arguments choose among the parts `calls`, `paths`, `growth`, `limits` and `cluster`; with none, all run. `corpus`
//! runs if `CORPUS_DIR` is set.

#[path = "../../tests/support/mod.rs"]
mod support;

mod baselines;
mod calls;
mod client;
mod cluster;
mod corpus;
mod growth;
mod limits;
mod paths;
mod plot;
mod reviews;
mod servers;
mod subjects;

use std::process::ExitCode;

use crdhook::cli::Program;
use hello_operator::policy::PolicyArgs;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [verb, kind, port, folder] = &args[..]
        && verb == "baseline"
    {
        baselines::serve(kind, port.parse().unwrap(), folder.as_ref());
        return ExitCode::SUCCESS;
    }
    if args.first().is_some_and(|verb| verb == "serve") {
        let with_pod = std::env::var("SERVER").is_ok_and(|name| name == "typed with pod");
        let webhook = if with_pod { subjects::typed_with_pod } else { subjects::typed };
        return Program::new("typed", "", "").run(|args: &PolicyArgs| Ok(vec![webhook(args.policy())]));
    }
    let wanted = |part: &str| args.is_empty() || args.iter().any(|arg| arg == part);
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let certificate = servers::Certificate::new();
        if wanted("calls") {
            calls::run(&certificate).await;
        }
        if wanted("paths") {
            paths::run(&certificate).await;
        }
        if wanted("corpus") && std::env::var_os("CORPUS_DIR").is_some() {
            corpus::run(&certificate).await;
        }
        if wanted("growth") {
            growth::run(&certificate).await;
        }
        if wanted("limits") {
            limits::run(&certificate).await;
        }
        if wanted("cluster") {
            cluster::run(&certificate).await;
        }
    });
    ExitCode::SUCCESS
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
