use std::any::type_name;
use std::error::Error;
use std::marker::PhantomData;
use std::sync::Arc;

use crdhook_schema::{Crd, FieldPath, REVISION, Version, revision_of};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Parts, Webhook, hook};
use crate::admission::{Admission, Context, Handlers, Reads, Report};
use crate::conversion::{Converter, ItemIdentity, Link, Mapping, TypedMapping};
use crate::decode::{self, Extent, Filler, Fit, Ignored};

/// Collects a CRD's mappings, defaults and validations.
///
/// The types are whole objects, such as kube's `CustomResource` derives; `serde_json::Value` works too. The functions
/// never meet an object that does not fit them, and a panic in one fails only its own request.
#[must_use]
pub struct Builder {
    pub(super) crd: Arc<Crd>,
    pub(super) links: Vec<Link>,
    pub(super) identities: Vec<ItemIdentity>,
    handlers: Vec<Handlers>,
    extent: Extent,
    ignored: Ignored,
    pub(super) error: Option<BuildError>,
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
    /// A function's type cannot hold the objects of the version that it was registered for.
    #[error("{type_name} is no type for {version} of {crd}: {problem}")]
    #[non_exhaustive]
    Misfit { crd: String, version: String, type_name: &'static str, problem: String },
    /// The name that was chosen for a webhook cannot be used in the cluster.
    #[error("{name:?} cannot name a webhook, as pods.example.com can: it {problem}")]
    #[non_exhaustive]
    InvalidName { name: String, problem: String },
    /// What was said to identify a list's items does not fit the schema.
    #[error("{list} in {version} of {crd} {problem}")]
    #[non_exhaustive]
    Unidentifiable { crd: String, version: String, list: String, problem: String },
    /// A path that was given to [`Builder::rewriting_only`] leads nowhere.
    #[error("rewriting_only names {path} of {crd}, {problem}")]
    #[non_exhaustive]
    UnknownField { crd: String, path: String, problem: String },
    /// A field that was given to [`Builder::ignore_fields`] could not be copied from version to version.
    #[error(
        "ignore_fields names {path} of {crd}; it takes fields that every version has, with the same schema, and that lie \
         in no list, map, metadata or object that keeps unknown fields"
    )]
    #[non_exhaustive]
    NotIgnorable { crd: String, path: String },
    /// The API server would refuse the CRD.
    #[error("the API server would refuse {crd}: {}", problems.join("; "))]
    #[non_exhaustive]
    NotInstallable { crd: String, problems: Vec<String> },
    /// The CRD's revision cannot be put in order with another release's.
    #[error("the annotation {REVISION} of {crd} is {given}; it must be a whole number in quotes, such as \"2\"")]
    #[non_exhaustive]
    InvalidRevision { crd: String, given: String },
}

impl Builder {
    pub(super) fn new(crd: Crd) -> Self {
        let handlers = crd.versions.iter().map(|_| Handlers::default()).collect();
        Self {
            crd: Arc::new(crd),
            links: Vec::new(),
            identities: Vec::new(),
            handlers,
            extent: Extent::Whole,
            ignored: Ignored::default(),
            error: None,
        }
    }

    /// Gives the typed mappings, defaulters and validators that are registered after this call empty metadata and no
    /// status. That spares parsing both, and writes to `/status` need not call the webhook. Conversion copies the two
    /// as they are. Validators of deletions still get the whole object.
    pub fn ignore_metadata_and_status(self) -> Self {
        Self { extent: Extent::Content, ..self }
    }

    /// As [`ignore_metadata_and_status`](Self::ignore_metadata_and_status), but the functions do get the metadata that
    /// clients write: names, labels, annotations, finalizers and owner references.
    pub fn ignore_status_and_system_metadata(self) -> Self {
        Self { extent: Extent::Written, ..self }
    }

