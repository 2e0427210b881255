//! Which files a kustomization names, and as what.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use super::Purpose;
use crate::File;
use crate::load::real_path;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// A kustomization file.
pub struct Kustomization {
    /// Its folder, with symbolic links resolved. The paths in it start there.
    pub folder: PathBuf,
    /// The file.
    pub path: PathBuf,
    value: Value,
}

/// What a kustomization builds from, at any depth.
#[derive(Default)]
pub struct Resources {
    /// The files of objects.
    pub files: BTreeSet<PathBuf>,
    /// The folders of bases and components.
    pub folders: BTreeSet<PathBuf>,
    /// Whether some objects come from where we cannot look: a URL, a Helm chart or a generator.
    pub has_unknown: bool,
}

impl Kustomization {
    /// The one in this folder. One that cannot be read names no file.
    pub fn in_folder(folder: &Path) -> Option<Self> {
        let path = Self::path_in(folder)?;
        let value = File::read(&path).ok().and_then(|file| Some(file.objects().next()?.value().clone()));
        Some(Self { folder: real_path(folder), path: real_path(&path), value: value.unwrap_or_default() })
    }

    pub(super) fn path_in(folder: &Path) -> Option<PathBuf> {
        FILE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
    }

    /// A component's patches apply to the objects of whichever kustomization includes it.
    pub fn is_component(&self) -> bool {
        self.value["kind"] == "Component"
    }

    /// The real path of a file that it names.
    pub fn resolve(&self, name: &str) -> PathBuf {
        real_path(&self.folder.join(name))
    }

    /// Its own file, and those that it names which hold no whole objects.
    pub(super) fn named_files(&self) -> Vec<(PathBuf, Purpose)> {
        let generators = self.items(&["configMapGenerator", "secretGenerator"]);
        let data = generators.filter_map(|generator| generator["files"].as_array()).flatten().filter_map(Value::as_str);
        // Such a file may be given as KEY=PATH.
        let data = data.map(|name| self.resolve(name.split_once('=').map_or(name, |(_, path)| path)));
        let inputs = data.chain(self.settings()).map(|path| (path, Purpose::KustomizeInput));
        let patches = self.paths(&["patches", "patchesJson6902", "patchesStrategicMerge"]);
        let mut named = Vec::from_iter(inputs.chain(patches.map(|path| (path, Purpose::Patch))));
        // A manifest can be a resource and a generator's data at once.
        let resources = BTreeSet::from_iter(self.paths(&["resources", "bases"]));
        named.retain(|(path, _)| !resources.contains(path));
        named.push((self.path.clone(), Purpose::Kustomization));
        named
    }

    /// The files of its plugins' settings, which can name objects and their fields.
    pub fn settings(&self) -> impl Iterator<Item = PathBuf> {
        self.paths(&["transformers", "generators", "validators", "configurations", "replacements"])
    }

    /// All that it builds from, through any number of bases.
    pub fn resources(&self) -> Resources {
        let mut resources = Resources::default();
        self.collect(&mut resources);
        resources
    }

    fn collect(&self, resources: &mut Resources) {
        if !resources.folders.insert(self.folder.clone()) {
            return;
        }
        resources.has_unknown |= self.items(&["helmCharts", "generators"]).next().is_some();
        for path in self.paths(&["resources", "bases", "components"]) {
            if path.is_file() {
                resources.files.insert(path);
            } else if let Some(inner) = Self::in_folder(&path) {
                inner.collect(resources);
            } else {
                resources.has_unknown = true;
            }
        }
    }

    fn items(&self, fields: &'static [&str]) -> impl Iterator<Item = &Value> {
        fields.iter().filter_map(|field| self.value[field].as_array()).flatten()
    }

    /// An item is a path, or has one. Text of several lines is a file's content instead.
    fn paths(&self, fields: &'static [&str]) -> impl Iterator<Item = PathBuf> {
        let names = self.items(fields).filter_map(|item| item.as_str().or(item["path"].as_str()));
        names.filter(|name| !name.contains('\n')).map(|name| self.resolve(name))
    }
}

/// Whether a field of a patch's `target` lets this text through. It is a regular expression, or absent for any.
pub fn selects(pattern: &Value, text: &str) -> bool {
    match pattern.as_str().unwrap_or_default() {
        "" => true,
        literal if literal.chars().all(|character| character.is_alphanumeric() || character == '-') => literal == text,
        pattern => pattern == text || Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|whole| whole.is_match(text)),
    }
}
