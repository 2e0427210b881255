//! What an author or an operator can tell the lossless layer.

use std::sync::Arc;

use crdhook_schema::FieldPath;

use super::{BuildError, Builder, Parts, Webhook};
use crate::admission::Admission;
use crate::conversion::{ItemIdentity, Safeguards};

impl Builder {
    /// Names the fields that identify the items of a list that has no keys, such as `spec.routes` by `path`. `[*]`
    /// stands for any item on the way to the list.
    ///
    /// An item keeps the fields that another version hides for as long as these stay the same. Without this, the guard
    /// goes by `name`, or by an item being unchanged, and refuses an edit that leaves it in doubt.
    pub fn identify_items(mut self, version: &str, list: impl Into<FieldPath>, keys: &[&str]) -> Self {
        let Some(index) = self.index(version) else { return self };
        let identity =
            ItemIdentity { version: index, list: list.into(), keys: keys.iter().map(|&key| key.into()).collect() };
        match identity.problem(&self.crd) {
            None => self.identities.push(identity),
            Some(problem) => {
                let (crd, version, list) = (self.crd.name.clone(), version.into(), identity.list.to_string());
                self.error.get_or_insert(BuildError::Unidentifiable { crd, version, list, problem });
            }
        }
        self
    }

    /// Says of the conversion that was registered last which fields, of either version, it moves, changes, makes up or
    /// bases a decision on: it only copies or drops the others. Without this it is taken to do anything to any field.
    ///
    /// See [`Mapping::rewrites`](crate::conversion::Mapping::rewrites).
    pub fn rewriting_only(mut self, fields: &[&str]) -> Self {
        if let Some(link) = self.links.last_mut() {
            link.rewrites_only(&self.crd, fields.iter().map(|&field| field.into()).collect());
        }
        self
    }
}

impl Webhook {
    /// What the webhook counts on. At first that is nothing: it does not take the guard for granted.
    pub fn safeguards(&self) -> Safeguards {
        self.converter().safeguards
    }

    /// The same webhook with other safeguards. A server that registers its own hooks sets `guarded` itself.
    #[must_use]
    pub fn with_safeguards(&self, safeguards: Safeguards) -> Self {
        let mut converter = self.converter().clone();
        converter.safeguards = safeguards;
        let admission = Admission { converter, handlers: self.admission().handlers.clone() };
        Self(Arc::new(Parts { admission, hooks: self.hooks().to_vec() }))
    }
}
