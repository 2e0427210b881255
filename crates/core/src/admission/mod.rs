//! Defaulting and validation, with ratcheting.

mod context;
mod defaults;
mod handlers;
mod mutate;
mod owners;
mod ratchet;
mod size;
mod validate;

use std::borrow::Cow;
use std::sync::Arc;

use crdhook_schema::managed_fields::Entry;
use crdhook_schema::{Crd, FieldPath, Version};
use serde_json::Value;

use crate::conversion::Converter;
use crate::guard::same_content;
pub use context::{Context, Report, UserInfo};
pub(crate) use handlers::{Handlers, Reads};
pub(crate) use mutate::{Mutation, mutate};
pub(crate) use validate::validate;

/// What the hooks of one CRD work with.
pub(crate) struct Admission {
    pub converter: Converter,
    /// By version, in the CRD's order.
    pub handlers: Arc<[Handlers]>,
}

impl Admission {
    pub fn crd(&self) -> &Crd {
        self.converter.crd()
    }

    pub fn handlers(&self, version: usize) -> &Handlers {
        &self.handlers[version]
    }

    pub fn convert<'a>(&self, object: &'a Value, from: usize, to: usize) -> Cow<'a, Value> {
        match from == to {
            true => Cow::Borrowed(object),
            false => Cow::Owned(self.converter.convert(object.clone(), from, to)),
        }
    }
}

/// One call of one hook, with both objects in the hook's version.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// On a deletion, the object that is going.
    pub object: &'a Value,
    pub old: Option<&'a Value>,
    pub deleting: bool,
    /// Such as `status`, if the write came through one. The objects are whole all the same.
    pub subresource: Option<&'static str>,
    /// The index of the hook's version.
    pub version: usize,
    /// The index of the version that the client used.
    pub requested: usize,
    pub user: &'a UserInfo,
    pub dry_run: bool,
    /// Whether the author's defaulters and validators are left out.
    pub guards_only: bool,
    /// The field manager, if the client named one.
    pub manager: Option<&'a str>,
    /// The `managedFields` of the object and of the old one.
    pub managed_fields: [&'a [Entry<'a>]; 2],
    /// The subtrees that nothing reads. The object has a placeholder for each, and so has the old one unless it lacks it.
    pub unread: &'a [&'a FieldPath],
}

impl Request<'_> {
    /// Whether what is found at this path is about a placeholder.
    fn is_unread(&self, path: &FieldPath) -> bool {
        self.unread.iter().any(|subtree| subtree.covers(path))
    }

    /// How many values of an object in this version have the wrong type. A placeholder has none.
    fn mistyped_count(&self, version: &Version, object: &Value) -> usize {
        version.mistyped_fields(object).iter().filter(|field| !self.is_unread(field)).count()
    }
}
