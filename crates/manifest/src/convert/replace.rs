//! Replacing files: each in one step, and all of them or none.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Converted;
use crate::File;

/// New content on disk, beside the file that it is for.
struct Staged {
    content: TempPath,
    target: PathBuf,
}

/// A file could not be replaced.
#[derive(Debug, thiserror::Error)]
#[error("{file}: cannot be rewritten: {source}; {outcome}")]
pub struct NotReplaced {
    file: String,
    source: io::Error,
    outcome: String,
}

/// Writes everything first, so that a full disk or a closed folder shows before any file is touched.
pub fn all(files: &[&Converted]) -> Result<(), NotReplaced> {
    let failure =
        |file: &File, source, outcome: &str| NotReplaced { file: file.name().into(), source, outcome: outcome.into() };
    let mut staged = Vec::new();
    for Converted { file, new } in files {
        let ready = stage(file, &new.bytes()).and_then(|ready| ensure_unedited(file, &ready.target).map(|()| ready));
        staged.push(ready.map_err(|error| failure(file, error, UNCHANGED))?);
    }
    for (done, ready) in staged.into_iter().enumerate() {
        let Err(error) = ready.commit() else { continue };
        let put_back = |file: &File| stage(file, &file.bytes())?.commit();
        let stuck: Vec<&str> =
            files[..done].iter().filter(|one| put_back(&one.file).is_err()).map(|one| one.file.name()).collect();
        let outcome = if stuck.is_empty() { UNCHANGED.into() } else { format!("converted were {}", stuck.join(", ")) };
        return Err(failure(&files[done].file, error, &outcome));
    }
    Ok(())
}

const UNCHANGED: &str = "no file was changed";

impl Staged {
    fn commit(self) -> io::Result<()> {
        Ok(self.content.persist(self.target)?)
    }
}

fn stage(file: &File, bytes: &[u8]) -> io::Result<Staged> {
    let irregular = || io::Error::other("it is not a regular file");
    let path = file.path().ok_or_else(irregular)?;
    let metadata = Some(fs::metadata(path)?).filter(fs::Metadata::is_file).ok_or_else(irregular)?;
    // A symbolic link stays, and the file that it leads to is replaced.
    let target = fs::canonicalize(path)?;
    let mut content =
        tempfile::Builder::new().prefix(".convert-").tempfile_in(target.parent().ok_or_else(irregular)?)?;
    content.write_all(bytes)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away; others can still keep its group.
        let _ = fchown(&content, Some(metadata.uid()), Some(metadata.gid()))
            .or_else(|_| fchown(&content, None, Some(metadata.gid())));
    }
    content.as_file().set_permissions(metadata.permissions())?;
    content.as_file().sync_all()?;
    Ok(Staged { content: content.into_temp_path(), target })
}

fn ensure_unedited(file: &File, path: &Path) -> io::Result<()> {
    if fs::read(path)? == file.bytes() { Ok(()) } else { Err(io::Error::other("it has changed since it was read")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Notes;

    #[test]
    fn a_file_edited_meanwhile_stops_every_change() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["a.yaml", "b.yaml"].map(|name| folder.path().join(name));
        let [first, second] = paths.each_ref().map(|path| {
            fs::write(path, "a: 1\n").unwrap();
            let file = File::read(path).unwrap();
            Converted { new: file.rewrite(Notes::Omit, |_| Some(json!({"a": 2}))).unwrap(), file }
        });
        fs::write(&paths[1], "a: 3\n").unwrap();
        let failure = all(&[&first, &second]).unwrap_err().to_string();
        assert!(failure.ends_with("it has changed since it was read; no file was changed"), "{failure}");
        assert_eq!(paths.map(|path| fs::read_to_string(path).unwrap()), ["a: 1\n", "a: 3\n"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
