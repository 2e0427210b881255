//! `verify --webhook` on other people's webhooks, each with one of the usual faults. A real API server confirms what it
//! finds.

use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{ControlPlane, Output, Process, foreign_webhook, free_port, program, run};

const KEY: &str = "example.com/conversion-data";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    DropsField,
    OneAnnotation,
    RestoresStaleData,
    FailsOnPartialObject,
    WrongUnit,
}

/// `seconds` in v1 is `millis` in v2. `a` and `b` are v2's alone, where the fault needs fields to lose.
fn crd(group: &str, hides_fields: bool, url: &str, ca: &str) -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer", "minimum": 1, "maximum": 9}));
    let version = |name: &str, fields: Value| {
        let spec = json!({"type": "object", "required": ["name"], "properties": fields});
        let schema = json!({"type": "object", "required": ["spec"], "properties": {"spec": spec}});
        json!({"name": name, "served": true, "storage": name == "v2", "schema": {"openAPIV3Schema": schema}})
    };
    let mut newer = json!({"name": text, "millis": {"type": "integer", "enum": [1000, 2000, 5000]}});
    if hides_fields {
        (newer["a"], newer["b"]) = (text.clone(), text.clone());
    }
    let webhook =
        json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": url, "caBundle": STANDARD.encode(ca)}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("jobs.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Job", "plural": "jobs"},
            "conversion": {"strategy": "Webhook", "webhook": webhook},
            "versions": [version("v1", json!({"name": text, "seconds": number})), version("v2", newer)],
        },
    })
}

fn convert(fault: Fault, mut object: Value, desired: &Value) -> Option<Value> {
    let is_up = desired.as_str()?.ends_with("v2");
    let factor = if fault == Fault::WrongUnit { 60 } else { 1000 };
    let saved = object.pointer_mut("/metadata/annotations").and_then(|all| all.as_object_mut()?.remove(KEY));
    let saved: Value = saved.and_then(|text| serde_json::from_str(text.as_str()?).ok()).unwrap_or_default();
    let spec = object["spec"].clone();
    if fault == Fault::FailsOnPartialObject {
        spec.get("name")?;
    }
    if let Some(fields) = object.get_mut("spec").and_then(Value::as_object_mut) {
        let (from, to) = if is_up { ("seconds", "millis") } else { ("millis", "seconds") };
        let number = fields.remove(from).and_then(|number| number.as_i64());
        fields.extend(number.map(|number| (to.into(), json!(if is_up { number * factor } else { number / factor }))));
        fields.retain(|name, _| !["a", "b"].contains(&name.as_str()));
        let restored = if fault == Fault::RestoresStaleData { &["name"][..] } else { &["a", "b"] };
        fields.extend(restored.iter().filter_map(|&name| Some((name.into(), saved.get(name)?.clone()))));
    }
    if !is_up && matches!(fault, Fault::OneAnnotation | Fault::RestoresStaleData) {
        object["metadata"]["annotations"][KEY] = spec.to_string().into();
    }
    object["apiVersion"] = desired.clone();
    object["metadata"] = object["metadata"].as_object().cloned().unwrap_or_default().into();
    Some(object)
}

fn crdhook(mut command: Command, folder: &Path, args: &str) -> Output {
    tokio::task::block_in_place(|| run(command.current_dir(folder).args(args.split(' ')), ""))
}

