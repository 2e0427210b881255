//! `format.dns1123Label().validate(name)` and its kin.

use super::Called;
use super::strings::texts;
use crate::cel::meter::Meter;
use crate::cel::value::{NamedFormat, Val};
use crate::names::InvalidName;
use crate::{format, names};

/// A `Prefix` format checks the [completed](names::completed) name.
static FORMATS: [NamedFormat; 13] = [
    NamedFormat { name: "byte", pattern_length: 84, check: |text| by_schema("byte", text, "invalid base64") },
    NamedFormat { name: "date", pattern_length: 71, check: |text| by_schema("date", text, "invalid date") },
    NamedFormat { name: "datetime", pattern_length: 71, check: |text| by_schema("datetime", text, "invalid datetime") },
    NamedFormat { name: "dns1035Label", pattern_length: 30, check: names::dns_1035_label },
    NamedFormat { name: "dns1035LabelPrefix", pattern_length: 30, check: names::dns_1035_label },
    NamedFormat { name: "dns1123Label", pattern_length: 30, check: names::dns_label },
    NamedFormat { name: "dns1123LabelPrefix", pattern_length: 30, check: names::dns_label },
    NamedFormat { name: "dns1123Subdomain", pattern_length: 60, check: names::dns_subdomain },
    NamedFormat { name: "dns1123SubdomainPrefix", pattern_length: 60, check: names::dns_subdomain },
    NamedFormat { name: "labelValue", pattern_length: 40, check: names::label_value },
    NamedFormat { name: "qualifiedName", pattern_length: 60, check: names::label_key },
    NamedFormat { name: "uri", pattern_length: 1103, check: |text| by_schema("uri", text, "invalid URI for request") },
    NamedFormat {
        name: "uuid",
        pattern_length: 70,
        check: |text| by_schema("uuid", text, "does not match the UUID format"),
    },
];

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    let named = |name: &str| FORMATS.iter().find(|format| format.name == name).map(Val::Format);
    match (name, arguments) {
        ("format.named", [Val::String(name)]) => Val::optional(named(name)).map(Some),
        (".validate", [Val::Format(format), Val::String(text)]) => {
            meter.charge(text.len())?;
            let completed = format.name.ends_with("Prefix").then(|| names::completed(text));
            let problem = (format.check)(completed.as_deref().unwrap_or(text)).err();
            Val::optional(problem.map(|problem| texts([&*problem.0], meter)).transpose()?).map(Some)
        }
        (_, []) => Ok(name.strip_prefix("format.").and_then(named)),
        _ => Ok(None),
    }
}

fn by_schema(name: &str, text: &str, problem: &str) -> Result<(), InvalidName> {
    names::require(format::checker(name).is_some_and(|check| check(text)), || problem)
}
