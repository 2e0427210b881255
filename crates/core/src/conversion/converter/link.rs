//! What conversion works out about two neighbouring versions before it sees any object.

use std::sync::Arc;

use crdhook_schema::{Crd, FieldPath};

use crate::conversion::Mapping;
use crate::conversion::annotations::unpacked::Mapped;
use crate::conversion::lens::items::may_lack_keys;
use crate::conversion::lens::rewritten::RewrittenFields;

/// A mapping, and the indices of the two versions that it joins.
pub(crate) struct Link {
    pub(super) older: usize,
    pub(super) newer: usize,
    pub(super) mapping: Arc<dyn Mapping>,
    /// What the mapping [rewrites](Mapping::rewrites), by its own word or the author's.
    pub(super) declared: Option<Vec<FieldPath>>,
    pub(super) rewritten: RewrittenFields,
    pub(super) only_copies: bool,
    /// In the older version, and in the newer.
    pub(super) may_lack_keys: [bool; 2],
}

impl Link {
    pub fn new(crd: &Crd, older: usize, newer: usize, mapping: Arc<dyn Mapping>) -> Self {
        Self::rewriting(crd, [older, newer], mapping.rewrites(), mapping)
    }

    pub fn ends(&self) -> [usize; 2] {
        [self.older, self.newer]
    }

    /// Takes the author's word for what the mapping rewrites.
    pub fn rewrites_only(&mut self, crd: &Crd, fields: Vec<FieldPath>) {
        *self = Self::rewriting(crd, [self.older, self.newer], Some(fields), self.mapping.clone());
    }

    /// How much of an object the mapping needs.
    pub(super) fn mapped(&self, crd: &Crd) -> Mapped {
        let [older, newer] = self.ends().map(|version| &crd.versions[version]);
        match self.mapping.touches() {
            _ if self.mapping.ignores_metadata_and_status() => match older.has_status_like(newer) {
                true => Mapped::Spec,
                false => Mapped::SpecAndStatus,
            },
            Some(paths) => paths.iter().map(|path| Mapped::least_for(path)).fold(Mapped::SpecAndStatus, Ord::max),
            None => Mapped::Everything,
        }
    }

    pub(super) fn rewriting(
        crd: &Crd,
        [older, newer]: [usize; 2],
        declared: Option<Vec<FieldPath>>,
        mapping: Arc<dyn Mapping>,
    ) -> Self {
        let [old, new] = [older, newer].map(|version| &crd.versions[version].schema);
        let rewritten = RewrittenFields::new(declared.clone(), old, new);
        let only_copies = rewritten.is_empty() && mapping.touches().is_some_and(|it| it.is_empty()) && old == new;
        let may_lack_keys =
            [(new, old), (old, new)].map(|(from, to)| may_lack_keys(&rewritten, Some(from), to, &FieldPath::root()));
        Self { older, newer, mapping, declared, rewritten, only_copies, may_lack_keys }
    }
}
