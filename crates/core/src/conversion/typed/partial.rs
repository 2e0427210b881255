//! Mapping an object that lacks fields which the author's type cannot do without.
//!
//! The function is given stand-ins for them, and nothing that it makes of a stand-in may reach the result. That two
//! stand-ins give the same value proves little: `size > 100` is false of both 0 and 1. So a value is kept only if it is
//! the same for all stand-ins, *and* is seen to come from the object: it changes when the object's own values do.
//! Leaving out too much is safe, since the lossless layer saves whatever a mapping drops.

use crdhook_schema::{ListType, Schema};
use serde_json::{Map, Value};

use crate::decode::Filler;

/// From the largest stand-in down, since the author's type may hold less than its schema allows.
const CEILINGS: [i64; 4] = [1 << 52, i32::MAX as i64, i16::MAX as i64, i8::MAX as i64];

/// One call of the author's function.
pub(super) struct Trial {
    pub mapped: Value,
    /// How many values the type could not hold.
    pub unreadable: usize,
    pub has_stand_ins: bool,
}

pub(super) fn map(
    from: &Schema,
    to: &Schema,
    object: &Value,
    trial: &dyn Fn(&Value, Filler) -> Option<Trial>,
) -> Option<Value> {
    let low = trial(object, Filler::Low)?;
    if !low.has_stand_ins {
        return Some(low.mapped);
    }
    let high = trial(object, Filler::High)?;
    let far = |ceiling| trial(object, Filler::Far(ceiling)).filter(|far| far.unreadable <= low.unreadable);
    let far = CEILINGS.into_iter().find_map(far);
    let varied = [Vary::Numbers, Vary::Letters, Vary::Keys, Vary::Choices].map(|what| {
        let mut object = object.clone();
        vary(what, from, &mut object, &[], false);
        trial(&object, Filler::Low)
    });
    let evidence = Evidence {
        sent: Some(object),
        other_stand_ins: [&high].into_iter().chain(&far).map(|trial| &trial.mapped).collect(),
        other_values: varied.iter().flatten().map(|trial| &trial.mapped).collect(),
    };
    evidence.keep(Some(to), &low.mapped)
}

/// What stands at one path in the object, and in the results of the other trials.
struct Evidence<'a> {
    sent: Option<&'a Value>,
    other_stand_ins: Vec<&'a Value>,
    other_values: Vec<&'a Value>,
}

impl<'a> Evidence<'a> {
    /// As much of `value` as comes from the object.
    fn keep(&self, schema: Option<&Schema>, value: &Value) -> Option<Value> {
        match value {
            Value::Object(fields) => {
                let kept = fields.iter().filter_map(|(name, field)| {
                    let schema = schema.and_then(|schema| schema.child(name));
                    Some((name.clone(), self.at(|other| other.get(name))?.keep(schema, field)?))
                });
                let kept: Map<String, Value> = kept.collect();
                (!kept.is_empty() || self.sent.is_some_and(Value::is_object)).then_some(kept.into())
            }
            Value::Array(items) if !items.is_empty() => {
                let kept = items.iter().enumerate().filter_map(|(index, item)| {
                    self.at(|other| other.as_array().filter(|other| other.len() == items.len())?.get(index))?
                        .keep_item(schema, item)
                });
                Some(kept.collect::<Vec<_>>()).filter(|kept| !kept.is_empty()).map(Value::Array)
            }
            _ => {
                let is_real = self.sent == Some(value) || self.other_values.iter().any(|other| *other != value);
                (is_real && self.agrees_on(value)).then(|| value.clone())
            }
        }
    }

    /// An item of a keyed list needs its keys, even those that the function sets to a constant.
    fn keep_item(&self, list: Option<&Schema>, item: &Value) -> Option<Value> {
        let mut kept = self.keep(list.and_then(|list| list.items.as_deref()), item)?;
        if let Value::Object(fields) = &mut kept {
            for (key, value) in list.map_or(&[][..], keys).iter().filter_map(|key| Some((key, item.get(key)?))) {
                if self.at(|other| other.get(key)).is_some_and(|evidence| evidence.agrees_on(value)) {
                    fields.insert(key.clone(), value.clone());
                }
            }
        }
        Some(kept)
    }

    fn agrees_on(&self, value: &Value) -> bool {
        self.other_stand_ins.iter().all(|other| *other == value)
    }

    /// One step down. `None` if it depends on the stand-ins whether anything is there.
    fn at(&self, step: impl Fn(&'a Value) -> Option<&'a Value>) -> Option<Self> {
        Some(Self {
            sent: self.sent.and_then(&step),
            other_stand_ins: self.other_stand_ins.iter().copied().map(&step).collect::<Option<_>>()?,
            other_values: self.other_values.iter().copied().filter_map(&step).collect(),
        })
    }
}

/// Each sort of value is varied apart from the others, which may decide where in the result it goes.
#[derive(Clone, Copy, PartialEq)]
enum Vary {
    /// Numbers, and the digits in texts.
    Numbers,
    Letters,
    /// The keys of lists' items.
    Keys,
    /// Booleans and enums.
    Choices,
}

/// Changes each value of that sort a little, so that it is likely to parse as before.
fn vary(what: Vary, schema: &Schema, value: &mut Value, item_keys: &[String], is_key: bool) {
    let choices = schema.choices();
    let varies = |sort| what == if is_key { Vary::Keys } else { sort };
    match value {
        Value::Object(fields) => {
            let open = Schema::default();
            for (name, field) in fields {
                if let Some(child) = schema.child(name).or(Some(&open).filter(|_| schema.properties.is_empty())) {
                    vary(what, child, field, &[], item_keys.contains(name));
                }
            }
        }
        Value::Array(items) => {
            let item_schema = schema.items.as_deref().unwrap_or(schema);
            items.iter_mut().for_each(|item| vary(what, item_schema, item, keys(schema), false));
        }
        _ if let Some(choices) = choices => {
            if let Some(other) = choices.iter().find(|choice| varies(Vary::Choices) && *choice != value) {
                *value = other.clone();
            }
        }
        Value::Bool(flag) => *flag ^= varies(Vary::Choices),
        Value::Number(number) if varies(Vary::Numbers) => {
            *value = number.as_i64().map_or_else(|| number.as_f64().map(|it| it / 2.0).into(), |it| (it ^ 1).into());
        }
        Value::String(text) if varies(Vary::Numbers) && !is_key => {
            *text = text
                .chars()
                .map(|it| {
                    if it == '1' {
                        '2'
                    } else if it.is_ascii_digit() {
                        '1'
                    } else {
                        it
                    }
                })
                .collect();
        }
        Value::String(text) if varies(Vary::Letters) => {
            let other = |it: char| {
                if it == 'a' {
                    'b'
                } else if it.is_alphabetic() {
                    'a'
                } else {
                    it
                }
            };
            *text =
                if text.contains(char::is_alphabetic) { text.chars().map(other).collect() } else { format!("{text}a") };
        }
        _ => {}
    }
}

fn keys(list: &Schema) -> &[String] {
    if let ListType::Map(keys) = &list.list_type { keys } else { &[] }
}
