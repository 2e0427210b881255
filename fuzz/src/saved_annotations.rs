//! Saved annotations, which any writer can forge. The input is a line `VERSION SPEC`, with the spec as JSON, and
//! then a line `VERSION NAME VALUE` for each annotation.

use crdhook::FaultKind;
use crdhook::schema::{Version, names};
use crdhook::verify::Verifier;
use serde_json::{Value, json};

use super::fixture::{CRD, WEBHOOK};

pub fn check(input: &[u8]) {
    let Some((home, mut object, mut plain)) = parse(input) else { return };
    if may_tell_of_pruning(&object) {
        CRD.versions.iter().for_each(|away| _ = convert(&object, away));
        object = match WEBHOOK.mutate(object, None) {
            Ok(admitted) => admitted,
            Err(faults) => return assert!(faults.iter().all(|fault| fault.kind == FaultKind::Forbidden), "{faults:?}"),
        };
        home.prune(&mut object);
        plain["spec"] = object["spec"].clone();
    }
    let well_formed = home.validate(&object).is_empty() && !has_null(&object["spec"]);
    for away in CRD.versions.iter().filter(|away| away.name != home.name) {
        let there = convert(&object, away);
        assert_eq!(there["metadata"]["name"], "a");
        assert_eq!(there["status"], convert(&plain, away)["status"], "status cannot be forged");
        for key in there["metadata"]["annotations"].as_object().into_iter().flat_map(|all| all.keys()) {
            assert_eq!(names::annotation_key(key), Ok(()), "{key}");
        }
        let back = convert(&there, home);
        // A saved field that the schema lacks is taken for a newer CRD's, which the API server would keep.
        let well_formed = well_formed && WEBHOOK.convert(object.clone(), &away.name).is_ok_and(|whole| whole == there);
        if well_formed {
            assert_eq!(back["spec"], object["spec"], "what a client wrote it reads back, by way of {there}");
        }
        if well_formed && !has_null(&there["spec"]) {
            assert_eq!(convert(&back, away)["spec"], there["spec"], "there and back, by way of {back}");
        }
    }
    let guarded = WEBHOOK.mutate(plain.clone(), Some(&object)).expect("the object is of this CRD");
    assert_eq!(guarded["metadata"]["name"], "a");
    if well_formed && object == plain {
        Verifier::new(&WEBHOOK).seed(input.len() as u64).cases(0).objects(vec![object]).run().assert_passed();
    }
}

/// Conversion has to believe an index or an order that names what is gone, so only the guard can make such a forgery
/// harmless.
fn may_tell_of_pruning(object: &Value) -> bool {
    let mut keys = object["metadata"]["annotations"].as_object().into_iter().flat_map(|all| all.keys());
    keys.any(|key| key.ends_with("/saved_index") || key.ends_with("_order"))
}

/// The version, and the object with its annotations and without.
fn parse(input: &[u8]) -> Option<(&'static Version, Value, Value)> {
    let mut lines = str::from_utf8(input).ok()?.lines();
    let (version, spec) = lines.next()?.split_once(' ')?;
    let (version, spec) = (CRD.version(version)?, serde_json::from_str::<Value>(spec).ok()?);
    let mut plain =
        json!({"apiVersion": version.api_version, "kind": CRD.kind, "metadata": {"name": "a"}, "spec": spec});
    version.prune(&mut plain);
    let mut object = plain.clone();
    for line in lines {
        let [owner, name, value] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
        let key = format!("{owner}.{}/{name}", CRD.name);
        // The API server lets no other key through.
        if names::annotation_key(&key).is_ok() {
            object["metadata"]["annotations"][key] = value.into();
        }
    }
    Some((version, object, plain))
}

/// An annotation can restore a field that the schema lacks, which the API server then prunes.
fn convert(object: &Value, version: &Version) -> Value {
    let mut converted = WEBHOOK.convert(object.clone(), &version.name).expect("no content makes a conversion fail");
    version.prune(&mut converted);
    converted
}

/// Apply sends `null` for an object that it has emptied, so a `null` may come back as `{}`.
fn has_null(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(has_null),
        Value::Array(items) => items.iter().any(has_null),
        other => other.is_null(),
    }
}
