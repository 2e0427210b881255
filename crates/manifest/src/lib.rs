//! Users' YAML and JSON files, read as kubectl reads them and with the place of every field.
//!
//! ```
//! # mod crdhook { pub use crdhook_manifest as manifest; }
//! use crdhook::manifest::File;
//!
//! let file = File::parse("hello.yaml", "kind: Hello\nspec:\n  replicas: 0x10\n")?;
//! let hello = file.objects().next().unwrap();
//! assert_eq!(hello.value()["spec"]["replicas"], 16);
//! assert_eq!(hello.diagnostic(&"spec.replicas".into(), "too many").line(), Some(3));
//! # Ok::<(), crdhook::manifest::Diagnostic>(())
//! ```
#![warn(missing_docs)]

mod causes;
#[cfg(feature = "convert")]
pub mod convert;
mod crds;
mod diagnostic;
mod dialect;
mod emit;
mod file;
mod json;
mod load;
mod node;
mod reading;
pub mod repository;
mod rewrite;
mod scalar;
mod source;
#[cfg(test)]
mod tests;
mod yaml;

pub use crds::{load_crds, load_needed_crds};
pub use diagnostic::{Diagnostic, printable};
pub use emit::to_yaml;
pub use file::{Document, File};
pub use load::{Exclusions, load, real_paths};
pub use rewrite::{Notes, Rewritten};
