//! The field manager: who owns what after an update or an apply, and what an apply prunes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use crdhook_schema::compare::Comparison;
use crdhook_schema::path::{display, root};
use crdhook_schema::{Crd, FieldPath, FieldSet, Path, Schema, Segment, Typed, Version};
use serde_json::{Value, json};

use crate::scenario::{BAD_MANIFEST, Rejection};

/// A version's schema with the metadata that managers can own, which a CRD leaves out.
pub(crate) fn managed_schema(version: &Version) -> Schema {
    let (any, map) = (json!({}), json!({"type": "object", "additionalProperties": {"type": "string"}}));
    let finalizers = json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"});
    let fields = json!({"labels": map, "annotations": map, "finalizers": finalizers, "name": any, "namespace": any});
    let metadata = Schema::parse(&json!({"type": "object", "properties": fields}), &FieldPath::root());
    let mut schema = version.schema.clone();
    schema.properties.insert("metadata".into(), metadata.expect("the schema above is well formed"));
    schema
}

/// One entry of `managedFields`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Manager {
    pub name: String,
    pub applies: bool,
    pub subresource: String,
    pub api_version: String,
    pub owns: FieldSet,
}

impl Manager {
    pub fn all_of(object: &Value) -> Vec<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let manager = |entry: &Value| Self {
            name: text(&entry["manager"]),
            applies: entry["operation"] == "Apply",
            subresource: text(&entry["subresource"]),
            api_version: text(&entry["apiVersion"]),
            owns: FieldSet::from_fields_v1(&entry["fieldsV1"]),
        };
        object["metadata"]["managedFields"].as_array().into_iter().flatten().map(manager).collect()
    }

    /// An applier is the same in whichever version it applies.
    pub fn is(&self, other: &Self) -> bool {
        (&self.name, self.applies, &self.subresource) == (&other.name, other.applies, &other.subresource)
            && (self.applies || self.api_version == other.api_version)
    }

    pub fn owns_replicas(&self, crd: &Crd) -> bool {
        replicas_path(crd.version(&self.api_version)).is_some_and(|path| self.owns.contains(&path))
    }

    fn entry(&self) -> Value {
        let operation = if self.applies { "Apply" } else { "Update" };
        let mut entry = json!({"manager": self.name, "operation": operation, "apiVersion": self.api_version});
        (entry["fieldsType"], entry["fieldsV1"]) = ("FieldsV1".into(), self.owns.to_fields_v1());
        if !self.subresource.is_empty() {
            entry["subresource"] = self.subresource.as_str().into();
        }
        entry
    }
}

pub(crate) struct FieldManager<'a> {
    /// By apiVersion.
    pub schemas: &'a BTreeMap<String, Schema>,
    pub convert: &'a dyn Fn(&Value, &str) -> Result<Value, Rejection>,
    /// The top-level field that this request cannot change.
    pub reset: Option<&'a str>,
    /// The API server visits the other managers' versions in the order of a Go map, which is random.
    pub visits_in_reverse: bool,
}

