//! Holding a result of `check -o json` against the API server's answer.

use serde_json::Value;

use crate::support::Reply;

/// How the two differ in verdict, defaults or causes, if they do.
pub fn difference(result: &Value, answer: &Result<Value, Reply>) -> Option<String> {
    let findings = &result["findings"];
    let ours: Vec<String> =
        findings.as_array().unwrap().iter().map(|found| format!("{}: {}", found["field"], found["message"])).collect();
    let ours = ours.join("; ");
    match (result["verdict"].as_str().unwrap(), answer) {
        ("valid", Ok(theirs)) => {
            let (ours, theirs) = (without_system_fields(&result["object"]), without_system_fields(theirs));
            (ours != theirs).then(|| format!("the defaults differ\n  ours:   {ours}\n  theirs: {theirs}"))
        }
        ("invalid", Err(refusal)) if matches!(refusal.code, 400 | 422) => {
            let errors: Vec<&Value> =
                findings.as_array()?.iter().filter(|found| found["severity"] == "error").collect();
            let mut causes = refusal.body["details"]["causes"].as_array().into_iter().flatten();
            let missed = causes.find(|cause| !is_summary(cause) && !errors.iter().any(|ours| same_cause(ours, cause)));
            missed.map(|cause| format!("a cause is missing\n  theirs: {cause}\n  ours:   {ours}"))
        }
        (verdict, Ok(_)) => Some(format!("the API server accepts what is {verdict} to us: {ours}")),
        (verdict, Err(refusal)) => {
            Some(format!("the API server refuses what is {verdict} to us: {}", refusal.message()))
        }
    }
}

fn without_system_fields(object: &Value) -> Value {
    let mut object = object.clone();
    for field in ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"] {
        object["metadata"].as_object_mut().unwrap().remove(field);
    }
    object
}

/// Whether a cause only follows from another.
fn is_summary(cause: &Value) -> bool {
    let message = cause["message"].as_str().unwrap_or_default();
    ["some validation rules were not checked", "(allOf)", "accessor error"].iter().any(|words| message.contains(words))
}

fn same_cause(ours: &Value, theirs: &Value) -> bool {
    let text = |value: &Value, name: &str| value[name].as_str().unwrap_or_default().to_owned();
    // The API server lists null among an enum's values, though it would refuse it.
    let (field, message) = (text(theirs, "field"), text(theirs, "message").replace(", \"null\"", ""));
    // In metadata we name the very label or owner, and use fewer words. Of two faults in a replica count we give one.
    if field.contains("metadata.")
        || field.ends_with(".kind")
        || field.ends_with(".apiVersion")
        || field.starts_with('.')
    {
        let parent = field.split_inclusive("ownerReferences").next().unwrap();
        return text(ours, "field").starts_with(parent.trim_start_matches('.'));
    }
    // A fault in anyOf, oneOf or not has its path in the message alone. Errors in CEL are worded by the evaluator.
    let same_field = field == text(ours, "field") || field == "<nil>";
    let wording =
        message.rsplit_once(" rule: ").map_or(&*message, |(_, rule)| rule).trim_start_matches("Invalid value: \"\": ");
    // Where a format is expected, the API server calls the type that it found by Go's name, or by none.
    let expected_type = wording.split_once(" must be of type ").and_then(|(_, rest)| rest.split_inclusive(':').next());
    let said = text(ours, "message");
    let same_words =
        expected_type.map_or_else(|| said.ends_with(wording), |name| said.contains(&format!(" of type {name}")));
    same_field && ours["reason"] == theirs["reason"] && (same_words || said.contains('…'))
}
