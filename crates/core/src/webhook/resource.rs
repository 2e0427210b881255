//! Registering functions on kube's types, which know their own group, version and kind.

use std::any::{TypeId, type_name};
use std::error::Error;

use crdhook_schema::{Crd, names};
use kube::Resource;
use kube::core::NamespaceResourceScope;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BuildError, Builder, Webhook};
use crate::admission::{Context, Report};

impl Webhook {
    /// Starts a webhook that defaults and validates a kind whose definition is not yours: a Pod, a Deployment, or
    /// another project's custom resource.
    ///
    /// `name` is that of its webhook configurations and ends the names of its hooks. Put it under a domain of yours,
    /// as in `pods.example.com`, since other programs have hooks for the same kind.
    pub fn for_resource<K: Resource<DynamicType = (), Scope: 'static>>(name: &str) -> Builder {
        let namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
        let crd = Crd::foreign(name, &K::api_version(&()), &K::kind(&()), &K::plural(&()), namespaced);
        let mut builder = Builder::new(crd);
        // A hook's name has three parts or more, and we supply one.
        let problem = names::dns_subdomain(name).err().map(|problem| problem.to_string());
        let problem = problem.or((!name.contains('.')).then(|| "must have a dot".into()));
        builder.error = problem.map(|problem| BuildError::InvalidName { name: name.into(), problem });
        builder
    }
}

/// These methods take each version from a type, such as kube's `CustomResource` derives, so that it cannot be wrong.
impl Builder {
    /// As [`convert`](Self::convert), between the versions of the two types.
    pub fn conversion<Older, Newer>(
        mut self,
        upgrade: impl Fn(Older) -> Newer + Send + Sync + 'static,
        downgrade: impl Fn(Newer) -> Older + Send + Sync + 'static,
    ) -> Self
    where
        Older: Resource<DynamicType = ()> + Serialize + DeserializeOwned + 'static,
        Newer: Resource<DynamicType = ()> + Serialize + DeserializeOwned + 'static,
    {
        let (older, newer) = (self.version_of::<Older>(), self.version_of::<Newer>());
        self.convert(&older, &newer, upgrade, downgrade)
    }

    /// As [`defaults`](Self::defaults), in the type's version.
    pub fn defaulter<K: Resource<DynamicType = ()> + Serialize + DeserializeOwned + 'static>(
        mut self,
        function: impl Fn(&mut K, &Context<K>) + Send + Sync + 'static,
    ) -> Self {
        let version = self.version_of::<K>();
        self.defaults(&version, function)
    }

    /// As [`validate`](Self::validate), in the type's version.
    pub fn validator<K: Resource<DynamicType = ()> + DeserializeOwned + 'static>(
        mut self,
        function: impl Fn(&K, &Context<K>, &mut Report) + Send + Sync + 'static,
    ) -> Self {
        let version = self.version_of::<K>();
        self.validate(&version, function)
    }

    /// As [`try_validate`](Self::try_validate), in the type's version.
    pub fn async_validator<K, F, E>(mut self, function: impl Fn(K, Context<K>) -> F + Send + Sync + 'static) -> Self
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + 'static,
        F: Future<Output = Result<Report, E>> + Send + 'static,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        let version = self.version_of::<K>();
        self.try_validate(&version, function)
    }

    /// As [`validate_delete`](Self::validate_delete), in the type's version.
    pub fn delete_validator<K: Resource<DynamicType = ()> + DeserializeOwned + 'static>(
        mut self,
        function: impl Fn(&K, &Context<K>, &mut Report) + Send + Sync + 'static,
    ) -> Self {
        let version = self.version_of::<K>();
        self.validate_delete(&version, function)
    }

    fn version_of<K: Resource<DynamicType = ()>>(&mut self) -> String {
        if K::group(&()) != self.crd.group || K::kind(&()) != self.crd.kind {
            self.error.get_or_insert(BuildError::Misfit {
                crd: self.crd.name.clone(),
                version: K::version(&()).into(),
                type_name: type_name::<K>(),
                problem: format!("it is a {} of {}", K::kind(&()), K::api_version(&())),
            });
        }
        K::version(&()).into()
    }
}
