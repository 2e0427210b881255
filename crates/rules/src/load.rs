//! Pairs each document of a rules file with its CRD.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crdhook_core::Webhook;
use crdhook_manifest::{self as manifest, Diagnostic, File};
use crdhook_schema::Crd;
use serde_json::Value;

use super::build;
use super::mistake::{Mistake, Result};
use super::syntax::{self, Document};

/// Loads rules as [`load`](crate::load) does, and keeps what a program wants to know besides.
#[derive(Default)]
pub struct Loader {
    webhooks: Vec<Webhook>,
    /// The CRD files that rules name, read or not, so that a server can watch them too.
    pub named_files: Vec<PathBuf>,
    /// What loads, but is probably not what its author meant.
    pub warnings: Vec<Diagnostic>,
}

impl Loader {
    /// Reads rules files and CRDs, and gives a webhook for every CRD.
    pub fn load(&mut self, rules: &[PathBuf], crds: &[PathBuf]) -> Result<Vec<Webhook>, Diagnostic> {
        let crds = manifest::load_crds(crds)?;
        for file in manifest::load(rules) {
            let file = file?;
            // A folder may hold the CRD and sample objects beside the rules.
            let in_folder = file.path().is_some_and(|path| !rules.iter().any(|given| given == path));
            if !(in_folder && file.documents().iter().any(|document| document.value().get("apiVersion").is_some())) {
                self.add(&file, &crds, Some(folder(&file)))?;
            }
        }
        if let Some(path) = rules.first().filter(|_| self.webhooks.is_empty()) {
            return Err(Diagnostic::new(path.display().to_string(), "holds no rules"));
        }
        let mut webhooks = std::mem::take(&mut self.webhooks);
        for crd in crds {
            if !webhooks.iter().any(|webhook| webhook.crd().name == crd.name) {
                let name = crd.name.clone();
                webhooks.push(Webhook::builder(crd).build().map_err(|error| Diagnostic::new(name, error.to_string()))?);
            }
        }
        Ok(webhooks)
    }

    pub(super) fn parse(mut self, file: &File, crds: &[Crd]) -> Result<Vec<Webhook>, Diagnostic> {
        self.add(file, crds, None)?;
        Ok(self.webhooks)
    }

    /// Compiles one rules file. Each webhook comes with its document, which is given all of the file's groups.
    pub fn read(&mut self, file: &File, crds: &[Crd]) -> Result<Vec<(Webhook, Value)>, Diagnostic> {
        let known = self.webhooks.len();
        let documents = self.add(file, crds, Some(folder(file)))?;
        let all = file.documents().iter().map(|document| document.value());
        let groups: Value = all.filter_map(|document| document["groups"].as_object().cloned()).flatten().collect();
        let documents = documents.into_iter().map(|document| {
            let mut written = file.documents()[document.at.document].value().clone();
            written["groups"] = groups.clone();
            written
        });
        Ok(self.webhooks[known..].iter().cloned().zip(documents).collect())
    }

    /// With no folder, no file is read.
    fn add(&mut self, file: &File, given: &[Crd], folder: Option<&Path>) -> Result<Vec<Document>, Diagnostic> {
        let located = |mistake: Mistake| mistake.in_file(file);
        let documents = syntax::parse(file).map_err(located)?;
        if documents.is_empty() {
            return Err(Diagnostic::new(file.name(), "holds no rules").with_help("`crdhook init CRD.yaml` drafts them"));
        }
        let shared = Arc::new(file.clone());
        for document in &documents {
            self.warnings.extend(super::admission::warnings(document).map(|doubt| located(doubt).warning()));
            let overridden = document.name.as_ref().is_some_and(|name| given.iter().any(|crd| crd.name == name.text));
            let own_file = document.crd.as_ref().zip(folder).map(|(name, folder)| folder.join(&name.text));
            let own_file = own_file.filter(|_| !overridden);
            self.named_files.extend(own_file.clone());
            let own = manifest::load_crds(own_file.filter(|path| path.exists()).as_slice())?;
            let crd = choose(document, given, &own).map_err(located)?;
            if self.webhooks.iter().any(|webhook| webhook.crd().name == crd.name) {
                let mistake = document.at.mistake(format!("there are already rules for {}", crd.name));
                return Err(located(mistake.help("keep all of one CRD's rules in one document")));
            }
            self.webhooks.push(build::webhook(document, crd, &shared).map_err(located)?);
        }
        Ok(documents)
    }
}

fn folder(file: &File) -> &Path {
    file.path().and_then(Path::parent).unwrap_or(Path::new(""))
}

/// A CRD from the command line wins over the one in the document's own file.
fn choose<'a>(document: &Document, given: &'a [Crd], own: &'a [Crd]) -> Result<&'a Crd> {
    let all = || given.iter().chain(own);
    let names = || all().map(|crd| crd.name.as_str());
    let candidates = if own.is_empty() { given } else { own };
    let wanted = match (&document.name, candidates) {
        (Some(name), _) => Some(name.text.as_str()),
        (None, [only]) => Some(only.name.as_str()),
        (None, _) => None,
    };
    all().find(|crd| Some(crd.name.as_str()) == wanted).ok_or_else(|| match (&document.name, &document.crd) {
        (_, Some(file)) if own.is_empty() && (document.name.is_some() || given.is_empty()) => {
            (file.at.mistake(format!("there is no file {} beside these rules", file.text)))
                .help("put the CRD there, or give it with --crd")
        }
        (Some(name), _) if !candidates.is_empty() => {
            name.at.mistake(format!("there is no CRD named {}", name.text)).suggest(&name.text, names())
        }
        (None, _) if !candidates.is_empty() => (document.at.mistake("these rules do not say which CRD they are for"))
            .help(format!("add `name:` with one of: {}", names().collect::<Vec<_>>().join(", "))),
        _ => document.at.mistake("these rules have no CRD").help("name its file with `crd:`, or give it with --crd"),
    })
}
