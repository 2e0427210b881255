//! Lossless conversion, defaulting and validation webhooks for any Kubernetes CRD.
//!
//! Build a [`Webhook`] from a CRD and plain functions. Then run it as a whole program with `cli::Program`, inside your
//! operator with `cluster::Serve`, in your own server with `server::Handler`, or call it directly.
//! A mapping may drop whatever does not fit: the field is saved in an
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
//! `cluster`, `kube`, `rules`, `cel`, `manifest` and `traces`.
#![warn(missing_docs)]

#[cfg(feature = "cli")]
pub mod cli;

pub use crdhook_core::{
    BuildError, Builder, Context, Crd, Fault, FaultKind, FieldPath, Hook, NotAReview, Report, Role, Subresource,
    UserInfo, Webhook,
};
pub use crdhook_model::{apiserver, replay, scenario, verify};
#[cfg(feature = "cluster")]
pub use crdhook_runtime::cluster;
#[cfg(feature = "server")]
pub use crdhook_runtime::server;

/// The AdmissionReview protocol.
pub mod admission {
    pub use crdhook_core::review::admission::{ObjectReader, Reviewed, Verdict, review, review_with};
}

/// CEL as the API server evaluates it, with Kubernetes' libraries and a bound on cost.
#[cfg(feature = "cel")]
pub mod cel {
    pub use crdhook_schema::cel::{Error, Expression};
    pub use crdhook_schema::{RuleOutcome, Unchecked};
}

/// Conversion between a CRD's versions, made lossless, and the ConversionReview protocol.
pub mod conversion {
    pub use crdhook_core::conversion::{ConversionError, Mapping, OnLoss, Safeguards, SavedField, UnusedRule};
    pub use crdhook_core::review::conversion::{Conversion, Reviewed, review};
}

/// Users' YAML and JSON files, read as kubectl reads them and with the place of every field.
#[cfg(feature = "manifest")]
pub mod manifest {
    pub use crdhook_manifest::{Diagnostic, Document, File, Notes, Rewritten, load, load_crds, to_yaml};
}

/// Conversion, defaults and validations from a rules file.
#[cfg(feature = "rules")]
pub mod rules {
    pub use crdhook_rules::{SCHEMA, draft, load, parse};
}

/// A CRD and its versions' schemas, and paths into their objects.
pub mod schema {
    pub use crdhook_schema::{
        Crd, CrdError, ListType, Path, Quantity, QuantityError, Schema, Segment, Type, Version, names,
    };
}
