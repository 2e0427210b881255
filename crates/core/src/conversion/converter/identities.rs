//! Finding the lists whose items need a declared identity.

use std::collections::BTreeSet;

use crdhook_schema::{FieldPath, Schema, Segment};
use serde_json::{Map, Value};

use super::Converter;
use crate::conversion::rebase::origins::origins;
use crate::conversion::rebase::pairing::identifying_fields;

impl Converter {
    /// An `identities` line for each list of this object that has fields which `to` hides, and no identity for its items.
    pub fn missing_identities(&self, object: &Value, from: usize, to: usize) -> BTreeSet<String> {
        let Some(side) = self.sides.get(from) else { return BTreeSet::new() };
        let mut shown = self.convert(object.clone(), from, to);
        self.replace_saved(&mut shown, Map::new());
        let mut lists = BTreeSet::new();
        find_lists(&side.identities, [object, &self.convert(shown, to, from)], &FieldPath::root(), &mut lists);
        lists.iter().map(|list| identities_line(&side.version.name, list, &[])).collect()
    }
}

/// Whether neither keys nor Kubernetes' conventions tell the items of this list of objects apart.
pub fn lacks_identity(list: &Schema) -> bool {
    let item = list.items.as_deref().filter(|item| !item.properties.is_empty());
    item.is_some_and(|item| identifying_fields(Some(list), |name| item.properties.contains_key(name)).is_empty())
}

/// The line of a rules file that says what identifies the items of a list.
pub fn identities_line(version: &str, list: &FieldPath, fields: &[String]) -> String {
    let list = list.generalized().to_string();
    let list = if list.contains('[') { format!("{list:?}") } else { list };
    let fields = if fields.is_empty() { "FIELD".into() } else { fields.join(", ") };
    format!("identities: {{{version}: [{{list: {list}, by: [{fields}]}}]}}")
}

fn find_lists(schema: &Schema, [full, shown]: [&Value; 2], path: &FieldPath, found: &mut BTreeSet<FieldPath>) {
    match (full, shown, &schema.items) {
        _ if full == shown => {}
        (Value::Object(fields), ..) => {
            for (name, child) in fields.keys().filter_map(|name| Some((name, schema.child(name)?))) {
                let path =
                    if schema.properties.contains_key(name) { path.field(name) } else { path.join([Segment::Each]) };
                find_lists(child, [&full[name], &shown[name]], &path, found);
            }
        }
        (Value::Array(items), Value::Array(visible), Some(item_schema)) => {
            for (origin, visible) in origins(Some(schema), items, visible).into_iter().zip(visible) {
                let Some(item) = origin.map(|at| &items[at]).filter(|item| *item != visible) else { continue };
                found.extend(lacks_identity(schema).then(|| path.clone()));
                find_lists(item_schema, [item, visible], &path.join([Segment::Each]), found);
            }
        }
        _ => {}
    }
}
