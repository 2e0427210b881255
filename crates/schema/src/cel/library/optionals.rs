use super::Called;
use crate::cel::failed;
use crate::cel::meter::Meter;
use crate::cel::value::Val::{self, List, Optional};

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    Ok(Some(match (name, arguments) {
        ("optional.none", []) => Optional(None),
        ("optional.ofNonZeroValue", [value]) if is_zero(value) => Optional(None),
        ("optional.of" | "optional.ofNonZeroValue", [value]) => Val::optional(Some(value.clone()))?,
        (".hasValue", [Optional(value)]) => Val::Bool(value.is_some()),
        (".value", [Optional(Some(value))]) => Val::clone(value),
        (".value", [Optional(None)]) => return failed("optional.none() dereference"),
        (".first", [List(list)]) => Val::optional(list.get(0).transpose()?)?,
        (".last", [List(list)]) => Val::optional(list.get(list.len().saturating_sub(1)).transpose()?)?,
        ("optional.unwrap" | ".unwrapOpt", [List(list)]) => {
            let mut present = Vec::new();
            for item in list.to_vec(meter)? {
                let Optional(value) = item else { return Ok(None) };
                present.extend(value.as_deref().cloned());
            }
            Val::list(present)?
        }
        _ => return Ok(None),
    }))
}

fn is_zero(value: &Val) -> bool {
    match value {
        Val::Null | Val::Bool(false) | Val::Int(0) | Val::Uint(0) | Val::Duration(0) => true,
        Val::Double(number) => *number == 0.0,
        Val::String(text) => text.is_empty(),
        Val::Bytes(bytes) => bytes.is_empty(),
        List(list) => list.len() == 0,
        Val::Map(map) => map.len() == 0,
        _ => false,
    }
}
