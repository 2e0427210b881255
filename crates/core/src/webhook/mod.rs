//! Everything that is served for one CRD.

mod builder;
mod hook;
mod installable;
mod live;
mod lossless;
#[cfg(feature = "kube")]
mod resource;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crdhook_schema::managed_fields::{Entry, entries_of};
use crdhook_schema::{Crd, Fault};
use serde_json::Value;

pub use self::builder::{BuildError, Builder, build_unassessed, default_json, validate_json};
pub use self::hook::{Call, Hook, Role, Subresource};
use crate::admission::{self, Admission, Report, Request, UserInfo};
use crate::conversion::{ConversionError, Converter, SavedField};

/// One CRD's conversion, defaulting and validation. Clones are cheap.
///
/// The server, the offline commands and `verify` all work through it.
#[derive(Clone)]
pub struct Webhook(Arc<Parts>);

struct Parts {
    admission: Admission,
    hooks: Vec<Hook>,
}

impl Webhook {
    /// Starts a webhook for this CRD.
    pub fn builder(crd: Crd) -> Builder {
        Builder::new(crd)
    }

    /// The CRD that it serves.
    pub fn crd(&self) -> &Crd {
        self.0.admission.crd()
    }

    /// Whether it has mappings. Without any, objects are copied between versions, as with the strategy `None`.
    pub fn converts(&self) -> bool {
        self.0.admission.converter.has_mappings()
    }

    /// The admission webhooks to register, in the order in which they must be called.
    pub fn hooks(&self) -> &[Hook] {
        &self.0.hooks
    }

    /// Converts an object to a version, named as `v1` or `examples.com/v1`, without losing a field. Status that has a
    /// subresource is kept only by a [guarded](crate::conversion::Safeguards::guarded) webhook.
    pub fn convert(&self, object: Value, version: &str) -> Result<Value, ConversionError> {
        let converter = self.converter();
        let (from, to) = (converter.version_of(&object)?, converter.version_index(version)?);
        Ok(converter.convert(object, from, to))
    }

    /// The fields of other versions that an object carries in annotations.
    pub fn saved_fields(&self, object: &Value) -> Vec<SavedField> {
        self.converter().saved_fields(object)
    }

    /// Whether an annotation with this key is one of those that hold other versions' fields.
    pub fn is_saved_key(&self, key: &str) -> bool {
        self.converter().is_saved_key(key)
    }

    /// Runs the mutating hooks on a creation, or on an update of `old`, as the API server would call them.
    ///
    /// Fails if an object is not of this CRD, or if the update would lose a field of another version.
    pub fn mutate(&self, mut object: Value, old: Option<&Value>) -> Result<Value, Vec<Fault>> {
        let (requested, old) = self.versions(&object, old).map_err(|fault| vec![fault])?;
        for version in self.hook_versions(Role::Mutate, requested, old) {
            let call = OfflineCall::new(self, (&object, requested), old, version);
            let mutation = admission::mutate(self.admission(), &call.request());
            if !mutation.faults.is_empty() {
                return Err(mutation.faults);
            }
            if let Some(mutated) = mutation.object {
                object = self.converter().convert(mutated, version, requested);
            }
        }
        Ok(object)
    }

    /// Runs the validating hooks on a creation, or on an update of `old`, as the API server would call them.
    pub async fn validate(&self, object: &Value, old: Option<&Value>) -> Report {
        let mut all = Report::default();
        let (requested, old) = match self.versions(object, old) {
            Ok(versions) => versions,
            Err(fault) => return Report { faults: vec![fault], ..all },
        };
        for version in self.hook_versions(Role::Validate, requested, old) {
            let call = OfflineCall::new(self, (object, requested), old, version);
            let mut report = admission::validate(self.admission(), &call.request()).await;
            all.faults.append(&mut report.faults);
            all.warnings.append(&mut report.warnings);
        }
        all
    }

    pub(crate) fn converter(&self) -> &Converter {
        &self.0.admission.converter
    }

    pub(crate) fn admission(&self) -> &Admission {
        &self.0.admission
    }

    fn versions<'a>(&self, object: &Value, old: Option<&'a Value>) -> Result<(usize, Option<Versioned<'a>>), Fault> {
        let version = |object| {
            self.converter().version_of(object).map_err(|error| Fault::invalid("apiVersion", error.to_string()))
        };
        Ok((version(object)?, old.map(|old| version(old).map(|version| (old, version))).transpose()?))
    }

    /// The version of each hook that a write in `requested` reaches.
    fn hook_versions(&self, role: Role, requested: usize, old: Option<Versioned>) -> Vec<usize> {
        let call = Call::new(if old.is_some() { "UPDATE" } else { "CREATE" }, &self.crd().versions[requested].name);
        call.chain(self.hooks(), role).flat_map(|hook| self.converter().version_index(&hook.version)).collect()
    }
}

impl Converter {
    /// A webhook's conversion, for crdhook's other crates.
    pub fn of(webhook: &Webhook) -> &Self {
        webhook.converter()
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("crd", &self.crd().name).field("hooks", &self.hooks()).finish_non_exhaustive()
    }
}

type Versioned<'a> = (&'a Value, usize);

/// What the API server would send to one hook.
struct OfflineCall<'a> {
    object: Cow<'a, Value>,
    old: Option<Cow<'a, Value>>,
    version: usize,
    requested: usize,
    managed_fields: Vec<Entry<'static>>,
    user: UserInfo,
}

impl<'a> OfflineCall<'a> {
    fn new(webhook: &Webhook, object: Versioned<'a>, old: Option<Versioned<'a>>, version: usize) -> Self {
        let convert = |(object, from): Versioned<'a>| match from == version {
            true => Cow::Borrowed(object),
            false => Cow::Owned(webhook.converter().convert(object.clone(), from, version)),
        };
        let managed_fields = old.map(|(old, _)| entries_of(old)).unwrap_or_default();
        Self {
            object: convert(object),
            old: old.map(convert),
            version,
            requested: object.1,
            managed_fields,
            user: UserInfo::default(),
        }
    }

    fn request(&self) -> Request<'_> {
        Request {
            object: &self.object,
            old: self.old.as_deref(),
            deleting: false,
            subresource: None,
            version: self.version,
            requested: self.requested,
            user: &self.user,
            dry_run: true,
            guards_only: false,
            manager: None,
            managed_fields: [&[], &self.managed_fields],
            unread: &[],
        }
    }
}
