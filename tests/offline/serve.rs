//! `hello-webhook serve` with no cluster, called with curl.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Process, free_port, hello, http_get, program, run};

#[tokio::test]
async fn serve_answers_curl_logs_json_without_contents_and_stops_on_sigterm() {
    let [port, probes, metrics] = [(); 3].map(|()| free_port());
    let mut command = Command::new(program("hello-webhook"));
    command.args(["serve", "--log-format", "json", "--log-level", "debug", "--webhook-port", &port.to_string()]);
    command.args(["--health-probe-bind-address", &probes.to_string(), "--metrics-bind-address", &metrics.to_string()]);
    let mut server = Process::spawn(&mut command);
    server.ready(probes).await;
    let post = |path: &str, body: String| {
        let mut curl = Command::new("curl");
        curl.args(["-sSk", "--noproxy", "*", "-w", "%{http_code}", "--data-binary", "@-"]);
        let mut reply = run(curl.arg(format!("https://127.0.0.1:{port}{path}")), body).success();
        (reply.split_off(reply.len() - 3), reply)
    };
    let validate = |spec| {
        let request = json!({"uid": "u1", "operation": "CREATE", "object": hello("a", spec)});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let (status, reply) = post("/validate-examples-com-v1-hello", review.to_string());
        let response = serde_json::from_str::<Value>(&reply).unwrap()["response"].take();
        assert_eq!((status.as_str(), &response["uid"]), ("200", &json!("u1")));
        response
    };

    assert_eq!(validate(json!({"greeting": {"text": "confidential"}}))["allowed"], true);
    let denial = validate(json!({"replicas": "confidential"}));
    assert_eq!(
        (&denial["allowed"], &denial["status"]["details"]["causes"][0]["field"]),
        (&json!(false), &json!("spec.replicas"))
    );
    let (status, reason) = post("/convert", "confidential".into());
    assert!(status == "400" && reason.contains("not a ConversionReview"), "{status} {reason}");

    let request = json!({"uid": "u2", "desiredAPIVersion": "v9", "objects": [hello("two\nlines", json!({}))]});
    post(
        "/convert",
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request}).to_string(),
    );
    assert_eq!(http_get(probes, "/healthz").unwrap().0, 200);
    assert!(http_get(metrics, "/metrics").unwrap().1.contains("crdhook_conversion_failures_total 1\n"));

    server.signal("TERM");
    assert!(server.exited().await.success());
    let log = server.log();
    assert!(log.contains("a conversion failed") && !log.contains("confidential"), "{log}");
    assert!(
        log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok_and(|line| line["level"].is_string())),
        "{log}"
    );
}

#[test]
fn hello_keeps_the_four_laws() {
    let report =
        run(Command::new(program("hello-webhook")).args(["verify", "--seed", "5", "--cases", "400"]), "").success();
    assert!(
        report.contains("v1 to v1alpha1, kept in annotations:") && report.contains("  spec.service.port\n"),
        "{report}"
    );
    assert!(
        !report.contains("status that is lost")
            && report.contains("all four laws hold in 400 cases")
            && report.ends_with(" writes (seed 5)\n"),
        "{report}"
    );
}