    /// Gives the typed mappings, defaulters and validators that are registered after this call an empty value for each of
    /// these fields, such as `spec.template`. Whatever they put there, the field stays as the client wrote it, and conversion
    /// copies it. Unless a function that was registered earlier may read it, it is then never parsed.
    pub fn ignore_fields(mut self, fields: &[&str]) -> Self {
        for &field in fields {
            match self.ignored.and(&self.crd, &field.into()) {
                Some(ignored) => self.ignored = ignored,
                None => {
                    self.error
                        .get_or_insert(BuildError::NotIgnorable { crd: self.crd.name.clone(), path: field.into() });
                }
            }
        }
        self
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
        let (crd, extent, ignored) = (self.crd.clone(), self.extent, self.ignored.clone());
        let [first, second] = [from, to].map(|version| &crd.versions[version]);
        let as_given = distance::<Older>(first, second) + distance::<Newer>(second, first);
        if distance::<Older>(second, first) + distance::<Newer>(first, second) < as_given {
            self.refuse::<Older>(from, format!("it fits {newer} better, so the two names seem to be swapped"));
        }
        self.check_fit::<Older>(from);
        self.check_fit::<Newer>(to);
        let mapping =
            TypedMapping { crd, older: from, newer: to, forward, backward, extent, ignored, types: PhantomData };
        self.mapping(older, newer, mapping)
    }

    /// As [`convert`](Self::convert), on JSON.
    pub fn mapping(mut self, older: &str, newer: &str, mapping: impl Mapping + 'static) -> Self {
        if let (Some(older), Some(newer)) = (self.index(older), self.index(newer)) {
            self.links.push(Link::new(&self.crd, older, newer, Arc::new(mapping)));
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
        let defaulter = Handlers::defaulter(self.extent, function).ignoring(&self.ignored);
        self.register::<T>(version, |on| on.defaulters.push(defaulter))
    }

    /// Validates creations and updates in any version, which arrive converted to this one.
    ///
    /// Faults are ratcheted: when an update has some, the function is called on the old object too, and any that it
    /// already had, at an unchanged value, become warnings. An update that only removes finalizers is always allowed.
    ///
    /// It also judges writes to `/scale`, and to `/status` if `T` has a `status`, as updates of the whole object.
    pub fn validate<T: DeserializeOwned + 'static>(
        self,
        version: &str,
        function: impl Fn(&T, &Context<T>, &mut Report) + Send + Sync + 'static,
    ) -> Self {
        let validator = Handlers::validator(self.extent, function).ignoring(&self.ignored);
        self.register::<T>(version, |on| on.validators.push(validator))
    }

    /// As [`validate`](Self::validate), for rules that have to wait on something.
    pub fn validate_async<T: DeserializeOwned + 'static, F: Future<Output = Report> + Send + 'static>(
        self,
        version: &str,
        function: impl Fn(T, Context<T>) -> F + Send + Sync + 'static,
    ) -> Self {
        let validator = Handlers::async_validator(self.extent, function).ignoring(&self.ignored);
        self.register::<T>(version, |on| on.validators.push(validator))
    }

