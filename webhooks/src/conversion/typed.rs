//! A [`Mapping`] made of two functions between Rust types.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Mapping;
use crate::decode::{self, Filler};
use crate::schema::{Crd, Schema};

pub(crate) struct TypedMapping<Older, Newer, Forward, Backward> {
    pub crd: Arc<Crd>,
    pub older: usize,
    pub newer: usize,
    pub forward: Forward,
    pub backward: Backward,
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
        map(&self.crd.versions[self.older].schema, &self.crd.versions[self.newer].schema, older, &self.forward)
    }

    fn backward(&self, newer: &Value) -> Value {
        map(&self.crd.versions[self.newer].schema, &self.crd.versions[self.older].schema, newer, &self.backward)
    }
}

/// An object that lacks required fields is mapped twice, with different stand-ins for them. Whatever differs between
/// the results came from a stand-in, and is left out.
fn map<A: DeserializeOwned + 'static, B: Serialize>(
    from: &Schema,
    to: &Schema,
    object: &Value,
    function: impl Fn(A) -> B,
) -> Value {
    if let Some(typed) = decode::exact(object) {
        return decode::encode(to, &function(typed));
    }
    let [low, high] = [Filler::Low, Filler::High].map(|filler| {
        let typed = decode::lenient::<A>(from, object, filler).typed?;
        catch_unwind(AssertUnwindSafe(|| decode::encode(to, &function(typed)))).ok()
    });
    let (Some(Value::Object(low)), Some(high)) = (low, high) else { return Value::Null };
    let kept = low.into_iter().filter_map(|(name, value)| {
        let made_up = object.get(&name).is_none() && from.properties.contains_key(&name);
        let empty = (value.is_object() && object.get(&name).is_some()).then(|| Value::Object(Map::new()));
        let value = common(value, high.get(&name)?).or(empty).filter(|_| !made_up)?;
        Some((name, value))
    });
    Value::Object(kept.collect())
}

fn common(low: Value, high: &Value) -> Option<Value> {
    match (low, high) {
        (low, high) if low == *high => Some(low),
        (Value::Object(low), Value::Object(high)) => {
            let shared = |(name, low): (String, Value)| common(low, high.get(&name)?).map(|value| (name, value));
            let fields: Map<String, Value> = low.into_iter().filter_map(shared).collect();
            (!fields.is_empty()).then_some(Value::Object(fields))
        }
        (Value::Array(low), Value::Array(high)) if low.len() == high.len() => {
            let items: Vec<Value> = low.into_iter().zip(high).filter_map(|(low, high)| common(low, high)).collect();
            (!items.is_empty()).then_some(Value::Array(items))
        }
        _ => None,
    }
}
