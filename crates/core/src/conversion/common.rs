//! What all versions of a CRD have in common, and no mapping touches. In most CRDs that is nearly everything.
//!
//! Invariant: conversion gives a [plain](Common::skip_plain) value back unchanged, saves nothing of it, and treats the
//! rest of the object the same whatever that value holds. So it need not be parsed.

use std::hash::BuildHasher;

use crdhook_schema::scanner::{Key, Malformed, Scanner};
use crdhook_schema::{FieldPath, ListType, Schema, Type};

/// One place in the schemas of all versions.
#[derive(Default)]
pub(crate) struct Common {
    /// Its path, if only the fields of structs lead here. Nothing inside a list or a map is left unread by itself.
    pub path: Option<FieldPath>,
    /// Whether the versions agree on what kind of value this is, and the mappings do nothing to it.
    pub is_copied: bool,
    /// Whether an object around it has a CEL rule or another keyword that may look at it.
    pub is_constrained: bool,
    /// Whether the versions also agree on what is valid here, so that the API server's check in one holds for all.
    pub is_identical: bool,
    kind: Type,
    is_nullable: bool,
    /// Whether any version gives it a default, and whether it is a key of its list's items.
    has_default: bool,
    is_key: bool,
    list_type: ListType,
    keeps_unknown: bool,
    /// The fields that any version has. One that another lacks is not copied.
    properties: Vec<(String, Common)>,
    /// Their keys, in the same order: that of the alphabet, in which the API server writes them too.
    keys: Vec<Key>,
    defaults: usize,
    /// A list's items, or a map's values.
    members: Option<Box<Common>>,
}

/// The value has to be parsed. If it is malformed, parsing says why.
pub(crate) struct NotPlain;

impl From<Malformed> for NotPlain {
    fn from(_: Malformed) -> Self {
        Self
    }
}

/// The content of a field that no schema describes.
static ANYTHING: Common = Common {
    path: None,
    is_copied: true,
    is_constrained: false,
    is_identical: false,
    kind: Type::Any,
    is_nullable: true,
    has_default: false,
    is_key: false,
    list_type: ListType::Atomic,
    keeps_unknown: true,
    properties: Vec::new(),
    keys: Vec::new(),
    defaults: 0,
    members: None,
};

impl Common {
    /// That of whole objects, from each version's schema. `is_touched` says whether a mapping reads or writes a field, or
    /// something in it.
    pub fn of(schemas: &[&Schema], is_touched: &dyn Fn(&FieldPath) -> bool) -> Self {
        Self { is_copied: false, ..Self::at(schemas, Some(FieldPath::root()), &[], is_touched) }
    }

    /// `constrained` has the paths that the keywords of the objects around this place look at.
    fn at(
        schemas: &[&Schema],
        path: Option<FieldPath>,
        constrained: &[FieldPath],
        is_touched: &dyn Fn(&FieldPath) -> bool,
    ) -> Self {
        let form = |it: &Schema| {
            let members = [&it.items, &it.additional].map(Option::is_some);
            (it.kind, it.list_type.clone(), it.atomic_map, it.preserve_unknown, members)
        };
        // The API server rewrites the metadata of an embedded resource.
        let first =
            schemas.first().filter(|first| schemas.iter().all(|it| form(it) == form(first) && !it.embedded_resource));
        let Some(first) = first else { return Self::default() };

        let mut inner = constrained.to_vec();
        if let Some(path) = path.as_ref().filter(|_| !first.properties.is_empty()) {
            inner.extend(schemas.iter().flat_map(|it| it.paths_in_keywords()).map(|read| path.join(read)));
        }
        let names = std::collections::BTreeSet::from_iter(schemas.iter().flat_map(|it| it.properties.keys()));
        let property = |name: &String| {
            let children = Vec::from_iter(schemas.iter().filter_map(|it| it.properties.get(name)));
            let common = match children.len() == schemas.len() {
                true => Self::at(&children, path.as_ref().map(|path| path.field(name)), &inner, is_touched),
                false => Self::default(),
            };
            (name.clone(), Self { has_default: children.iter().any(|it| it.default.is_some()), ..common })
        };
        let properties = Vec::from_iter(names.into_iter().map(property));
        let members = Vec::from_iter(schemas.iter().filter_map(|it| it.items.as_deref().or(it.additional.as_deref())));
        let mut members = (!members.is_empty()).then(|| Box::new(Self::at(&members, None, &[], is_touched)));
        if let (ListType::Map(keys), Some(item)) = (&first.list_type, &mut members) {
            item.properties.iter_mut().for_each(|(name, field)| field.is_key = keys.contains(name));
        }
        Self {
            is_copied: !path.as_ref().is_some_and(is_touched),
            is_constrained: path.as_ref().is_some_and(|path| constrained.iter().any(|read| read.overlaps(path))),
            is_identical: path.is_some() && schemas.iter().all(|it| it == first),
            path,
            kind: first.kind,
            is_nullable: schemas.iter().all(|it| it.nullable),
            list_type: first.list_type.clone(),
            keeps_unknown: first.preserve_unknown,
            defaults: properties.iter().filter(|(_, field)| field.has_default).count(),
            keys: properties.iter().map(|(name, _)| Key::new(name)).collect(),
            properties,
            members,
            ..Self::default()
        }
    }

