//! What an update of a CRD may not change, and what it is forgiven.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Kind, Problem, Review, fields, items, text};
use crate::FieldPath;

impl Review<'_> {
    /// `earlier` are the problems of the old CRD. One that got in under laxer rules need not be mended in an update.
    pub(super) fn check_update(&mut self, crd: &Value, earlier: &[Problem]) {
        let old = self.old;
        let is_forgiven = |kind: &Kind| match kind {
            Kind::SetItems | Kind::ListKeys | Kind::UnknownInDefault | Kind::PreserveUnknownFields => true,
            Kind::ReviewVersions | Kind::CaBundle | Kind::Approval => true,
            Kind::NotStructural => crd["spec"]["preserveUnknownFields"] == true,
            _ => false,
        };
        self.forgiven.extend(earlier.iter().map(|problem| problem.kind).filter(is_forgiven));
        for path in ["spec.group", "spec.scope", "spec.names.plural", "spec.names.kind"].map(FieldPath::from) {
            if path.find(crd) != path.find(old) {
                self.refuse(path.clone(), format!("cannot change from {}", text(path.find(old).unwrap_or_default())));
            }
        }
        let storage = items(&old["spec"]["versions"]).iter().filter(|version| version["storage"] == true);
        let stored = items(&old["status"]["storedVersions"]).iter().chain(storage.map(|it| &it["name"]));
        for name in BTreeSet::from_iter(stored.map(text)).into_iter().filter(|name| version(crd, name).is_none()) {
            let advice = Some("keep it until another version is stored and `crdhook migrate` has run".into());
            let message = format!("lacks {name}, in which objects may be stored");
            self.report(Kind::Invalid, "spec.versions".into(), message, advice);
        }
    }
}

pub(super) fn version<'c>(crd: &'c Value, name: &str) -> Option<&'c Value> {
    items(&crd["spec"]["versions"]).iter().find(|version| version["name"] == name)
}

/// The source of each rule and message expression in a CRD, after the name of its key.
#[cfg_attr(not(feature = "cel"), allow(dead_code))]
pub(super) fn expressions<'c>(part: &'c Value, found: &mut HashSet<[&'c str; 2]>) {
    for rule in items(&part["x-kubernetes-validations"]) {
        found.extend(["rule", "messageExpression"].map(|key| [key, text(&rule[key])]));
    }
    fields(part).map(|(_, field)| field).chain(items(part)).for_each(|inner| expressions(inner, found));
}
