//! Users' YAML and JSON files, read as kubectl reads them and with the place of every field.
//!
//! ```
//! use crdhook::manifest::File;
//!
//! let file = File::parse("hello.yaml", "kind: Hello\nspec:\n  replicas: 0x10\n")?;
//! let hello = file.objects().next().unwrap();
//! assert_eq!(hello.value()["spec"]["replicas"], 16);
//! assert_eq!(hello.diagnostic(&"spec.replicas".into(), "too many").line(), Some(3));
//! # Ok::<(), crdhook::manifest::Diagnostic>(())
//! ```

mod causes;
mod diagnostic;
mod emit;
mod file;
mod json;
mod load;
mod node;
mod rewrite;
mod scalar;
mod source;
#[cfg(test)]
mod tests;
mod yaml;

pub use diagnostic::Diagnostic;
#[cfg(feature = "cli")]
pub(crate) use diagnostic::printable;
pub use emit::to_yaml;
pub use file::{Document, File};
pub use load::{load, load_crds};
pub use rewrite::{Notes, Rewritten};
