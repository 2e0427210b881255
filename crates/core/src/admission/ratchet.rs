//! Ratcheting: an update is not refused for a fault that it did not bring.

use std::collections::HashMap;

use crdhook_schema::{Fault, FaultKind, Segment};
use serde_json::Value;

/// A fault, with the value that it is about.
#[derive(PartialEq)]
pub(super) struct FaultAtValue {
    pub fault: Fault,
    value: Option<Value>,
}

/// What makes two faults the same. An item may have moved within its list.
type Identity<'a> = (Vec<Option<&'a str>>, FaultKind, &'a str, Option<&'a Value>);

impl FaultAtValue {
    pub fn new(fault: Fault, object: &Value) -> Self {
        // A fault of the whole object is about its content; the metadata changes with every write.
        let value = match (fault.path.segments(), object) {
            ([], Value::Object(fields)) => {
                let content = fields.iter().filter(|(name, _)| *name != "metadata");
                Some(content.map(|(name, value)| (name.clone(), value.clone())).collect())
            }
            _ => fault.path.find(object).cloned(),
        };
        Self { fault, value }
    }

    fn identity(&self) -> Identity<'_> {
        let names = self.fault.path.iter().map(Segment::name);
        (names.collect(), self.fault.kind, &self.fault.detail, self.value.as_ref())
    }
}

/// Splits `faults` into those that are not among `earlier`, and those that are and may be ratcheted.
pub(super) fn split(faults: Vec<FaultAtValue>, earlier: &[FaultAtValue]) -> (Vec<FaultAtValue>, Vec<FaultAtValue>) {
    let mut allowance: HashMap<Identity, usize> = HashMap::new();
    earlier.iter().for_each(|found| *allowance.entry(found.identity()).or_default() += 1);
    let mut take = |identity| allowance.get_mut(&identity).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    let mut known =
        faults.iter().map(|found| found.fault.ratchet && take(found.identity())).collect::<Vec<_>>().into_iter();
    drop(allowance);
    faults.into_iter().partition(|_| known.next() == Some(false))
}
