//! A set of paths, as a manager owns them in `managedFields`.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::mem::take;
use std::ops::{BitAnd, BitOr, Bound, Deref, DerefMut, Sub};

use serde_json::{Value, json};

use crate::scanner::{Malformed, Scanner};
use crate::{FieldPath, ListType, Path, Schema, Segment, json};

/// A set of paths that name list items by their keys. `|`, `&` and `-` are union, intersection and difference.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldSet(BTreeSet<FieldPath>);

impl FieldSet {
    /// Reads the `fieldsV1` of an entry in `managedFields`.
    pub fn from_fields_v1(fields: &Value) -> Self {
        Self::read(&fields.to_string(), &|_| true)
    }

    /// The same from its JSON, passing over the paths that are out of `scope`, with all that is beneath them.
    pub(crate) fn read(fields: &str, scope: &dyn Fn(&[Segment]) -> bool) -> Self {
        let mut found = Vec::new();
        match read_members(&mut Scanner::new(fields), &mut Path::root(), scope, &mut found) {
            Ok(()) => found.into_iter().collect(),
            Err(_) => Self::default(),
        }
    }

    pub fn to_fields_v1(&self) -> Value {
        let mut fields = json!({});
        for path in self.iter() {
            let keys = path.iter().map(key).chain(self.has_beneath(path).then(|| ".".into()));
            *keys.fold(&mut fields, |fields, key| &mut fields[key]) = json!({});
        }
        fields
    }

    pub fn contains<'a>(&'a self, path: &[Segment<'a>]) -> bool {
        BTreeSet::<Path<'a>>::contains(&self.0, path)
    }

    /// Whether some member lies strictly beneath the path.
    pub fn has_beneath<'a>(&'a self, path: &[Segment<'a>]) -> bool {
        let mut later = BTreeSet::<Path<'a>>::range::<[_], _>(&self.0, (Bound::Excluded(path), Bound::Unbounded));
        later.next().is_some_and(|next| next.starts_with(path))
    }

    /// The set with the properties that lead to its members. To own a field is to own those, but not the list items
    /// and map entries on the way.
    pub fn with_named_parents(&self, root: &Schema) -> Self {
        let mut all = self.clone();
        for path in self.iter() {
            let mut parent = Some(root);
            for (end, step) in path.iter().enumerate() {
                if parent.is_some_and(|parent| parent.has_property(step)) && !all.contains(&path[..=end]) {
                    all.insert(path[..=end].into());
                }
                parent = parent.and_then(|parent| parent.step(step));
            }
        }
        all
    }

    /// The set as the API server reads it under this schema: to own a part of what is atomic is to own all of it.
    pub fn reconciled(&self, root: &Schema) -> Self {
        let is_atomic = |it: &Schema| it.atomic_map || (it.items.is_some() && it.list_type == ListType::Atomic);
        let whole = |path: &FieldPath| {
            let end = (1..path.len()).find(|&end| root.at(&path[..end]).is_some_and(is_atomic));
            FieldPath::from(&path[..end.unwrap_or(path.len())])
        };
        self.iter().map(whole).collect()
    }
}

fn read_members<'a>(
    fields: &mut Scanner<'a>,
    path: &mut Path<'a>,
    scope: &dyn Fn(&[Segment]) -> bool,
    found: &mut Vec<FieldPath>,
) -> Result<(), Malformed> {
    if fields.peek() != b'{' {
        return fields.skip().map(drop);
    }
    let (mut is_empty, mut has_dot) = (true, false);
    fields.fields(|inner, key| {
        (is_empty, has_dot) = (false, has_dot || key == ".");
        let Some(segment) = segment(key) else { return inner.skip().map(drop) };
        path.push(segment);
        let read = if scope(path) { read_members(inner, path, scope, found) } else { inner.skip().map(drop) };
        path.pop();
        read
    })?;
    found.extend(((is_empty || has_dot) && !path.is_empty()).then(|| path.to_static()));
    Ok(())
}

fn segment(key: Cow<str>) -> Option<Segment> {
    match (key.get(..2)?, &key) {
        ("f:", Cow::Borrowed(key)) => Some(Segment::Field(key[2..].into())),
        ("f:", _) => Some(Segment::Field(key[2..].to_owned().into())),
        ("k:", _) => Some(Segment::item(take(json::parse(&key[2..]).ok()?.as_object_mut()?))),
        ("v:", _) => json::parse(&key[2..]).ok().map(Segment::Member),
        _ => None,
    }
}

fn key(segment: &Segment) -> String {
    match segment {
        Segment::Item(selector) => format!("k:{}", json!(selector.keys)),
        Segment::Member(member) => format!("v:{member}"),
        other => format!("f:{}", other.name().unwrap_or_default()),
    }
}

impl Deref for FieldSet {
    type Target = BTreeSet<FieldPath>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for FieldSet {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl FromIterator<FieldPath> for FieldSet {
    fn from_iter<I: IntoIterator<Item = FieldPath>>(paths: I) -> Self {
        Self(paths.into_iter().collect())
    }
}

impl IntoIterator for FieldSet {
    type Item = FieldPath;
    type IntoIter = std::collections::btree_set::IntoIter<FieldPath>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl $name for &FieldSet {
            type Output = FieldSet;

            fn $method(self, other: Self) -> FieldSet {
                FieldSet(self.0.$method(&other.0))
            }
        }
    };
}

operator!(BitOr, bitor);
operator!(BitAnd, bitand);
operator!(Sub, sub);
