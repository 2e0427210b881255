//! Lossless conversion, defaulting and validation webhooks for any Kubernetes CRD.
//!
//! Build a [`Webhook`] from a CRD and plain functions. Then run it as a whole program with `cli::Program`, mount it
//! with `server::Handler`, or call it directly. A mapping may drop whatever does not fit: the field is saved in an
//! annotation, and comes back.
//!
//! ```
//! use crdhook::{Context, Crd, Fault, Report, Webhook};
//! use serde::{Deserialize, Serialize};
//! use serde_json::json;
//!
//! #[derive(Serialize, Deserialize)]
//! struct Lamp<Spec> { spec: Spec }
//! #[derive(Serialize, Deserialize)]
//! struct V1 { on: bool }
//! #[derive(Serialize, Deserialize)]
//! struct V2 { brightness: u8 }
//!
//! # let version = |name: &str, field: &str, kind: &str| json!({
//! #     "name": name, "served": true, "storage": name == "v2", "schema": {"openAPIV3Schema": {"type": "object",
//! #     "properties": {"spec": {"type": "object", "required": [field], "properties": {field: {"type": kind}}}}}},
//! # });
//! # let crd = json!({
//! #     "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
//! #     "spec": {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Lamp", "plural": "lamps"},
//! #              "versions": [version("v1", "on", "boolean"), version("v2", "brightness", "integer")]},
//! # });
//! let webhook = Webhook::builder(Crd::new(crd)?)
//!     .convert(
//!         "v1",
//!         "v2",
//!         |old: Lamp<V1>| Lamp { spec: V2 { brightness: if old.spec.on { 100 } else { 0 } } },
//!         |new: Lamp<V2>| Lamp { spec: V1 { on: new.spec.brightness > 0 } },
//!     )
//!     .validate("v2", |lamp: &Lamp<V2>, _: &Context<Lamp<V2>>, report: &mut Report| {
//!         if lamp.spec.brightness > 100 {
//!             report.deny(Fault::invalid("spec.brightness", "is a percentage"));
//!         }
//!     })
//!     .build()?;
//!
//! let dimmed = json!({"apiVersion": "example.com/v2", "kind": "Lamp", "metadata": {}, "spec": {"brightness": 40}});
//! let mut old = webhook.convert(dimmed.clone(), "v1")?;
//! assert_eq!(old["spec"], json!({"on": true}));
//! assert_eq!(webhook.convert(old.clone(), "v2")?, dimmed);
//!
//! // An edit wins over what was saved.
//! old["spec"]["on"] = json!(false);
//! assert_eq!(webhook.convert(old, "v2")?["spec"], json!({"brightness": 0}));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The default feature builds the `crdhook` program. A library user turns it off and picks from `cli`, `server`,
//! `cluster`, `rules`, `cel`, `manifest` and `traces`.
#![warn(missing_docs)]
// Some of the server and the cluster code has no caller but the subcommands.
#![cfg_attr(all(feature = "server", not(feature = "cli")), allow(dead_code, unused_imports))]

pub mod admission;
#[cfg(feature = "cel")]
pub mod cel;
#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cluster")]
pub mod cluster;
pub mod conversion;
mod decode;
mod json;
#[cfg(feature = "manifest")]
pub mod manifest;
#[cfg(feature = "rules")]
pub mod rules;
pub mod schema;
#[cfg(feature = "server")]
pub mod server;
pub mod verify;
mod webhook;
mod wire;

pub use admission::{Context, Report, UserInfo};
pub use schema::{Crd, Fault, FaultKind, FieldPath};
pub use webhook::{BuildError, Builder, Hook, Role, Webhook};
pub use wire::NotAReview;
