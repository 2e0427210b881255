//! `doctor` on an installation that is broken in one way after another.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{ControlPlane, HELLO_CRD, Serving, eventually, old_fixture, program, run, tls_files};

/// Waits for a finding with that verdict, whose check, message and advice hold all of the words.
async fn finds(plane: &ControlPlane, verdict: &str, words: &[&str]) {
    eventually(&format!("doctor to say {words:?}"), async || {
        let output = run(plane.command(program("hello-webhook")).args(["doctor", "--output=json"]), "");
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        let findings = report["findings"].as_array().unwrap();
        assert_eq!(output.code, i32::from(findings.iter().any(|finding| finding["verdict"] == "fault")));
        assert!(findings.iter().all(|finding| finding["advice"].is_string() == (finding["verdict"] != "ok")));
        let says = |finding: &Value| {
            finding["verdict"] == verdict && words.iter().all(|word| finding.to_string().contains(word))
        };
        if findings.iter().any(says) { Ok(()) } else { Err(output.stdout) }
    })
    .await;
}

#[tokio::test]
async fn each_fault_is_named_with_what_to_do() {
    let plane = ControlPlane::start();
    finds(&plane, "fault", &["is not installed"]).await;
    plane.install_crd(&old_fixture("crd")).await;
    finds(&plane, "fault", &["lacks v1"]).await;
    finds(&plane, "fault", &["not registered", "validate-v1"]).await;

    let mut webhook = Serving::start(&plane, program("hello-webhook"), &[]).await;
    let healthy = run(plane.command(program("hello-webhook")).arg("doctor"), "").success();
    for line in ["v1alpha1 accepts a new object", "v1 accepts a new object", "run `migrate`", "faults: 0, warnings: 1"]
    {
        assert!(healthy.contains(line), "{healthy}");
    }

    // With no --url it repairs nothing, and shows a certificate that the cluster does not trust.
    webhook.process.kill();
    finds(&plane, "fault", &["dry run", "connection refused", "see that the webhook is running"]).await;
    let mut command = plane.command(program("hello-webhook"));
    command.args(["serve", &format!("--webhook-port={}", webhook.port), "--health-probe-bind-address=0"]);
    let _stranger = crate::support::Process::spawn(&mut command);
    finds(&plane, "fault", &["x509", "does not trust"]).await;

    let convert_by = async |config: Value| {
        let patch = json!({"spec": {"conversion": {"webhook": {"clientConfig": config}}}});
        plane.crds().patch(HELLO_CRD, &patch).await.unwrap();
    };
    convert_by(json!({"caBundle": null})).await;
    finds(&plane, "fault", &["the CRD trusts no CA"]).await;
    convert_by(json!({"caBundle": STANDARD.encode(&tls_files("other")[0].1)})).await;
    finds(&plane, "warning", &["trust different CAs"]).await;

    convert_by(json!({"url": null, "service": {"namespace": "default", "name": "hook"}})).await;
    finds(&plane, "fault", &["default/hook does not exist"]).await;
    let headless = json!({"metadata": {"name": "hook"}, "spec": {"clusterIP": "None", "ports": [{"port": 444}]}});
    plane.resource("v1", "services").namespace("default").create(&headless).await.unwrap();
    finds(&plane, "fault", &["has no port 443"]).await;
    finds(&plane, "fault", &["has no ready pod"]).await;

    plane.kubectl(&["delete", "validatingadmissionpolicybinding", HELLO_CRD], "").success();
    let unwire = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
    eventually("the policy to lapse", async || plane.crds().patch(HELLO_CRD, &unwire).await).await;
    finds(&plane, "fault", &["calls no webhook"]).await;
}
