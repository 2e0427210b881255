//! A [`Mapping`] made of two functions between Rust types.

mod partial;

use std::marker::PhantomData;
use std::sync::Arc;

use crdhook_schema::{Crd, FieldPath, panics};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::partial::Trial;
use super::Mapping;
use crate::decode::{self, Extent, Filler, Ignored};

pub(crate) struct TypedMapping<Older, Newer, Forward, Backward> {
    pub crd: Arc<Crd>,
    pub older: usize,
    pub newer: usize,
    pub forward: Forward,
    pub backward: Backward,
    pub extent: Extent,
    pub ignored: Ignored,
    pub types: PhantomData<fn(Older) -> Newer>,
}

impl<Older, Newer, Forward, Backward> Mapping for TypedMapping<Older, Newer, Forward, Backward>
where
    Older: Serialize + DeserializeOwned + 'static,
    Newer: Serialize + DeserializeOwned + 'static,
    Forward: Fn(Older) -> Newer + Send + Sync,
    Backward: Fn(Newer) -> Older + Send + Sync,
{
    fn forward(&self, older: &Value) -> Value {
        self.map([self.older, self.newer], older, &self.forward)
    }

    fn backward(&self, newer: &Value) -> Value {
        self.map([self.newer, self.older], newer, &self.backward)
    }

    fn ignores_metadata_and_status(&self) -> bool {
        self.extent == Extent::Content
    }

    fn rewrites(&self) -> Option<Vec<FieldPath>> {
        self.touches()
    }

    fn touches(&self) -> Option<Vec<FieldPath>> {
        let schemas = [self.older, self.newer].map(|version| &self.crd.versions[version].schema);
        (!self.ignored.is_empty()).then(|| self.ignored.complement(schemas))
    }
}

impl<Older, Newer, Forward, Backward> TypedMapping<Older, Newer, Forward, Backward> {
    fn map<A: DeserializeOwned + 'static, B: Serialize>(
        &self,
        versions: [usize; 2],
        whole: &Value,
        function: impl Fn(A) -> B,
    ) -> Value {
        let emptied = (!self.ignored.is_empty()).then(|| self.ignored.emptied(whole));
        let object = emptied.as_ref().unwrap_or(whole);
        let [from, to] = versions.map(|version| &self.crd.versions[version].schema);
        let trial = |object: &Value, filler: Filler| {
            let decoded = decode::lenient::<A>(from, object, self.extent, filler);
            let typed = decoded.typed?;
            let mapped = panics::catch(|| decode::encode(to, &function(typed))).ok()?;
            Some(Trial { mapped, unreadable: decoded.faults.len(), has_stand_ins: decoded.has_stand_ins })
        };
        let mut mapped = match decode::exact(object, self.extent) {
            Some(typed) => decode::encode(to, &function(typed)),
            None => partial::map(from, to, object, &trial).unwrap_or_default(),
        };
        let copied: &[&str] = match self.extent {
            Extent::Whole => &[],
            Extent::Written => &["status"],
            Extent::Content => &["apiVersion", "kind", "metadata", "status"],
        };
        if let Value::Object(fields) = &mut mapped {
            for &name in copied {
                match object.get(name) {
                    Some(value) => fields.insert(name.into(), value.clone()),
                    None => fields.remove(name),
                };
            }
        }
        self.ignored.copied(whole, mapped)
    }
}