#[tokio::test(flavor = "multi_thread")]
async fn each_fault_is_found_and_a_real_api_server_confirms_it() {
    let plane = ControlPlane::shared();
    for (number, (fault, wrong)) in [
        (Fault::DropsField, "lost"),
        (Fault::OneAnnotation, "pruning"),
        (Fault::RestoresStaleData, "notAsWritten"),
        (Fault::FailsOnPartialObject, "failed"),
        (Fault::WrongUnit, "disagrees"),
    ]
    .into_iter()
    .enumerate()
    {
        let (folder, (url, ca)) =
            (tempfile::tempdir().unwrap(), foreign_webhook(move |object, to| convert(fault, object, to)));
        let crd = crd(
            &format!("stand-in-{number}.example.com"),
            matches!(fault, Fault::DropsField | Fault::OneAnnotation),
            &url,
            &ca,
        );
        let rules = "conversions: [{from: v1, to: v2, rules: [move: {from: spec.seconds, to: spec.millis, cast: {from: seconds, to: milliseconds}}]}]";
        let pair = "pairs: [{v1: {spec: {name: a, seconds: 2}}, v2: {spec: {name: a, millis: 2000}}}]";
        for (name, text) in
            [("crd.json", &*crd.to_string()), ("ca.crt", &ca), ("rules.yaml", rules), ("pair.yaml", pair)]
        {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let offline = |args: &str| crdhook(Command::new(program("crdhook")), folder.path(), args);
        let with_rules = if fault == Fault::WrongUnit { " --rules rules.yaml" } else { "" };
        let found = offline(&format!(
            "verify --crd crd.json --webhook {url} --webhook-ca ca.crt --cases 300 -o json --save-failures found.yaml{with_rules}"
        ));
        let violations = serde_json::from_str::<Value>(&found.stdout).expect(&found.stderr)[0]["violations"].take();
        let of_its_kind = violations.as_array().unwrap().iter().filter(|violation| violation["wrong"] == wrong);
        let stores_v1 = of_its_kind.map(|violation| violation["stored"] == "v1").min();
        assert!(found.code == 1 && stores_v1.is_some(), "{fault:?}: {violations:#}");
        let is_expected = |it: &Value| it["wrong"] == wrong && Some(it["stored"] == "v1") == stores_v1;

        // The model tries each version as the stored one, and the API server must store the same.
        let mut installed = crd.clone();
        for version in installed["spec"]["versions"].as_array_mut().unwrap() {
            version["storage"] = (Some(version["name"] == "v1") == stores_v1).into();
        }
        plane.install_crd(&installed).await;
        let scenarios = if fault == Fault::WrongUnit { "pair.yaml" } else { "found.yaml" };
        let confirmed = crdhook(
            plane.command(program("crdhook")),
            folder.path(),
            &format!("test --cluster --crd crd.json -o json {scenarios}"),
        );
        let results = serde_json::from_str::<Value>(&confirmed.stdout).expect(&confirmed.stderr)["results"].take();
        let expected = violations.as_array().unwrap().iter().map(is_expected);
        for (result, _) in
            results.as_array().unwrap().iter().zip(expected).filter(|(_, it)| *it || fault == Fault::WrongUnit)
        {
            assert_eq!(result["severity"], "error", "{fault:?} is not confirmed: {results:#}");
        }
        // The failure has become a test. Sound rules pass it, unless the fault let through a write that drops the name.
        let sound = offline(&format!("test --crd crd.json --rules rules.yaml {scenarios}")).stdout;
        let nameless = ["spec.name: Required value", "spec: Required value"].map(|fault| sound.matches(fault).count());
        let (failed, all) = (nameless[0] + nameless[1], results.as_array().unwrap().len());
        assert!(sound.contains(&format!(": {} passed, {failed} failed", all - failed)), "{sound}");
        assert!(failed < all || fault == Fault::FailsOnPartialObject, "{sound}");
        plane.delete_crd(crd["metadata"]["name"].as_str().unwrap()).await;

        if fault == Fault::DropsField {
            let allowed = format!(
                "verify --crd crd.json --webhook {url} --insecure-skip-tls-verify --cases 60 --allow spec.a --allow spec.b"
            );
            assert!(offline(&allowed).success().contains("note: "));
            assert!(offline(&format!("verify --crd crd.json --webhook {url}")).stderr.contains("--webhook-ca"));
            let nothing = offline("verify --crd crd.json");
            assert!(nothing.code == 2 && nothing.stderr.contains("nothing to convert with"), "{nothing:?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn our_own_server_passes_but_for_the_status_that_only_its_guard_saves() {
    let (folder, port, probe_port) = (crate::support::repository("tests/fixtures/small"), free_port(), free_port());
    let mut serve = Command::new(program("crdhook"));
    serve.current_dir(&folder).args(["serve", "--rules=rules.yaml", "--metrics-bind-address=0"]);
    serve.args([format!("--webhook-port={port}"), format!("--health-probe-bind-address=127.0.0.1:{probe_port}")]);
    let mut process = Process::spawn(&mut serve);
    process.ready(probe_port).await;
    let args = format!(
        "verify --rules rules.yaml --webhook https://127.0.0.1:{port}/convert --insecure-skip-tls-verify --cases 40"
    );
    // With no guard registered it saves no status, which one of the six CRDs would need.
    let report = crdhook(Command::new(program("crdhook")), &folder, &args).stdout;
    let failures = Vec::from_iter(report.split("FAILED: ").skip(1));
    assert!(failures.iter().all(|it| it.lines().nth(1).unwrap().contains("there and back, status.")), "{report}");
    assert_eq!(report.matches("all four laws hold").count(), 5, "{report}");
    assert!(report.contains("probes.small.example.com: laws are broken"), "{report}");
}
