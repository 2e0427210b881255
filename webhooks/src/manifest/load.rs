//! From the paths on a command line to files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Diagnostic, File};
use crate::schema::{Crd, FieldPath};

/// Reads files, folders and `-` for standard input, in the order given and each file once.
///
/// A folder gives its `.yaml`, `.yml` and `.json` files at any depth, by name, but none whose name starts with a dot.
pub fn load(paths: &[PathBuf]) -> Vec<Result<File, Diagnostic>> {
    let mut walk = Walk::default();
    for path in paths {
        if path == Path::new("-") || !path.is_dir() {
            walk.file(path);
            continue;
        }
        let before = walk.met;
        walk.folder(path);
        if walk.met == before {
            let message = "this folder holds no .yaml, .yml or .json file";
            walk.files.push(Err(Diagnostic::new(path.display().to_string(), message)));
        }
    }
    walk.files
}

/// Reads the CRDs in files and folders, passing over other documents. Every path must give at least one.
pub fn load_crds(paths: &[PathBuf]) -> Result<Vec<Crd>, Diagnostic> {
    let mut crds: Vec<(Crd, String)> = Vec::new();
    for path in paths {
        let mut found = false;
        for file in load(std::slice::from_ref(path)) {
            let file = file?;
            for document in file.objects().filter(|object| object.value()["kind"] == "CustomResourceDefinition") {
                found = true;
                let crd =
                    Crd::new(document.value()).map_err(|error| document.diagnostic(&error.path, error.to_string()))?;
                match crds.iter().find(|(earlier, _)| earlier.name == crd.name) {
                    None => crds.push((crd, file.name().to_owned())),
                    Some((earlier, _)) if earlier.manifest["spec"] == crd.manifest["spec"] => {}
                    Some((_, other)) => {
                        let message = format!("the CRD {} is defined differently in {other}", crd.name);
                        return Err(document.diagnostic(&FieldPath::from("metadata.name"), message));
                    }
                }
            }
        }
        if !found {
            return Err(Diagnostic::new(path.display().to_string(), "holds no CustomResourceDefinition"));
        }
    }
    Ok(crds.into_iter().map(|(crd, _)| crd).collect())
}

#[derive(Default)]
struct Walk {
    files: Vec<Result<File, Diagnostic>>,
    /// Real paths, so that symbolic links neither repeat a file nor lead in a circle.
    seen: HashSet<PathBuf>,
    /// Counts what was found, whether new or not.
    met: usize,
}

impl Walk {
    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()))
    }

    fn file(&mut self, path: &Path) {
        self.met += 1;
        if self.is_new(path) {
            self.files.push(File::read(path));
        }
    }

    fn folder(&mut self, folder: &Path) {
        if !self.is_new(folder) {
            self.met += 1;
            return;
        }
        let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let listing: io::Result<Vec<PathBuf>> = listing;
        let mut paths = listing.unwrap_or_else(|error| {
            self.met += 1;
            self.files.push(Err(Diagnostic::new(folder.display().to_string(), format!("cannot be read: {error}"))));
            Vec::new()
        });
        paths.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
        paths.sort();
        for path in paths {
            let extension = path.extension().unwrap_or_default();
            let manifest = ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
            match fs::metadata(&path) {
                Ok(metadata) if metadata.is_dir() => self.folder(&path),
                // Reading a pipe would wait for ever.
                Ok(metadata) if !metadata.is_file() => {}
                _ if manifest => self.file(&path),
                _ => {}
            }
        }
    }
}
