//! Converting the objects in users' files to another version, together with the kustomize patches that reach them.

mod defaults;
mod kustomize;
mod objects;
pub mod output;
mod placeholders;
mod references;
pub mod replace;

use std::collections::HashMap;

use serde_json::Value;

pub use self::objects::Conversion;
use crate::repository::{self, Input, Purpose};
use crate::{Diagnostic, Document, Exclusions, File, Notes, Rewritten};

/// None of the CRDs has the version that was asked for.
#[derive(Debug, thiserror::Error)]
#[error("there is no version {version:?}: {}", known.join("; "))]
pub struct UnknownVersion {
    version: String,
    known: Vec<String>,
}

/// What a [`Conversion`] gives. Unless all its diagnostics are warnings, its files must not be used.
pub struct Outcome {
    /// Every file that could hold an object, changed or not.
    pub files: Vec<Converted>,
    /// How many objects were converted.
    pub objects: usize,
    /// The errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// Lines that say which fields went into annotations, and which defaults were written out.
    pub remarks: Vec<String>,
}

/// A file as it is and as it will be.
pub struct Converted {
    file: File,
    new: Rewritten,
}

/// The new value of each document that changes, by its address.
type Edits = HashMap<*const Document, Value>;

impl<'a> Conversion<'a> {
    /// With `patches_outside`, it also looks around the inputs for patches that would stop matching.
    pub fn run(mut self, inputs: &'a [Input], notes: Notes, patches_outside: Option<&Exclusions>) -> Outcome {
        let (mut edits, mut changes) = (Edits::new(), Vec::new());
        for input in inputs {
            match (&input.file, input.purpose) {
                (Ok(file), Purpose::Manifest) => {
                    for object in file.objects() {
                        let Some((change, new)) = self.convert(object, &input.real_path) else { continue };
                        edits.insert(object, new);
                        changes.push(change);
                    }
                }
                (Err(error), Purpose::Manifest | Purpose::Kustomization | Purpose::Patch) => {
                    self.diagnostics.push(error.clone());
                }
                _ => {}
            }
        }
        let around = |exclusions| repository::patchers_around(changes.iter().map(|change| change.file), exclusions);
        let outside = patches_outside.map(around).unwrap_or_default();
        self.diagnostics.extend(kustomize::follow(&changes, inputs, &outside, &mut edits));
        for input in inputs.iter().filter(|input| input.purpose != Purpose::Manifest) {
            self.warn_of_leftovers(input, &edits);
        }
        for file in inputs.iter().filter(|input| input.purpose == Purpose::Manifest).flat_map(|input| &input.file) {
            file.objects().for_each(|object| self.warn_of_references(object, &edits));
        }
        let files = rewrite(inputs, edits, notes, &mut self.diagnostics);
        Outcome { files, objects: changes.len(), remarks: self.remarks(), diagnostics: self.diagnostics }
    }
}

impl Outcome {
    /// The files whose text changes.
    pub fn changed_files(&self) -> Vec<&Converted> {
        self.files.iter().filter(|one| one.file.text() != one.new.text).collect()
    }
}

fn rewrite(inputs: &[Input], mut edits: Edits, notes: Notes, diagnostics: &mut Vec<Diagnostic>) -> Vec<Converted> {
    let mut files = Vec::new();
    for input in inputs.iter().filter(|input| !matches!(input.purpose, Purpose::Other | Purpose::HelmTemplate)) {
        let Ok(file) = &input.file else { continue };
        // Notes restore an object's text, and would only clutter a kustomization.
        let notes = if input.purpose == Purpose::Manifest { notes } else { Notes::Omit };
        match file.rewrite(notes, |object| edits.remove(&std::ptr::from_ref(object))) {
            Ok(mut new) => {
                diagnostics.append(&mut new.warnings);
                files.push(Converted { file: file.clone(), new });
            }
            Err(error) => diagnostics.push(error),
        }
    }
    files
}
