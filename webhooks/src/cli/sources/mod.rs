//! Inputs as repositories have them: in a git revision, behind a kustomization, or in a Helm chart.

mod git;
mod render;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use self::git::Checkout;
pub(super) use self::render::{RenderArgs, Rendered};
use super::Failure;

/// What one argument stands for.
pub(super) struct Source {
    /// Files and folders on disk, each with the path that it stands for. A revision has only those that it had then.
    pub paths: Vec<(PathBuf, PathBuf)>,
    checkout: Option<Checkout>,
}

impl Source {
    /// A file, a folder or `-`; `REV:PATH`, from the repository's root; or `REV`, for `paths` as they were then.
    pub fn named(name: &Path, paths: &[PathBuf]) -> Result<Self, Failure> {
        if name == Path::new("-") || name.exists() {
            return Ok(Self { paths: vec![(name.into(), PathBuf::new())], checkout: None });
        }
        let (name, near) = (name.to_string_lossy(), paths.first().map_or(Path::new(""), PathBuf::as_path));
        match name.split_once(':') {
            Some((revision, path)) => {
                let checkout = Checkout::new(revision, near)?;
                let found = checkout.find(path.as_ref())?.ok_or_else(|| checkout.lacks(path.as_ref()))?;
                Ok(Self { paths: vec![(found, PathBuf::new())], checkout: Some(checkout) })
            }
            None => Self::revision(&name, paths),
        }
    }

    pub fn revision(revision: &str, paths: &[PathBuf]) -> Result<Self, Failure> {
        let checkout = Checkout::new(revision, paths.first().map_or(Path::new(""), PathBuf::as_path))?;
        if paths.iter().all(|path| path == Path::new("-")) {
            return Err(Failure::usage(format!("say which path to read in {revision}, as {revision}:PATH")));
        }
        let mut found = Vec::new();
        for path in paths {
            found.extend(checkout.counterpart(path)?.map(|then| (then, path.clone())));
        }
        Ok(Self { paths: found, checkout: Some(checkout) })
    }

    /// For a command that cannot do without the one path that it asked for.
    #[cfg(feature = "program")]
    pub fn only_path(&self, asked: &Path) -> Result<&Path, Failure> {
        match (self.paths.first(), &self.checkout) {
            (Some((path, _)), _) => Ok(path),
            (None, checkout) => Err(checkout.as_ref().map_or(Failure::usage("no path is given"), |it| it.lacks(asked))),
        }
    }

    /// A message or a file's name, without the folder that a revision was copied to.
    pub fn shown(&self, text: &str) -> String {
        self.checkout.as_ref().map_or(text.into(), |checkout| checkout.shown(text))
    }
}

/// What a program prints, or what it says is wrong.
fn output(command: &mut Command) -> io::Result<Vec<u8>> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output =
        command.output().map_err(|error| io::Error::new(error.kind(), format!("cannot run {program}: {error}")))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: "))),
    }
}
