//! Picking CRDs out of files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crdhook_schema::{Crd, FieldPath};
use regex::{Regex, escape};

use super::load::{Exclusions, find};
use super::source::Source;
use super::{Diagnostic, File, load};

const KIND: &str = "CustomResourceDefinition";

/// CRDs, each with the name of its file.
#[derive(Default)]
struct Collected(Vec<(Crd, String)>);

/// Reads the CRDs in files and folders, passing over other documents. Every path must give at least one.
pub fn load_crds(paths: &[PathBuf]) -> Result<Vec<Crd>, Diagnostic> {
    let mut crds = Collected::default();
    for path in paths {
        let mut found = false;
        for file in load(std::slice::from_ref(path)) {
            found |= crds.add(&file?)?;
        }
        if !found {
            return Err(Diagnostic::new(path.display().to_string(), format!("holds no {KIND}")));
        }
    }
    Ok(crds.into_crds())
}

/// As [`load_crds`], but parses only the documents that may define one of the `needed` groups and kinds.
///
/// Searching the text takes a small part of the time that parsing it would. Where a kind has no CRD, those of its group
/// and its namesakes in others are returned too, so that the caller can say what was probably meant.
pub fn load_needed_crds(paths: &[PathBuf], needed: &BTreeSet<(&str, &str)>) -> Result<Vec<Crd>, Diagnostic> {
    let mut sources = Vec::new();
    for path in paths {
        let before = sources.len();
        for found in find(std::slice::from_ref(path), &Exclusions::default()) {
            sources.push(Source::read(&found?.path)?);
        }
        if !sources[before..].iter().any(|source| source.text.contains(KIND)) {
            return Err(Diagnostic::new(path.display().to_string(), format!("holds no {KIND}")));
        }
    }
    let mut crds = Collected::default();
    let as_kind = |(_, kind): &(&str, &str)| format!(r#"kind["']?: *["']?{}(?-u:\b)"#, escape(kind));
    crds.add_matching(&sources, needed.iter().map(as_kind).collect())?;
    let missing =
        needed.iter().filter(|(group, kind)| !crds.0.iter().any(|(crd, _)| crd.group == *group && crd.kind == *kind));
    let anywhere = missing.flat_map(|(group, kind)| [escape(group), escape(kind)]).collect();
    crds.add_matching(&sources, anywhere)?;
    Ok(crds.into_crds())
}

impl Collected {
    /// Returns whether the file has any CRD.
    fn add(&mut self, file: &File) -> Result<bool, Diagnostic> {
        let mut found = false;
        for document in file.objects().filter(|object| object.value()["kind"] == KIND) {
            found = true;
            let crd =
                Crd::new(document.value()).map_err(|error| document.diagnostic(&error.path, error.to_string()))?;
            match self.0.iter().find(|(earlier, _)| earlier.name == crd.name) {
                None => self.0.push((crd, file.name().to_owned())),
                Some((earlier, _)) if earlier.manifest["spec"] == crd.manifest["spec"] => {}
                Some((_, other)) => {
                    let message = format!("the CRD {} is defined differently in {other}", crd.name);
                    return Err(document.diagnostic(&FieldPath::from("metadata.name"), message));
                }
            }
        }
        Ok(found)
    }

    fn add_matching(&mut self, sources: &[Source], patterns: Vec<String>) -> Result<(), Diagnostic> {
        if patterns.is_empty() {
            return Ok(());
        }
        // Only an absurd number of kinds is too much for one expression, and then every document is parsed.
        let pattern = Regex::new(&patterns.join("|")).ok();
        let matches = |text: &str| pattern.as_ref().is_none_or(|pattern| pattern.is_match(text));
        for source in sources.iter().filter(|source| matches(&source.text)) {
            let mut text = String::new();
            for document in documents(&source.text) {
                if matches(document) {
                    text += document;
                } else {
                    // Its lines stay, empty, so that diagnostics name the right ones.
                    text += "---";
                    text += &"\n".repeat(document.bytes().filter(|&byte| byte == b'\n').count());
                }
            }
            self.add(&File::parse(&source.name, text)?)?;
        }
        Ok(())
    }

    fn into_crds(self) -> Vec<Crd> {
        self.0.into_iter().map(|(crd, _)| crd).collect()
    }
}

/// Cuts before each `---` that starts a line, which in YAML ends a document even inside quotes.
fn documents(text: &str) -> impl Iterator<Item = &str> {
    let is_marker = |&at: &usize| text[at + 3..].starts_with([' ', '\t', '\r', '\n']);
    let ends = text.match_indices("\n---").map(|(at, _)| at + 1).filter(is_marker).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}
