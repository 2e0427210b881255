//! The API server's own validation of a write: metadata, the schema, the scale's fields, list types, and CEL rules.

use serde_json::Value;

use super::{Write, metadata};
use crate::path::root;
use crate::ratchet::Ratchet;
use crate::{Fault, FaultKind, Feature, FieldPath, RuleOutcome, Unchecked, shown};

/// What validation found.
#[derive(Clone, Debug, Default)]
pub struct Validation {
    pub metadata_faults: Vec<Fault>,
    pub schema_faults: Vec<Fault>,
    pub rule_faults: Vec<Fault>,
    /// Faults that do not refuse the update, since the old object is no better.
    pub ratcheted: Vec<Fault>,
    /// The rules that could not be evaluated.
    pub unchecked: Vec<Unchecked>,
}

impl Validation {
    /// All that refuses the write.
    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.metadata_faults.iter().chain(self.content_faults())
    }

    /// The same, for an object whose metadata is not yet what a cluster will get.
    pub fn content_faults(&self) -> impl Iterator<Item = &Fault> {
        self.schema_faults.iter().chain(&self.rule_faults)
    }

    /// All but the faults of CEL rules.
    pub fn structural_faults(&self) -> impl Iterator<Item = &Fault> {
        self.metadata_faults.iter().chain(&self.schema_faults)
    }

    /// Whether the write is known to pass.
    pub fn is_valid(&self) -> bool {
        self.unchecked.is_empty() && self.faults().next().is_none()
    }
}

impl Write<'_> {
    /// What the API server says to a [prepared](Self::prepare) object.
    pub fn validate(self, object: &Value) -> Validation {
        let found = self.validate_structure(object);
        // Rules count on the schema's types and sizes, so the API server runs none where those are wrong.
        let is_mild = |it: &Fault| matches!(it.kind, FaultKind::Invalid | FaultKind::Duplicate | FaultKind::Forbidden);
        if found.faults().all(is_mild) { self.with_rules(object, found) } else { found }
    }

    /// As [`validate`](Self::validate), but the rules always run, so that one fault hides no other.
    pub fn validate_thoroughly(self, object: &Value) -> Validation {
        self.with_rules(object, self.validate_structure(object))
    }

    /// The schema's faults, for a webhook that does its own ratcheting. None comes of a pattern that we cannot read,
    /// or of the placeholder of an `unread` subtree.
    pub fn certain_faults(self, object: &Value, unread: &[&FieldPath]) -> Vec<Fault> {
        let mut found =
            Validation { schema_faults: self.version.certain_value_faults(object, unread), ..Validation::default() };
        self.add_duplicates(object, &mut found);
        found.schema_faults
    }

    /// What the CEL rules say. Without the feature `cel` there are none.
    #[cfg_attr(not(feature = "cel"), allow(unused_variables))]
    pub fn run_rules(self, object: &Value) -> RuleOutcome {
        #[cfg(feature = "cel")]
        return self.version.validate_rules_on(self.kubernetes, object, self.old);
        #[cfg(not(feature = "cel"))]
        return RuleOutcome::default();
    }

    fn validate_structure(self, object: &Value) -> Validation {
        let (version, mut found) = (self.version, Validation::default());
        let mut faults = version.value_faults_by_depth(object, &[]);
        if self.is_status {
            faults.retain(|(fault, _)| root(&fault.path) == "status");
        } else {
            found.metadata_faults = metadata::faults(&version.schema, object, self.old);
        }
        let mut ratchet = self.old.filter(|_| self.ratchets()).map(|old| Ratchet::new(&version.schema, object, old));
        for (fault, depth) in faults {
            let is_forgiven =
                ratchet.as_mut().is_some_and(|it| it.forgives(&fault.path[..depth.min(fault.path.len())]));
            if is_forgiven { &mut found.ratcheted } else { &mut found.schema_faults }.push(fault);
        }
        // A replica count that the schema has refused need not be refused twice.
        let mut scale = self.scale_faults(object);
        scale.retain(|again| found.faults().all(|fault| fault.path != again.path));
        found.schema_faults.append(&mut scale);
        self.add_duplicates(object, &mut found);
        found
    }

    /// One duplicate anywhere in the old object excuses all in the new.
    fn add_duplicates(self, object: &Value, found: &mut Validation) {
        let duplicates = self.version.list_faults(object);
        let excused = !duplicates.is_empty() && self.old.is_some_and(|old| !self.version.list_faults(old).is_empty());
        if excused { &mut found.ratcheted } else { &mut found.schema_faults }.extend(duplicates);
    }

    fn with_rules(self, object: &Value, mut found: Validation) -> Validation {
        let RuleOutcome { faults, ratcheted, unchecked } = self.run_rules(object);
        (found.rule_faults, found.unchecked) = (faults, unchecked);
        if self.ratchets() { &mut found.ratcheted } else { &mut found.rule_faults }.extend(ratcheted);
        found
    }

    fn ratchets(self) -> bool {
        !self.is_status || self.kubernetes.has(Feature::StatusRatcheting)
    }

    /// The fields behind the scale subresource must fit a `Scale`.
    fn scale_faults(self, object: &Value) -> Vec<Fault> {
        let check = |name: &str| {
            let path = FieldPath::from(self.version.scale[name].as_str()?);
            let value = path.find(object).filter(|_| !self.is_status || name != "specReplicasPath")?;
            let problem = match (name, value.as_i64()) {
                ("labelSelectorPath", _) if value.is_string() => return None,
                ("labelSelectorPath", _) => "should be a string",
                (_, None | Some(..0)) => "should be a non-negative integer",
                (_, Some(count)) if count > i32::MAX.into() => "should be less than or equal to 2147483647",
                _ => return None,
            };
            Some(Fault::invalid(path, format!("{}: {problem}", shown(value))))
        };
        ["specReplicasPath", "statusReplicasPath", "labelSelectorPath"].into_iter().filter_map(check).collect()
    }
}
