//! One release, from a file or a folder that holds CRDs, rules or both.

use std::path::Path;

use crdhook_manifest::{self as manifest, Diagnostic, Document, File};
use crdhook_model::diff::{Change, Release};
use crdhook_rules::Loader;
use serde_json::Value;

use crate::cli::sources::Rendered;
use crate::{Crd, Webhook};

pub(super) struct Side {
    pub releases: Vec<Release>,
    /// Those that may hold the CRDs.
    files: Vec<File>,
    /// By CRD, the name of the file that holds its rules.
    rules_files: Vec<(String, String)>,
}

impl Side {
    /// Each file is read once, since it may be a pipe. `given` are for rules that name no CRD of their own.
    pub fn read(path: &Path, rendered: Option<Rendered>, given: &[Crd]) -> Result<Self, Diagnostic> {
        // Templates and patches need not be YAML that stands alone.
        let loaded = manifest::load(&[path.to_owned()]).into_iter().filter(|file| file.is_ok() || rendered.is_none());
        let (rules, mut files): (Vec<File>, Vec<File>) =
            loaded.collect::<Result<Vec<_>, _>>()?.into_iter().partition(holds_rules);
        let mut originals = Vec::new();
        if let Some(Rendered { file, built_from }) = rendered {
            files = vec![file];
            originals.extend(manifest::load(&Vec::from_iter(built_from)).into_iter().flatten());
        }
        let mut crds: Vec<Crd> = Vec::new();
        // Kubebuilder keeps patches beside its CRDs, and they have no versions.
        for document in files
            .iter()
            .flat_map(definitions)
            .filter(|crd| !path.is_dir() || crd.value()["spec"]["versions"].is_array())
        {
            let crd =
                Crd::new(document.value()).map_err(|error| document.diagnostic(&error.path, error.to_string()))?;
            match crds.iter().find(|earlier| earlier.name == crd.name) {
                None => crds.push(crd),
                Some(earlier) if earlier.manifest["spec"] == crd.manifest["spec"] => {}
                Some(_) => {
                    let message =
                        format!("the CRD {} is defined differently elsewhere in {}", crd.name, path.display());
                    return Err(document.diagnostic(&"metadata.name".into(), message));
                }
            }
        }
        let (mut loader, mut releases, mut rules_files) = (Loader::default(), Vec::new(), Vec::new());
        for file in &rules {
            for (webhook, rules) in loader.read(file, if crds.is_empty() { given } else { &crds })? {
                rules_files.push((webhook.crd().name.clone(), file.name().to_owned()));
                releases.push(Release { webhook, rules: Some(rules) });
            }
        }
        // These were read for the rules already, and only serve to find a change's line.
        files.extend(manifest::load(&loader.named_files).into_iter().flatten());
        files.splice(..0, originals);
        for crd in crds.into_iter().filter(|crd| rules_files.iter().all(|(name, _)| *name != crd.name)) {
            releases.push(without_rules(crd)?);
        }
        if releases.is_empty() {
            return Err(Diagnostic::new(path.display().to_string(), "holds no CustomResourceDefinition and no rules"));
        }
        Ok(Self { releases, files, rules_files })
    }

    /// The file and the line that show a change.
    pub fn place(&self, change: &Change) -> Option<(String, Option<usize>)> {
        let Some(source) = &change.source else {
            return self.rules_files.iter().find(|(crd, _)| *crd == change.crd).map(|(_, file)| (file.clone(), None));
        };
        let crd = self.releases.iter().map(Release::crd).find(|crd| crd.name == change.crd)?;
        let is_it = |document: &&Document| {
            ["group", "names"].iter().all(|key| document.value()["spec"][key] == crd.manifest["spec"][key])
        };
        let diagnostic = self.files.iter().flat_map(definitions).find(is_it)?.diagnostic(source, "");
        // A rendering knows its files by their real paths.
        let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
        let file = Path::new(diagnostic.file());
        Some((file.strip_prefix(here).unwrap_or(file).display().to_string(), diagnostic.line()))
    }
}

pub(super) fn without_rules(crd: Crd) -> Result<Release, Diagnostic> {
    let name = crd.name.clone();
    let webhook = crdhook_core::build_unassessed(Webhook::builder(crd))
        .map_err(|error| Diagnostic::new(name, error.to_string()))?;
    Ok(Release { webhook, rules: None })
}

fn definitions(file: &File) -> impl Iterator<Item = &Document> {
    file.objects().filter(|object| object.value()["kind"] == "CustomResourceDefinition")
}

fn holds_rules(file: &File) -> bool {
    let is_rules = |document: &Value| {
        let has_section = ["conversions", "defaults", "validations"].iter().any(|key| document.get(key).is_some());
        document.get("apiVersion").is_none() && (has_section || document["crd"].is_string())
    };
    file.documents().iter().any(|document| is_rules(document.value()))
}
