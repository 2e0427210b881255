//! A generated API, and the changes that its authors make to it.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::{Value, json};

use super::super::{DROPPED, REVISION};
use crate::support::Definition;

/// Stands for one field in every version that has it, whatever its name and type there.
pub type FieldId = u32;

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub is_text: bool,
}

#[derive(Clone, Debug)]
pub struct Version {
    pub name: String,
    pub served: bool,
    pub fields: BTreeMap<FieldId, Field>,
}

#[derive(Clone, Debug)]
pub struct Api {
    pub revision: u32,
    pub versions: Vec<Version>,
    pub stored: String,
    /// The fields whose loss this release asks for, with their paths.
    pub dropped: BTreeSet<(FieldId, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    AddField,
    RenameField,
    RetypeField,
    DropField,
    AddVersion,
    StoreVersion,
    UnserveVersion,
    RemoveVersion,
    RollBack,
    SyncOldCrd,
}

impl Field {
    fn new(id: FieldId, rng: &mut StdRng) -> Self {
        Self { name: format!("f{id}{}", ["", "b"].choose(rng).unwrap()), is_text: rng.random() }
    }

    pub fn holding(&self, number: u32) -> Value {
        if self.is_text { number.to_string().into() } else { number.into() }
    }
}

impl Api {
    pub fn first(rng: &mut StdRng) -> Self {
        let mut version = |name: &str, ids: [FieldId; 3]| {
            let fields = ids.into_iter().map(|id| (id, Field::new(id, rng))).collect();
            Version { name: name.into(), served: true, fields }
        };
        let versions = vec![version("v1", [0, 1, 2]), version("v2", [0, 1, 3])];
        Self { revision: 4, versions, stored: "v2".into(), dropped: BTreeSet::new() }
    }

    pub fn served(&self) -> impl Iterator<Item = &Version> {
        self.versions.iter().filter(|version| version.served)
    }

    /// The next release, if this API allows such a change. Its `revision` also numbers what it adds.
    pub fn changed(&self, change: Change, revision: u32, rng: &mut StdRng) -> Option<Self> {
        let mut next = Self { revision, dropped: BTreeSet::new(), ..self.clone() };
        let (count, at) = (self.versions.len(), rng.random_range(0..self.versions.len()));
        let (is_stored, asks) = (self.versions[at].name == self.stored, rng.random_bool(0.4));
        let id = *self.versions[at].fields.keys().choose(rng)?;
        match change {
            Change::AddField => {
                // A field that only the neighbour has may get a place, so saved data comes to show.
                let is_elsewhere =
                    |id: &&FieldId| self.versions.iter().filter(|it| it.fields.contains_key(id)).count() == 1;
                let neighbour = self.versions.get(at + 1).or(self.versions.get(at.wrapping_sub(1)));
                let hidden =
                    neighbour.filter(|_| asks).and_then(|it| it.fields.keys().filter(is_elsewhere).choose(rng));
                let (id, last) = hidden.map_or((revision, rng.random_range(at..count)), |id| (*id, at));
                next.versions[at..=last].iter_mut().for_each(|it| drop(it.fields.insert(id, Field::new(id, rng))));
            }
            Change::RenameField => next.versions[at].fields.get_mut(&id)?.name = format!("f{id}r{revision}"),
            Change::RetypeField => next.versions[at].fields.get_mut(&id)?.is_text ^= true,
            Change::DropField if self.versions[at].fields.len() > 1 => drop(next.versions[at].fields.remove(&id)),
            Change::AddVersion if count < 4 => {
                let kept = Vec::from_iter(self.versions[count - 1].fields.keys().filter(|_| rng.random_bool(0.8)));
                let fields = kept.into_iter().chain([&revision]).map(|&id| (id, Field::new(id, rng))).collect();
                next.versions.push(Version { name: format!("v{revision}"), served: true, fields });
            }
            Change::StoreVersion if !is_stored && self.versions[at].served => {
                next.stored = self.versions[at].name.clone()
            }
            Change::UnserveVersion if !is_stored && self.versions[at].served => next.versions[at].served = false,
            Change::RemoveVersion if !is_stored => drop(next.versions.remove(at)),
            _ => return None,
        }
        let leaving = self.versions[at].fields.iter().filter(|(each, _)| match change {
            Change::DropField | Change::RenameField => **each == id,
            _ => change == Change::RemoveVersion,
        });
        next.dropped.extend(leaving.filter(|_| asks).map(|(id, field)| (*id, format!("spec.{}", field.name))));
        Some(next)
    }

    pub fn definition(&self, group: &str) -> Definition {
        let spec = |version: &Version| {
            let fields = version.fields.values().map(|it| (&it.name, if it.is_text { "text" } else { "int" }));
            json!({"spec": Value::from_iter(fields)})
        };
        let versions = Value::from_iter(self.versions.iter().map(|version| (&version.name, spec(version))));
        let mut definition = Definition::new(group, versions, json!([])).storing(&self.stored);
        for entry in definition.crd["spec"]["versions"].as_array_mut().unwrap() {
            entry["served"] = self.served().any(|version| entry["name"] == *version.name).into();
        }
        let dropped = Vec::from_iter(self.dropped.iter().map(|(_, path)| path.as_str())).join(",");
        definition.crd["metadata"]["annotations"] = json!({REVISION: self.revision.to_string(), DROPPED: dropped});
        let conversion = |[older, newer]: &[Version; 2]| {
            let pairs = older.fields.iter().filter_map(|(id, from)| Some((from, newer.fields.get(id)?)));
            let rules = pairs.filter(|(from, to)| from != to).map(|(from, to)| {
                let mut rule = json!({"from": format!("spec.{}", from.name), "to": format!("spec.{}", to.name)});
                if from.is_text != to.is_text {
                    rule["cast"] = if to.is_text { "string" } else { "integer" }.into();
                }
                json!({"move": rule})
            });
            json!({"from": older.name, "to": newer.name, "rules": Value::from_iter(rules)})
        };
        definition.with("conversions", self.versions.array_windows().map(conversion).collect())
    }
}
