//! `verify --webhook` and `test --webhook` on a stand-in for a Go webhook. Each object is decoded into typed structs, with
//! `omitempty`, pointers, struct values and `metav1`'s types as Go has them, and is encoded from those.

mod server;

use std::process::Command;

use crdhook_schema::golang;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Output, program, run};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    DropsStatus,
    /// `Replicas int32` where it should be `*int32`.
    PlainInteger,
    /// `ConvertFrom` forgets a field.
    ForgetsField,
    /// `ConvertTo` dereferences a nil pointer.
    Panics,
    /// The schema lacks the pattern that `metav1.Duration` needs.
    UnparsableValue,
}

/// `spec.note` in v1 is `spec.display.remark` in v2.
fn crd(fault: Option<Fault>) -> Value {
    let (text, object) = (json!({"type": "string"}), |fields: Value| json!({"type": "object", "properties": fields}));
    let pattern = (fault != Some(Fault::UnparsableValue)).then_some("^([0-9]{1,3}(s|m|h)){1,2}$");
    let version = |name: &str, (own, schema): (&str, Value)| {
        let spec = object(json!({
            own: schema, "paused": {"type": "boolean"}, "hosts": {"type": "array", "items": text},
            "replicas": {"type": "integer", "format": "int32", "minimum": 0, "maximum": 99, "default": 1},
            "interval": {"type": "string", "pattern": pattern},
        }));
        let status = object(json!({"phase": text, "since": {"type": "string", "format": "date-time"}}));
        json!({"name": name, "served": true, "storage": name == "v2", "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": object(json!({"spec": spec, "status": status}))}})
    };
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "jobs.example.com"},
        "spec": {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Job", "plural": "jobs"},
            "versions": [version("v1", ("note", text.clone())), version("v2", ("display", object(json!({"remark": text}))))]}})
}

fn convert(fault: Option<Fault>, object: &Value, desired: &str) -> Result<Value, String> {
    let (spec, status, is_up) = (&object["spec"], &object["status"], desired.ends_with("v2"));
    let omit_empty = |mut fields: Value| {
        let is_empty = |value: &Value| [json!(null), json!(false), json!(0), json!(""), json!([])].contains(value);
        fields.as_object_mut().unwrap().retain(|_, value| !is_empty(value));
        fields
    };
    let interval = spec["interval"].as_str().map(|text| {
        let seconds = golang::duration(text).ok_or(format!("time: invalid duration {text:?}"))? / 1_000_000_000;
        Ok::<_, String>(match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
            (0, 0, seconds) => format!("{seconds}s"),
            (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
            (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
        })
    });
    let mut new = omit_empty(
        json!({"paused": spec["paused"], "hosts": spec["hosts"], "interval": interval.transpose()?, "replicas": spec["replicas"]}),
    );
    if spec["replicas"] == 0 && fault != Some(Fault::PlainInteger) {
        new["replicas"] = 0.into();
    }
    match fault {
        Some(Fault::Panics) if is_up && spec["interval"].is_null() => {
            return Err("internal error occurred during conversion".into());
        }
        Some(Fault::ForgetsField) if !is_up => {}
        _ if is_up => new["display"] = omit_empty(json!({"remark": spec["note"]})),
        _ => json_patch::merge(&mut new, &omit_empty(json!({"note": spec["display"]["remark"]}))),
    }
    let since = status["since"]
        .as_str()
        .map(|text| chrono::DateTime::parse_from_rfc3339(text).map_err(|error| error.to_string()));
    let since = since.transpose()?.map(|time| time.to_utc().to_rfc3339_opts(chrono::SecondsFormat::Secs, true));
    let mut status =
        omit_empty(json!({"phase": if fault == Some(Fault::DropsStatus) { &Value::Null } else { &status["phase"] }}));
    status["since"] = since.into();
    let mut metadata = object["metadata"].clone();
    metadata["creationTimestamp"] = object["metadata"]["creationTimestamp"].clone();
    Ok(json!({"apiVersion": desired, "kind": "Job", "metadata": metadata, "spec": new, "status": status}))
}

struct Project {
    folder: TempDir,
    url: String,
}

impl Project {
    fn new(fault: Option<Fault>, closes: bool) -> Self {
        let (url, certificate) = server::serve(move |object: &Value, to: &str| convert(fault, object, to), closes);
        let folder = tempfile::tempdir().unwrap();
        let pair = "pairs: [{v1: {spec: {note: a, paused: false}}, v2: {spec: {display: {remark: a}}}}]";
        let other = server::serve(|_: &Value, _: &str| Err(String::new()), true).1;
        for (name, text) in [
            ("crd.json", &*crd(fault).to_string()),
            ("tls.crt", &certificate),
            ("other.crt", &other),
            ("pair.yaml", pair),
        ] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Self { folder, url }
    }

    fn crdhook(&self, arguments: &str) -> Output {
        let mut command = Command::new(program("crdhook"));
        run(
            command.current_dir(&self.folder).args(arguments.split(' ')).args([
                "--crd=crd.json",
                "--webhook",
                &self.url,
            ]),
            "",
        )
    }
}

#[test]
fn a_sound_webhook_passes_with_one_note_for_all_that_is_harmless() {
    let project = Project::new(None, false);
    for seed in 0..std::env::var("SEEDS").map_or(1, |count| count.parse().unwrap()) {
        let report = project.crdhook(&format!("verify --webhook-ca tls.crt --cases 400 --seed {seed}")).success();
        assert_eq!(report.matches(" harmless differences").count(), 1, "{report}");
    }
}

#[test]
fn each_planted_fault_is_found_at_its_field() {
    for (fault, wrong, field) in [
        (Fault::DropsStatus, "lost", "status.phase"),
        (Fault::PlainInteger, "notAsWritten", "spec.replicas"),
        (Fault::ForgetsField, "notAsWritten", "spec.note"),
        (Fault::Panics, "failed", ""),
        (Fault::UnparsableValue, "failed", "spec.interval"),
    ] {
        let project = Project::new(Some(fault), false);
        let output = project.crdhook("verify --webhook-ca tls.crt --cases 100 -o json");
        let violations = serde_json::from_str::<Value>(&output.stdout).expect(&output.stderr)[0]["violations"].take();
        let found = violations.as_array().unwrap();
        assert!(
            output.code == 1 && found.iter().any(|it| it["wrong"] == wrong && it["field"] == field),
            "{fault:?}: {violations:#}"
        );
        if matches!(fault, Fault::PlainInteger | Fault::UnparsableValue) {
            assert_eq!(found.len(), 1, "{violations:#}");
            let report = project.crdhook(&format!("verify --webhook-ca tls.crt --cases 100 --allow {field}")).success();
            assert!(report.contains("and 100 writes") || report.contains("writes that were refused"), "{report}");
        }
    }
}

#[test]
fn test_takes_the_certificates_and_replies_that_the_api_server_takes() {
    let project = Project::new(None, true);
    assert!(project.crdhook("test --webhook-ca tls.crt pair.yaml").success().contains("1 passed"));
    let stranger = project.crdhook("test --webhook-ca other.crt pair.yaml");
    assert!(stranger.code == 2 && stranger.stderr.contains("certificate"), "{stranger:?}");
    let misnamed = Project { url: project.url.replace("127.0.0.1", "localhost"), ..project }
        .crdhook("test --webhook-ca tls.crt pair.yaml");
    assert!(misnamed.code == 2 && misnamed.stderr.contains("not valid for name"), "{misnamed:?}");
    assert_eq!(Project::new(Some(Fault::ForgetsField), true).crdhook("test --webhook-ca tls.crt pair.yaml").code, 1);
}
