//! Whether the API server accepts a CRD itself.
//!
//! As there, each stage counts on the one before: the manifest is decoded, its schemas must be structural, their defaults
//! must hold, and only then are their CEL rules compiled and priced.

#[cfg(feature = "cel")]
mod blame;
mod conversion;
mod decode;
mod defaults;
#[cfg(feature = "cel")]
mod rules;
mod spec;
mod structural;
mod update;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{FieldPath, Kubernetes, Schema};

/// The API server's limits on the estimated cost of one rule, and of all the rules of one version.
pub const RULE_BUDGET: u64 = 10_000_000;
pub const SCHEMA_BUDGET: u64 = 100_000_000;

/// What the API server would say to a CRD.
#[derive(Default)]
pub struct Assessment {
    pub problems: Vec<Problem>,
    /// Each rule and message expression that compiles, the dearest first.
    pub costs: Vec<RuleCost>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub kind: Kind,
    /// In the CRD's manifest.
    pub path: FieldPath,
    pub message: String,
    pub advice: Option<String>,
}

/// The sorts of problem that callers, or the rules for updates, tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Invalid,
    /// It is refused only by strict field validation, which kubectl asks for.
    UnknownField,
    /// The API server drops it and says nothing.
    Ignored,
    /// A rule or a message expression does not compile.
    Expression,
    Cost,
    NotStructural,
    SetItems,
    ListKeys,
    UnknownInDefault,
    Approval,
    PreserveUnknownFields,
    ReviewVersions,
    CaBundle,
}

pub struct RuleCost {
    /// In the CRD's manifest.
    pub path: FieldPath,
    pub version: String,
    /// The field of the objects that it is about.
    pub field: FieldPath,
    pub source: String,
    pub cost: u64,
}

/// Assesses CRDs. It remembers the expressions that it has parsed, which CRDs and their versions repeat.
#[derive(Default)]
pub struct Assessor {
    #[cfg(feature = "cel")]
    parsed: std::collections::HashMap<String, Result<crate::cel::Expression, crate::cel::Error>>,
}

/// One write of a CRD, under way.
struct Review<'a> {
    kubernetes: Kubernetes,
    /// The decoded CRD that it replaces, or null.
    old: &'a Value,
    /// What the old one has wrong too, and an update is forgiven.
    forgiven: BTreeSet<Kind>,
    /// The empty lists and maps at the root of a schema, which decoding leaves out and Go tells from absent ones.
    empty_at_root: Vec<FieldPath>,
    found: Assessment,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.path, self.message)?;
        self.advice.iter().try_for_each(|advice| write!(f, " ({advice})"))
    }
}

impl Assessment {
    /// The problems for which a write is refused even without strict field validation.
    pub fn refusals(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| !matches!(problem.kind, Kind::UnknownField | Kind::Ignored))
    }
}

impl Assessor {
    /// For a creation, or for an update of `old`.
    pub fn assess(&mut self, manifest: &Value, old: Option<&Value>, kubernetes: Kubernetes) -> Assessment {
        let review = |old| Review {
            kubernetes,
            old,
            forgiven: BTreeSet::new(),
            empty_at_root: Vec::new(),
            found: Assessment::default(),
        };
        let old = old.map(|old| review(&Value::Null).decode(old)).unwrap_or_default();
        let mut own = review(&old);
        let crd = own.decode(manifest);
        if own.found.refusals().next().is_some() {
            return own.found;
        }
        if old.is_null() {
            own.forgiven.insert(Kind::CaBundle);
        } else {
            let mut earlier = review(&Value::Null);
            earlier.check(&old, None);
            own.check_update(&crd, &earlier.found.problems);
        }
        own.check(&crd, Some(self));
        own.found.costs.sort_by_key(|rule| std::cmp::Reverse(rule.cost));
        own.found
    }
}

impl Review<'_> {
    /// Without an assessor, the rules are left out.
    #[cfg_attr(not(feature = "cel"), allow(unused_variables, unused_mut))]
    fn check(&mut self, crd: &Value, mut assessor: Option<&mut Assessor>) {
        self.check_spec(crd);
        self.check_conversion(&crd["spec"]);
        let versions = items(&crd["spec"]["versions"]);
        let mut parsed: Vec<(&Value, Option<Schema>)> = Vec::new();
        for (index, version) in versions.iter().enumerate() {
            let (source, at) = (&version["schema"]["openAPIV3Schema"], FieldPath::from("spec.versions").index(index));
            let root = at.field("schema").field("openAPIV3Schema");
            if !version["subresources"]["status"].is_null() {
                self.check_root_with_status(source, &root);
            }
            // A schema that several versions share is reported once.
            let known = parsed.iter().position(|(earlier, _)| *earlier == source).unwrap_or_else(|| {
                let schema = self.check_schema(source, &root);
                #[cfg(feature = "cel")]
                if let (Some(schema), Some(assessor)) = (&schema, assessor.as_deref_mut()) {
                    self.check_rules(assessor, schema, version, &root);
                }
                parsed.push((source, schema));
                parsed.len() - 1
            });
            if let Some(schema) = &parsed[known].1 {
                self.check_selectable_fields(&version["selectableFields"], schema, &at.field("selectableFields"));
            }
        }
    }

    /// Gives the schema if it is sound enough for its rules to be compiled.
    fn check_schema(&mut self, source: &Value, at: &FieldPath) -> Option<Schema> {
        let before = self.found.problems.len();
        self.check_structure(Some(source).filter(|source| !source.is_null())?, at);
        if self.found.problems.len() > before {
            return None;
        }
        let schema = Schema::parse(source, at).map_err(|(path, problem)| self.refuse(path, problem)).ok()?;
        self.check_defaults(&schema, at);
        Some(schema)
    }

    fn report(&mut self, kind: Kind, path: FieldPath, message: impl Into<String>, advice: Option<String>) {
        let problem = || Problem { kind, path, message: message.into(), advice };
        self.found.problems.extend((!self.forgiven.contains(&kind)).then(problem));
    }

    fn refuse(&mut self, path: FieldPath, message: impl Into<String>) {
        self.report(Kind::Invalid, path, message, None);
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Each schema directly beneath this one, with its path in the manifest and its step in an object.
fn children<'s>(schema: &'s Schema, at: &FieldPath) -> Vec<(&'s Schema, FieldPath, crate::Segment<'static>)> {
    use crate::Segment::{Each, Field};
    let named = schema
        .properties
        .iter()
        .map(|(name, child)| (child, at.field("properties").field(name), Field(name.clone().into())));
    let items = schema.items.iter().map(|child| (&**child, at.field("items"), Each));
    named
        .chain(items)
        .chain(schema.additional.iter().map(|child| (&**child, at.field("additionalProperties"), Each)))
        .collect()
}
