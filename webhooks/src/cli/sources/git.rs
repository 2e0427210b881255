//! The old release from a git revision.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use crdhook_model::diff::Release;

use super::side::Side;
use crate::Crd;
use crate::cli::Failure;

/// `REV` means the path of the new release in that revision, and `REV:PATH` a path from the repository's root.
pub(super) fn releases(old: &Path, new: &Path, given: &[Crd]) -> Result<Vec<Release>, Failure> {
    let old = old.to_string_lossy();
    let (revision, path) = old.split_once(':').map_or((&*old, None), |(revision, path)| (revision, Some(path)));
    let folder = if new.is_dir() { new } else { new.parent().filter(|_| new.is_file()).unwrap_or(Path::new("")) };
    let line = |folder: &Path, arguments: &[&str]| {
        let output = output(Command::new("git").arg("-C").arg(folder).args(arguments))?;
        Ok(String::from_utf8_lossy(&output).trim_end_matches(['\r', '\n']).to_owned())
    };
    let not_found =
        |problem: io::Error| Failure::usage(format!("{old:?} is neither a file nor a git revision: {problem}"));
    let tree = line(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")])
        .map_err(not_found)?;
    let root = line(folder, &["rev-parse", "--show-toplevel"]).map_err(not_found)?;
    let prefix = line(folder, &["rev-parse", "--show-prefix"]).map_err(not_found)?;
    let path = match (path, new.file_name()) {
        (Some(path), _) => Path::new(path).to_owned(),
        (None, _) if new.is_dir() => prefix.into(),
        (None, Some(name)) if new.is_file() => Path::new(&prefix).join(name),
        (None, _) => return Err(Failure::usage(format!("say which path to read in {revision}, as {revision}:PATH"))),
    };

    let cannot = |problem: io::Error| Failure::faults(format!("cannot read {revision} from git: {problem}"));
    let scratch = tempfile::tempdir().map_err(cannot)?;
    let copy = check_out(Path::new(&root), &tree, &path, scratch.path()).map_err(cannot)?;
    if path.is_absolute() || !copy.join(&path).exists() {
        return Err(Failure::usage(format!("{revision} has no {path:?}; name its path there as {revision}:PATH")));
    }
    let side = Side::read(&copy.join(path), given).map_err(|diagnostic| {
        let scratch_prefix = format!("{}{}", copy.display(), std::path::MAIN_SEPARATOR);
        Failure::faults(diagnostic.render(false).replace(&scratch_prefix, &format!("{revision}:")))
    })?;
    Ok(side.releases)
}

/// Copies the path and every manifest, since rules may name a CRD anywhere. An index of its own leaves the user's alone.
fn check_out(root: &Path, tree: &str, path: &Path, scratch: &Path) -> io::Result<std::path::PathBuf> {
    let (copy, list) = (scratch.join("tree"), scratch.join("list"));
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.current_dir(root).env("GIT_INDEX_FILE", scratch.join("index")).args(arguments);
        command
    };
    output(&mut git(&["read-tree", tree]))?;
    let names = output(git(&["ls-files", "-z", "--", "*.yaml", "*.yml", "*.json"]).arg(Path::new(".").join(path)))?;
    let list = std::fs::write(&list, names).and_then(|()| std::fs::File::open(&list))?;
    let prefix = format!("--prefix={}/", copy.display());
    output(git(&["checkout-index", "-z", "--stdin", &prefix]).stdin(list))?;
    Ok(copy)
}

fn output(command: &mut Command) -> io::Result<Vec<u8>> {
    let output = command
        .stderr(Stdio::piped())
        .output()
        .map_err(|error| io::Error::new(error.kind(), format!("cannot run git: {error}")))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: "))),
    }
}
