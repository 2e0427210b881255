//! From the paths on a command line to files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{Error, WalkBuilder};

use super::{Diagnostic, File};

/// Files and folders to leave out, as lines of a `.gitignore`.
#[derive(Clone)]
pub struct Exclusions(Gitignore);

pub(super) struct Found {
    pub path: PathBuf,
    /// Whether the user named this very file, and not a folder that holds it.
    pub named: bool,
}

/// Reads files, folders and `-` for standard input, in the order given and each file once.
///
/// A folder gives its `.yaml`, `.yml` and `.json` files at any depth, by name, but none whose name starts with a dot.
pub fn load(paths: &[PathBuf]) -> Vec<Result<File, Diagnostic>> {
    find(paths, &Exclusions::default()).into_iter().map(|found| File::read(found?.path)).collect()
}

/// The files that [`load`] would read now, with symbolic links resolved.
pub fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    find(paths, &Exclusions::default()).iter().flatten().map(|found| real_path(&found.path)).collect()
}

pub(super) fn find(paths: &[PathBuf], exclusions: &Exclusions) -> Vec<Result<Found, Diagnostic>> {
    let mut found = Vec::new();
    for path in paths.iter().filter(|path| !exclusions.covers(path)) {
        if path == Path::new("-") || !path.is_dir() {
            found.push(Ok(Found { path: path.clone(), named: true }));
            continue;
        }
        let before = found.len();
        found.extend(walk(path, exclusions, |_| {}).map(|path| Ok(Found { path: path?, named: false })));
        if found.len() == before && exclusions.0.is_empty() {
            let message = "this folder holds no .yaml, .yml or .json file";
            found.push(Err(Diagnostic::new(path.display().to_string(), message)));
        }
    }
    let mut seen = HashSet::new();
    found.retain(|found| found.as_ref().map_or(true, |found| seen.insert(real_path(&found.path))));
    found
}

/// The YAML and JSON files below a folder.
pub(super) fn walk(
    folder: &Path,
    exclusions: &Exclusions,
    adjust: impl FnOnce(&mut WalkBuilder),
) -> impl Iterator<Item = Result<PathBuf, Diagnostic>> {
    let (root, exclusions) = (folder.to_owned(), exclusions.clone());
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true).sort_by_file_name(Ord::cmp);
    walk.filter_entry(move |entry| {
        let (path, is_folder) = (entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()));
        let spellings = [path, path.strip_prefix(&root).unwrap_or(path)];
        !spellings.iter().any(|path| exclusions.0.matched(path, is_folder).is_ignore())
    });
    adjust(&mut walk);
    walk.build().filter_map(|entry| match entry {
        // Only regular files: reading a pipe would wait for ever.
        Ok(entry) => (entry.file_type()?.is_file() && is_yaml_or_json(entry.path())).then(|| Ok(entry.into_path())),
        Err(error) => unreadable(&error).map(Err),
    })
}

/// With symbolic links resolved, so that one file has one name.
pub(super) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn is_yaml_or_json(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// A link that leads in a circle hides nothing, nor does a broken one that is not named like a manifest.
fn unreadable(error: &Error) -> Option<Diagnostic> {
    match error {
        Error::WithDepth { err, .. } => unreadable(err),
        Error::WithPath { path, err } if path.is_dir() || is_yaml_or_json(path) => {
            Some(Diagnostic::new(path.display().to_string(), format!("cannot be read: {}", err.io_error()?)))
        }
        _ => None,
    }
}

impl Exclusions {
    /// Fails with the reason if a pattern is malformed.
    pub fn new(patterns: &[String]) -> Result<Self, impl std::error::Error + use<>> {
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns {
            builder.add_line(None, pattern.strip_prefix("./").unwrap_or(pattern))?;
        }
        builder.build().map(Self)
    }

    fn covers(&self, path: &Path) -> bool {
        let mut ancestors = path.ancestors().filter(|ancestor| ancestor.file_name().is_some());
        ancestors.any(|ancestor| self.0.matched(ancestor, ancestor.is_dir()).is_ignore())
    }
}

impl Default for Exclusions {
    fn default() -> Self {
        Self(Gitignore::empty())
    }
}
