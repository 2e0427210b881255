//! The manifests that `check` and `convert` are pointed at.

use std::path::{Path, PathBuf};

use crdhook_manifest::Exclusions;
use crdhook_manifest::repository::{self, Input};

use super::{Failure, progress};

#[derive(clap::Args)]
pub(super) struct ExcludeArgs {
    /// Leave out the files and folders that match, as a line of .gitignore does. Repeatable
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
}

impl ExcludeArgs {
    pub fn exclusions(&self) -> Result<Exclusions, Failure> {
        Exclusions::new(&self.exclude).map_err(|error| Failure::usage(format!("--exclude: {error}")))
    }
}

pub(super) fn read(paths: &[PathBuf], exclusions: &Exclusions) -> Vec<Input> {
    let mut bar = None;
    repository::read(paths, exclusions, |done, total| {
        // One file needs no bar, and may be standard input, where someone is typing.
        if total > 1 {
            bar.get_or_insert_with(|| progress::bar("files", total as u64)).set_position(done as u64);
        }
    })
}

pub(super) fn must_exist(path: &Path) -> Result<(), Failure> {
    match path.metadata() {
        Err(error) if path != Path::new("-") => Err(Failure::usage(format!("cannot read {path:?}: {error}"))),
        _ => Ok(()),
    }
}