    #[inline]
    pub fn property(&self, name: &str) -> Option<&Self> {
        self.properties.iter().find(|(known, _)| known == name).map(|(_, property)| property)
    }

    /// Steps over a value that no version would prune, default or refuse for its type, and in which field management
    /// can name every list and item.
    ///
    /// The API server has pruned it already, but by a CRD that may be newer than ours. A field that we do not know may
    /// be in one version only, and has to be saved.
    pub fn skip_plain(&self, scanner: &mut Scanner) -> Result<(), NotPlain> {
        self.skip(scanner, &mut Vec::new()).map(drop)
    }

    /// Returns a hash of the value's keys, or 0 if it has none. `names` is room for those of lists' items.
    #[inline(always)]
    fn skip(&self, scanner: &mut Scanner, names: &mut Vec<u64>) -> Result<u64, NotPlain> {
        let is_text = matches!(self.kind, Type::String | Type::IntOrString | Type::Any);
        match scanner.peek() {
            _ if !self.is_copied => Err(NotPlain),
            b'"' if is_text => Ok(scanner.skip_string().map(|_| 0)?),
            _ => self.skip_other(scanner, names),
        }
    }

    fn skip_other(&self, scanner: &mut Scanner, names: &mut Vec<u64>) -> Result<u64, NotPlain> {
        let fits = match (scanner.peek(), self.kind) {
            (b'{', Type::Object | Type::Any) => return self.skip_object(scanner, names),
            (b'[', Type::Array | Type::Any) => return self.skip_list(scanner, names).map(|()| 0),
            (b'n', _) => self.is_nullable && scanner.skip().is_ok(),
            (b't' | b'f', Type::Boolean | Type::Any) => scanner.skip().is_ok(),
            (b'-' | b'0'..=b'9', Type::Number | Type::Any) => scanner.value().is_ok(),
            (b'-' | b'0'..=b'9', Type::Integer | Type::IntOrString) => scanner.skip()?.parse::<i64>().is_ok(),
            _ => false,
        };
        if fits { Ok(0) } else { Err(NotPlain) }
    }

    fn skip_object(&self, scanner: &mut Scanner, names: &mut Vec<u64>) -> Result<u64, NotPlain> {
        let (mut defaults, mut keys) = (0, 0u64);
        let mut later = self.keys.iter().zip(&self.properties);
        scanner.entries(|scanner| {
            let field = match later.find(|(key, _)| scanner.skip_key(key)) {
                Some((_, (_, field))) => field,
                None => self.unexpected_field(scanner)?,
            };
            defaults += usize::from(field.has_default);
            if !field.is_key {
                return field.skip(scanner, names).map(drop);
            }
            let (key, _) = scanner.spanned(|scanner| field.skip(scanner, names))?;
            keys = keys.wrapping_add(hash(key)) | 1;
            Ok(())
        })?;
        if defaults == self.defaults { Ok(keys) } else { Err(NotPlain) }
    }

    /// Reads a key that is a map's, or out of order.
    #[inline(never)]
    fn unexpected_field(&self, scanner: &mut Scanner) -> Result<&Self, NotPlain> {
        self.property(&scanner.key()?).or_else(|| self.member()).ok_or(NotPlain)
    }

    fn skip_list(&self, scanner: &mut Scanner, names: &mut Vec<u64>) -> Result<(), NotPlain> {
        let item = self.member().ok_or(NotPlain)?;
        if self.list_type == ListType::Atomic {
            return scanner.items(|scanner| item.skip(scanner, names).map(drop));
        }
        let (first, is_set) = (names.len(), self.list_type == ListType::Set);
        scanner.items(|scanner| {
            let (json, keys) = scanner.spanned(|scanner| item.skip(scanner, names))?;
            names.push(if is_set { hash(json) } else { keys });
            Ok::<_, NotPlain>(())
        })?;
        let own = &mut names[first..];
        own.sort_unstable();
        let is_nameable = own.first().is_some_and(|least| *least != 0) && own.is_sorted_by(|a, b| a < b);
        names.truncate(first);
        if is_nameable { Ok(()) } else { Err(NotPlain) }
    }

    fn member(&self) -> Option<&Self> {
        self.members.as_deref().or(self.keeps_unknown.then_some(&ANYTHING))
    }
}

/// The API server writes equal values alike. If two others collide, their list is parsed, which is only slower.
fn hash(json: &str) -> u64 {
    BuildHasher::hash_one(&const { ahash::RandomState::with_seeds(1, 2, 3, 4) }, json)
}
