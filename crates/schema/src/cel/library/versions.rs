//! Semantic versions.

use std::rc::Rc;

use semver::Version;

use super::{Called, charge_arguments, comparison, not_a};
use crate::cel::meter::Meter;
use crate::cel::value::Val::{self, Bool, Int, Semver};

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    charge_arguments(arguments, meter)?;
    Ok(Some(match (name, arguments) {
        ("semver" | "isSemver", [Val::String(text)] | [Val::String(text), Bool(_)]) => {
            let version = if let [_, Bool(true)] = arguments { parse_loosely(text) } else { text.parse().ok() };
            match name {
                "isSemver" => Bool(version.is_some()),
                _ => Semver(Rc::new(version.ok_or_else(|| not_a("a semantic version", text))?)),
            }
        }
        (".major", [Semver(version)]) => Int(version.major.cast_signed()),
        (".minor", [Semver(version)]) => Int(version.minor.cast_signed()),
        (".patch", [Semver(version)]) => Int(version.patch.cast_signed()),
        (_, [Semver(left), Semver(right)]) => {
            meter.charge_text(left.pre.len())?;
            return Ok(comparison(name, left.cmp_precedence(right)));
        }
        _ => return Ok(None),
    }))
}

/// Allows a leading `v`, leading zeros, and missing minor and patch numbers.
fn parse_loosely(text: &str) -> Option<Version> {
    fn without_zeros(mut part: &str) -> &str {
        while let [b'0', b'0'..=b'9', ..] = part.as_bytes() {
            part = &part[1..];
        }
        part
    }
    let mut parts: Vec<&str> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(without_zeros).collect();
    parts.resize(3, "0");
    parts.join(".").parse().ok()
}
