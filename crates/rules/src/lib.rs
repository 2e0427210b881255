//! Conversion, defaults and validations from a rules file, with no code.
//!
//! Rules are checked against the CRD's schemas and compiled into the same [`Webhook`] that typed Rust builds.
//!
//! ```
//! # mod crdhook { pub use {crdhook_core::*, crdhook_rules as rules}; }
//! use serde_json::json;
//! # let version = |name: &str, field: &str| json!({"name": name, "served": true, "storage": name == "v2",
//! #     "schema": {"openAPIV3Schema": {"type": "object", "properties": {
//! #         "spec": {"type": "object", "properties": {field: {"type": "string"}}}}}}});
//! # let crd = crdhook::Crd::new(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
//! #     "spec": {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Note", "plural": "notes"},
//! #         "versions": [version("v1", "message"), version("v2", "text")]}}))?;
//!
//! let rules = "
//! conversions:
//!   - from: v1
//!     to: v2
//!     rules:
//!       - move: {from: spec.message, to: spec.text}
//! ";
//! let webhooks = crdhook::rules::parse("rules.yaml", rules, &[crd])?;
//!
//! let note = json!({"apiVersion": "example.com/v1", "kind": "Note", "spec": {"message": "hi"}});
//! assert_eq!(webhooks[0].convert(note, "v2")?["spec"], json!({"text": "hi"}));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![warn(missing_docs)]

mod admission;
mod build;
mod compile;
mod draft;
mod load;
mod mistake;
mod path;
mod plan;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use crdhook_core::Webhook;
use crdhook_manifest::{Diagnostic, File};
use crdhook_schema::Crd;

pub use self::draft::draft;
pub use self::load::Loader;

/// The JSON Schema of a rules file, for editors.
pub const SCHEMA: &str = include_str!("schema.json");

/// Reads rules files and CRDs, each a file or a folder, and gives a webhook for every CRD.
///
/// A CRD in `crds` overrides the file that rules name for it. One with no rules has its versions copied as they are.
pub fn load(rules: &[PathBuf], crds: &[PathBuf]) -> Result<Vec<Webhook>, Diagnostic> {
    Loader::default().load(rules, crds)
}

/// Compiles the text of a rules file, and gives a webhook for each of its documents. `name` is for messages.
///
/// No file is read: every CRD that the rules are for must be among `crds`.
pub fn parse(name: &str, text: impl AsRef<[u8]>, crds: &[Crd]) -> Result<Vec<Webhook>, Diagnostic> {
    Loader::default().parse(&File::parse(name, text)?, crds)
}
