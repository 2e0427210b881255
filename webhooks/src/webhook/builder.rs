use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Parts, Webhook, hook};
use crate::admission::{Context, Handlers, Report};
use crate::conversion::{Converter, Link, Mapping, TypedMapping};
use crate::schema::Crd;

/// Collects a CRD's mappings, defaults and validations. See the [crate's example](crate).
///
/// The types are whole objects, such as kube's `CustomResource` derives; `serde_json::Value` works too. The functions
/// never meet an object that does not fit them, and a panic in one fails only its own request.
#[must_use]
pub struct Builder {
    crd: Arc<Crd>,
    links: Vec<Link>,
    handlers: Vec<Handlers>,
    error: Option<BuildError>,
}

/// What was registered does not fit the CRD.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BuildError {
    /// A version's name is not in the CRD.
    #[error("{crd} has no version {version:?}; it has {}", known.join(", "))]
    UnknownVersion { crd: String, version: String, known: Vec<String> },
    /// No chain of mappings leads from a version to the stored one.
    #[error("{crd} has no mappings that lead from {version} to the stored version, {stored}")]
    Unreachable { crd: String, version: String, stored: String },
    /// The mappings go round in a circle, so a conversion could take either of two routes.
    #[error("{crd} has more than one way between two versions: map each version to one neighbour on each side")]
    Circular { crd: String },
}

impl Builder {
    pub(super) fn new(crd: Crd) -> Self {
        let handlers = crd.versions.iter().map(|_| Handlers::default()).collect();
        Self { crd: Arc::new(crd), links: Vec::new(), handlers, error: None }
    }

    /// Maps between two neighbouring versions, each way. The functions may drop whatever does not fit: it is saved in
    /// annotations and comes back. They must be pure, and never wait on anything.
    ///
    /// If they leave `metadata` empty it is kept as it was; if they copy it, they may change labels and annotations.
    pub fn convert<Older, Newer>(
        mut self,
        older: &str,
        newer: &str,
        forward: impl Fn(Older) -> Newer + Send + Sync + 'static,
        backward: impl Fn(Newer) -> Older + Send + Sync + 'static,
    ) -> Self
    where
        Older: Serialize + DeserializeOwned + 'static,
        Newer: Serialize + DeserializeOwned + 'static,
    {
        let (Some(from), Some(to)) = (self.index(older), self.index(newer)) else { return self };
        let crd = self.crd.clone();
        self.mapping(older, newer, TypedMapping { crd, older: from, newer: to, forward, backward, types: PhantomData })
    }

    /// As [`convert`](Self::convert), on JSON.
    pub fn mapping(mut self, older: &str, newer: &str, mapping: impl Mapping + 'static) -> Self {
        if let (Some(older), Some(newer)) = (self.index(older), self.index(newer)) {
            self.links.push(Link::new(older, newer, Box::new(mapping)));
        }
        self
    }

    /// Sets defaults on writes in any version, which arrive converted to this one. Only what the function changes is
    /// patched. It is not called for an update that changes nothing but metadata, nor for a mistyped object; a missing
    /// required field is given to it as empty or zero.
    pub fn defaults<T: Serialize + DeserializeOwned + 'static>(
        self,
        version: &str,
        function: impl Fn(&mut T, &Context<T>) + Send + Sync + 'static,
    ) -> Self {
        self.on(version, |handlers| handlers.defaulters.push(Handlers::defaulter(function)))
    }

    /// Validates creations and updates in any version, which arrive converted to this one.
    ///
    /// Faults are ratcheted: when an update has some, the function is called on the old object too, and any that it
    /// already had, at an unchanged value, become warnings. An update that only removes finalizers is always allowed.
    pub fn validate<T: DeserializeOwned + 'static>(
        self,
        version: &str,
        function: impl Fn(&T, &Context<T>, &mut Report) + Send + Sync + 'static,
    ) -> Self {
        self.on(version, |handlers| handlers.add_validator::<T>(Handlers::validator(function)))
    }

    /// As [`validate`](Self::validate), for rules that have to wait on something.
    pub fn validate_async<T: DeserializeOwned + 'static, F: Future<Output = Report> + Send + 'static>(
        self,
        version: &str,
        function: impl Fn(T, Context<T>) -> F + Send + Sync + 'static,
    ) -> Self {
        self.on(version, |handlers| handlers.add_validator::<T>(Handlers::async_validator(function)))
    }

    /// Validates deletions. A fault refuses one with 403 Forbidden.
    pub fn validate_delete<T: DeserializeOwned + 'static>(
        self,
        version: &str,
        function: impl Fn(&T, &Context<T>, &mut Report) + Send + Sync + 'static,
    ) -> Self {
        self.on(version, |handlers| handlers.delete_validators.push(Handlers::validator(function)))
    }

    /// Checks that the mappings, if there are any, join all of the CRD's versions in exactly one way.
    pub fn build(self) -> Result<Webhook, BuildError> {
        let Self { crd, links, handlers, error } = self;
        error.map_or(Ok(()), Err)?;
        let link_count = links.len();
        let converter = Converter::new(crd.clone(), links);
        let stored = crd.versions.iter().position(|version| version.storage).unwrap_or_default();
        if let Some(apart) =
            (0..crd.versions.len()).find(|&version| link_count > 0 && !converter.connects(version, stored))
        {
            let (version, stored) = (crd.versions[apart].name.clone(), crd.versions[stored].name.clone());
            return Err(BuildError::Unreachable { crd: crd.name.clone(), version, stored });
        }
        if link_count >= crd.versions.len() {
            return Err(BuildError::Circular { crd: crd.name.clone() });
        }
        let hooks = hook::plan(&crd, &handlers, converter.has_mappings());
        Ok(Webhook(Arc::new(Parts { crd, converter, handlers, hooks })))
    }

    fn on(mut self, version: &str, register: impl FnOnce(&mut Handlers)) -> Self {
        if let Some(index) = self.index(version) {
            register(&mut self.handlers[index]);
        }
        self
    }

    fn index(&mut self, version: &str) -> Option<usize> {
        let index = self.crd.versions.iter().position(|known| known.name == version);
        if index.is_none() {
            let known = self.crd.versions.iter().map(|known| known.name.clone()).collect();
            self.error.get_or_insert(BuildError::UnknownVersion {
                crd: self.crd.name.clone(),
                version: version.into(),
                known,
            });
        }
        index
    }
}
