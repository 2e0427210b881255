//! What each file of a repository is for. Few hold only manifests.

mod kustomization;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::kustomization::{Kustomization, Resources, selects};
use super::load::{Exclusions, find, real_path, walk};
use super::source::Source;
use super::{Diagnostic, File};

/// The groups of Flux's and Argo CD's objects that patch other files' objects.
const GITOPS_GROUPS: [&str; 2] = ["kustomize.toolkit.fluxcd.io/", "argoproj.io/"];

/// Outside git, how far below a base's parent folder its overlays are looked for: `overlays/prod/eu/kustomization.yaml`.
const OVERLAY_DEPTH: usize = 4;

/// What a file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Whole objects, to be sent to a cluster.
    Manifest,
    /// A `kustomization.yaml`.
    Kustomization,
    /// A kustomization names it as a patch.
    Patch,
    /// A kustomization names it as a generator's data or a plugin's settings.
    KustomizeInput,
    /// It is in a chart's `templates`.
    HelmTemplate,
    /// It was found in a folder, and nothing in it looks like an object.
    Other,
}

/// A file that was named, or found in a folder.
pub struct Input {
    /// For messages.
    pub name: String,
    /// With symbolic links resolved.
    pub real_path: PathBuf,
    /// What it is for.
    pub purpose: Purpose,
    /// Its documents, or why it has none.
    pub file: Result<File, Diagnostic>,
}

/// Reads files and folders as [`load`](crate::load) does, and tells what each file is for.
pub fn read(paths: &[PathBuf], exclusions: &Exclusions, mut progress: impl FnMut(usize, usize)) -> Vec<Input> {
    let found = Vec::from_iter(
        find(paths, exclusions).into_iter().map(|found| found.map(|found| (real_path(&found.path), found))),
    );
    // A file named alone may be a patch too, so kustomizations count whether they are among the inputs or above them.
    let folders: HashSet<&Path> = found.iter().flatten().flat_map(|(real, _)| real.ancestors().skip(1)).collect();
    let kustomizations = folders.into_iter().filter(|folder| folder.is_absolute()).filter_map(Kustomization::in_folder);
    let named_as: HashMap<PathBuf, Purpose> = kustomizations.flat_map(|each| each.named_files()).collect();

    let total = found.len();
    let mut inputs = Vec::new();
    for found in found {
        progress(inputs.len(), total);
        inputs.push(match found {
            Err(error) => {
                let name = error.file().to_owned();
                Input { real_path: name.clone().into(), name, purpose: Purpose::Manifest, file: Err(error) }
            }
            Ok((real_path, found)) => {
                let file = File::read(&found.path);
                let purpose = match named_as.get(&real_path) {
                    Some(purpose) => *purpose,
                    None if found.named => Purpose::Manifest,
                    None => guess_purpose(&real_path, &file),
                };
                let name = file.as_ref().map_or_else(Diagnostic::file, File::name).to_owned();
                Input { name, real_path, purpose, file }
            }
        });
    }
    inputs
}

/// The files that may patch the objects in `changed`: kustomizations, and objects of Flux and Argo CD.
///
/// An overlay lies beside its base and not inside it, so the whole git repository is searched.
pub fn patchers_around<'a>(changed: impl Iterator<Item = &'a Path>, exclusions: &Exclusions) -> Vec<Input> {
    let folders: HashSet<&Path> = changed.filter(|path| path.is_absolute()).filter_map(Path::parent).collect();
    let roots: HashSet<(&Path, Option<usize>)> = (folders.into_iter())
        .filter_map(|folder| match folder.ancestors().find(|above| above.join(".git").exists()) {
            Some(root) => Some((root, None)),
            None => {
                let base = folder.ancestors().find(|above| Kustomization::path_in(above).is_some())?;
                Some((base.parent()?, Some(OVERLAY_DEPTH)))
            }
        })
        .collect();
    let walks = roots.into_iter().flat_map(|(root, depth)| {
        walk(root, exclusions, move |walk| _ = walk.git_ignore(true).follow_links(false).max_depth(depth))
    });
    let mut paths = Vec::from_iter(walks.flatten());
    paths.sort();
    paths.dedup();
    let patcher = |path: PathBuf| {
        let source = Source::read(&path).ok()?;
        let purpose = if path.parent().and_then(Kustomization::path_in).as_ref() == Some(&path) {
            Purpose::Kustomization
        } else {
            let mentions = |word: &&str| source.text.contains(word);
            (mentions(&"patches") && GITOPS_GROUPS.iter().any(mentions)).then_some(Purpose::Manifest)?
        };
        Some(Input { name: source.name.clone(), purpose, file: File::new(source, Some(path.clone())), real_path: path })
    };
    paths.into_iter().filter_map(patcher).collect()
}

/// Whether the object is one of Flux's or Argo CD's, which can hold kustomize patches.
pub fn is_gitops(object: &Value) -> bool {
    object["apiVersion"].as_str().is_some_and(|text| GITOPS_GROUPS.iter().any(|group| text.starts_with(group)))
}

/// Whether SOPS has encrypted the document. Its MAC covers the plain values too.
pub fn is_encrypted(document: &Value) -> bool {
    document["sops"]["mac"].is_string()
}

/// A manifest with a slip in it must still count as one, so any two of an object's four usual keys are enough.
fn guess_purpose(path: &Path, file: &Result<File, Diagnostic>) -> Purpose {
    const KEYS: [&str; 4] = ["apiversion", "kind", "metadata", "spec"];
    let text = || Source::read(path).map(|source| source.text);
    let is_templates = |folder: &Path| folder.ends_with("templates") && folder.with_file_name("Chart.yaml").exists();
    if path.ancestors().any(is_templates) && text().is_ok_and(|text| text.contains("{{")) {
        return Purpose::HelmTemplate;
    }
    let is_manifest = match file {
        Ok(file) => file.objects().any(|object| {
            // kubectl refuses a bare list of objects, and the user should hear of that.
            let object = object.value().get(0).unwrap_or(object.value());
            let keys = object.as_object().into_iter().flat_map(|fields| fields.keys());
            keys.filter(|key| KEYS.iter().any(|usual| key.eq_ignore_ascii_case(usual))).count() >= 2
        }),
        Err(_) => {
            text().map_or(true, |text| text.contains('\0') || (text.contains("apiVersion") && text.contains("kind")))
        }
    };
    if is_manifest { Purpose::Manifest } else { Purpose::Other }
}