impl FieldManager<'_> {
    /// `object` with the `managedFields` that follow from `writer` putting it in the place of `live`.
    pub fn update(&self, live: &Value, mut object: Value, mut writer: Manager) -> Result<Value, Rejection> {
        let mut managers = Manager::all_of(live);
        for manager in &mut managers {
            self.schemas.get(&manager.api_version).inspect(|schema| manager.owns = manager.owns.reconciled(schema));
        }
        object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
        writer.owns = self.take_over(live, &object, &writer, &mut managers, true)?;
        match managers.iter_mut().find(|manager| manager.is(&writer)) {
            Some(earlier) => earlier.owns.append(&mut writer.owns),
            None => managers.push(writer),
        }
        Ok(with_managers(object, managers))
    }

    pub fn apply(&self, live: &Value, applied: &Value, mut applier: Manager, force: bool) -> Result<Value, Rejection> {
        let schema = &self.schemas[&applier.api_version];
        let mut named = HashSet::new();
        let mut unnameable = None;
        Typed::new(schema, applied).walk_ownable(&mut Path::root(), &mut |path, _, _| {
            if path.last() == Some(&Segment::item(Default::default())) || !named.insert(path.clone()) {
                unnameable.get_or_insert_with(|| display(path));
            }
        });
        if let Some(path) = unnameable {
            return Err(Rejection::new(500, format!("{BAD_MANIFEST}: {path} has no keys, or those of another item")));
        }
        let mut others = Manager::all_of(live);
        let last = others.iter().position(|manager| manager.is(&applier)).map(|place| others.remove(place));
        applier.owns = Typed::new(schema, applied).to_field_set();
        applier.owns.retain(|path| Some(root(path)) != self.reset);

        let mut object = Typed::new(schema, live).merge(applied);
        if let Some(last) = last {
            let pruned = self.prune(&object, &last, others.iter().chain([&applier]))?;
            object = (self.convert)(&pruned, &applier.api_version)?;
        }
        self.take_over(live, &object, &applier, &mut others, force)?;
        others.push(applier);
        Ok(with_managers(object, others))
    }

    /// Removes from `merged` what `last` owned and no manager owns now. The result is in the version of `last`.
    pub fn prune<'m>(
        &self,
        merged: &Value,
        last: &Manager,
        managers: impl Iterator<Item = &'m Manager>,
    ) -> Result<Value, Rejection> {
        let mut owned: BTreeMap<(bool, &str), FieldSet> = BTreeMap::new();
        for Manager { api_version, owns, .. } in managers {
            owned.entry((*api_version != last.api_version, api_version)).or_default().extend(owns.iter().cloned());
        }
        let mut owned = Vec::from_iter(owned);
        if self.visits_in_reverse {
            owned.sort_by_key(|&((is_other, api_version), _)| (is_other, Reverse(api_version)));
        }
        let all_paths =
            |schema: &Schema, object: &Value| Typed::new(schema, object).to_field_set().with_named_parents(schema);
        let schema = &self.schemas[&last.api_version];
        let (original, had) = ((self.convert)(merged, &last.api_version)?, last.owns.with_named_parents(schema));

        let (mut merged, mut pruned) = (original.clone(), Typed::new(schema, &original).remove(&had));
        for ((_, api_version), owned) in owned {
            let schema = &self.schemas[api_version];
            merged = (self.convert)(&merged, api_version)?;
            let kept = &all_paths(schema, &(self.convert)(&pruned, api_version)?) | &owned.with_named_parents(schema);
            pruned = Typed::new(schema, &merged).remove(&(&all_paths(schema, &merged) - &kept));
        }
        let kept = all_paths(schema, &(self.convert)(&pruned, &last.api_version)?);
        Ok(Typed::new(schema, &original).remove(&(&(&all_paths(schema, &original) - &kept) & &had)))
    }

    /// Takes from the managers what the write changes or removes, and returns what it adds or changes.
    fn take_over(
        &self,
        live: &Value,
        object: &Value,
        writer: &Manager,
        managers: &mut [Manager],
        force: bool,
    ) -> Result<FieldSet, Rejection> {
        let mut by_version: HashMap<String, Comparison> = HashMap::new();
        for api_version in managers.iter().map(|manager| &manager.api_version).chain([&writer.api_version]) {
            if !by_version.contains_key(api_version) {
                let (old, new) = ((self.convert)(live, api_version)?, (self.convert)(object, api_version)?);
                let mut changes = Typed::new(&self.schemas[api_version], &old).compare(&new);
                if *api_version == writer.api_version {
                    for set in [&mut changes.written, &mut changes.removed] {
                        set.retain(|path| Some(root(path)) != self.reset);
                    }
                }
                by_version.insert(api_version.clone(), changes);
            }
        }
        for manager in managers {
            let Comparison { written, removed } = &by_version[&manager.api_version];
            if let Some(path) = manager.owns.intersection(written).next().filter(|_| !force) {
                return Err(Rejection::new(409, format!("conflict with {:?}: {}", manager.name, display(path))));
            }
            manager.owns.retain(|path| !written.contains(path) && !removed.contains(path));
        }
        Ok(by_version.remove(&writer.api_version).map(|changes| changes.written).unwrap_or_default())
    }
}

fn replicas_path(version: Option<&Version>) -> Option<FieldPath> {
    version?.replicas_path.clone()
}

/// A write to `/scale` changes who owns the replicas, and nothing else.
///
/// An updater is known by its version too, which a Scale does not keep. So one that still owns the replicas afterwards
/// has them in a new entry, in the version of that write.
pub(super) fn after_scale(crd: &Crd, version: &Version, [live, object]: [&Value; 2], writer: Manager) -> Value {
    // Unlike any other write, it keeps the entries that owned nothing before.
    let (idle, mut managers): (Vec<_>, Vec<_>) = Manager::all_of(live).into_iter().partition(|it| it.owns.is_empty());
    let mut moved = Vec::new();
    if version.replicas_path.as_ref().is_some_and(|path| path.find(live) != path.find(object)) {
        for manager in &mut managers {
            replicas_path(crd.version(&manager.api_version)).inspect(|path| _ = manager.owns.remove(path));
        }
        managers.push(Manager { owns: replicas_path(Some(version)).into_iter().collect(), ..writer });
    }
    for updater in managers.iter_mut().filter(|manager| !manager.applies) {
        if replicas_path(crd.version(&updater.api_version)).is_some_and(|path| updater.owns.remove(&path)) {
            let owns = replicas_path(Some(version)).into_iter().collect();
            moved.push(Manager { api_version: version.api_version.clone(), owns, ..updater.clone() });
        }
    }
    managers.append(&mut moved);
    let mut object = with_managers(object.clone(), managers);
    if let Some(entries) = object["metadata"].get_mut("managedFields").and_then(Value::as_array_mut) {
        entries.extend(idle.iter().map(Manager::entry));
    }
    object
}

fn with_managers(mut object: Value, mut managers: Vec<Manager>) -> Value {
    let is_ownable = |path: &FieldPath| match root(path) {
        "metadata" => matches!(root(&path[1..]), "labels" | "annotations" | "finalizers"),
        field => !matches!(field, "apiVersion" | "kind"),
    };
    managers.iter_mut().for_each(|manager| manager.owns.retain(is_ownable));
    managers.retain(|manager| !manager.owns.is_empty());
    managers.sort();
    object["metadata"]["managedFields"] = managers.iter().map(Manager::entry).collect();
    if let Some(metadata) = object["metadata"].as_object_mut().filter(|_| managers.is_empty()) {
        metadata.remove("managedFields");
    }
    object
}
