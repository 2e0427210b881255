//! What an author or an operator can tell the lossless layer.

use std::sync::Arc;

use crdhook_schema::{FieldPath, Schema, Segment, nearest};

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
    /// [`build`](Self::build) refuses a path that neither version has.
    ///
    /// See [`Mapping::rewrites`](crate::conversion::Mapping::rewrites).
    pub fn rewriting_only(mut self, fields: &[&str]) -> Self {
        let paths = Vec::from_iter(fields.iter().map(|&field| FieldPath::from(field)));
        let problem = |path: &FieldPath| {
            let Some(link) = self.links.last() else { return Some("but no conversion is registered before it".into()) };
            let [older, newer] = link.ends().map(|end| &self.crd.versions[end]);
            let misses = [missing_step(&older.schema, path)?, missing_step(&newer.schema, path)?];
            let (_, meant) = misses.into_iter().max()?;
            let advice = meant.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            Some(format!("which neither {} nor {} has{advice}", older.name, newer.name))
        };
        if let Some((path, problem)) = paths.iter().find_map(|path| Some((path.to_string(), problem(path)?))) {
            self.error.get_or_insert(BuildError::UnknownField { crd: self.crd.name.clone(), path, problem });
        }
        self.links.last_mut().into_iter().for_each(|link| link.rewrites_only(&self.crd, paths.clone()));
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

/// How far a path gets in a schema that lacks it, and the field that may be meant there. `[*]` may be left out.
fn missing_step<'s>(mut schema: &'s Schema, path: &[Segment]) -> Option<(usize, Option<&'s str>)> {
    for (depth, step) in path.iter().enumerate() {
        while let Some(item) = schema.items.as_deref().filter(|_| step.name().is_some()) {
            schema = item;
        }
        let is_metadata = step.name() == Some("metadata") && (depth == 0 || schema.embedded_resource);
        match schema.step(step) {
            _ if is_metadata => return None,
            Some(inner) => schema = inner,
            None if schema.preserve_unknown || (*step == Segment::Each && !schema.properties.is_empty()) => {
                return None;
            }
            None => {
                let names = schema.properties.keys().map(String::as_str);
                return Some((depth, step.name().and_then(|name| nearest(name, names))));
            }
        }
    }
    None
}
