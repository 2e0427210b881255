//! `crdhook init`.

use std::path::PathBuf;

use super::{Failure, fault, must_exist, print};
use crate::{manifest, rules};

const HEADER: &str = "\
# Drafted by `crdhook init`. Check each GUESS, settle each TODO, and then run `crdhook verify --rules` on this file.
";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files or folders of CRDs; `-` is standard input. The draft names them as they are given here
    #[arg(required = true, value_name = "CRD")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(args: &Args) -> Result<(), Failure> {
    let mut drafts = Vec::new();
    for path in &args.paths {
        must_exist(path)?;
        let file = path.to_str().filter(|_| path.is_file() || path.is_dir());
        let crds = manifest::load_crds(std::slice::from_ref(path)).map_err(fault)?;
        drafts.extend(crds.iter().map(|crd| rules::draft(crd, file)));
    }
    print(format!("{HEADER}{}", drafts.join("---\n")))
}