    /// As [`validate_async`](Self::validate_async), for rules that can fail. An error is given to [`Report::fail`].
    pub fn try_validate<T, F, E>(
        self,
        version: &str,
        function: impl Fn(T, Context<T>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: DeserializeOwned + 'static,
        F: Future<Output = Result<Report, E>> + Send + 'static,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        self.validate_async(version, move |object, context| {
            let pending = function(object, context);
            async {
                pending.await.unwrap_or_else(|error| {
                    let mut report = Report::default();
                    report.fail(error);
                    report
                })
            }
        })
    }

    /// Validates deletions. A fault refuses one with 403 Forbidden.
    pub fn validate_delete<T: DeserializeOwned + 'static>(
        self,
        version: &str,
        function: impl Fn(&T, &Context<T>, &mut Report) + Send + Sync + 'static,
    ) -> Self {
        self.register::<T>(version, |on| on.delete_validators.push(Handlers::validator(Extent::Whole, function)))
    }

    /// Checks that each type fits its version, and that the mappings, if there are any, join all of the CRD's versions in exactly one way.
    ///
    /// It also fails if no supported release of Kubernetes would accept the CRD. Its CEL rules count with the feature `cel`.
    pub fn build(self) -> Result<Webhook, BuildError> {
        let webhook = self.assemble()?;
        super::installable::check(webhook.crd()).map(|()| webhook)
    }

    fn assemble(self) -> Result<Webhook, BuildError> {
        let Self { crd, links, identities, handlers, error, .. } = self;
        error.map_or(Ok(()), Err)?;
        if let Err(given) = revision_of(&crd.manifest) {
            return Err(BuildError::InvalidRevision { crd: crd.name.clone(), given: given.to_string() });
        }
        let link_count = links.len();
        let converter = Converter::new(crd.clone(), links, &identities);
        let stored = crd.storage_index();
        if let Some(apart) =
            (0..crd.versions.len()).find(|&version| link_count > 0 && !converter.connects(version, stored))
        {
            let (version, stored) = (crd.versions[apart].name.clone(), crd.versions[stored].name.clone());
            return Err(BuildError::Unreachable { crd: crd.name.clone(), version, stored });
        }
        if link_count >= crd.versions.len() {
            return Err(BuildError::Circular { crd: crd.name.clone() });
        }
        let hooks = hook::plan(&crd, &handlers, &converter);
        Ok(Webhook(Arc::new(Parts { admission: Admission { converter, handlers: handlers.into() }, hooks })))
    }

    /// Every way to add a defaulter or a validator ends here.
    fn register<T: DeserializeOwned + 'static>(mut self, version: &str, register: impl FnOnce(&mut Handlers)) -> Self {
        if let Some(index) = self.index(version) {
            self.check_fit::<T>(index);
            register(&mut self.handlers[index]);
        }
        self
    }

    fn check_fit<T: DeserializeOwned + 'static>(&mut self, version: usize) {
        let mut conflicts = Fit::of::<T>(&self.crd.versions[version]).conflicts;
        let refused = self.ignored.refused_by::<T>(&self.crd.versions[version]);
        conflicts.extend(refused.map(|field| format!("it takes no empty {field}, which ignore_fields would give it")));
        if !conflicts.is_empty() {
            self.refuse::<T>(version, conflicts.join("; "));
        }
    }

    fn refuse<T>(&mut self, version: usize, problem: String) {
        let (crd, version) = (self.crd.name.clone(), self.crd.versions[version].name.clone());
        self.error.get_or_insert(BuildError::Misfit { crd, version, type_name: type_name::<T>(), problem });
    }

    pub(super) fn index(&mut self, version: &str) -> Option<usize> {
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

/// As [`Builder::build`], for a CRD that is only read: one that a cluster has already, or that is assessed elsewhere.
pub fn build_unassessed(builder: Builder) -> Result<Webhook, BuildError> {
    builder.assemble()
}

/// As [`Builder::validate`], for a rules file, which knows what `fields` it reads.
pub fn validate_json(
    builder: Builder,
    version: &str,
    fields: Vec<FieldPath>,
    function: impl Fn(&Value, &Context<&Value>, &mut Report) + Send + Sync + 'static,
) -> Builder {
    let validator = Handlers::json_validator(Reads::only(fields), function);
    builder.register::<Value>(version, |on| on.validators.push(validator))
}

/// As [`Builder::defaults`], for a rules file, which knows what `fields` it reads and writes.
pub fn default_json(
    builder: Builder,
    version: &str,
    fields: Vec<FieldPath>,
    function: impl Fn(&mut Value, &Context<Value>) + Send + Sync + 'static,
) -> Builder {
    let mut defaulter = Handlers::defaulter(Extent::Whole, function);
    defaulter.reads = Reads::only(fields);
    builder.register::<Value>(version, |on| on.defaulters.push(defaulter))
}

/// How much speaks against `T` being the type of `version`, and not of `other`.
fn distance<T: Serialize + DeserializeOwned + 'static>(version: &Version, other: &Version) -> usize {
    // Versions can have the same fields, but kube's types also write their own `apiVersion`.
    let blank = decode::lenient::<T>(&other.schema, &Value::Object(Default::default()), Extent::Content, Filler::Low);
    let names_other =
        blank.typed.is_some_and(|it| decode::encode(&other.schema, &it)["apiVersion"] == *other.api_version);
    Fit::of::<T>(version).disagreements() + usize::from(names_other)
}
