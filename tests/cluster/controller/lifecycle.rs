//! The controller as a process: start-up, restarts and election. One control plane serves the stages in turn.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Space, names, shows};
use crate::support::{CONTROLLER_USER, ControlPlane, Controller, Serving, eventually, hello, http_get, program};

#[tokio::test]
async fn from_install_to_failover() {
    let folder = tempfile::tempdir().unwrap();
    let (policy, audit_log) = (folder.path().join("policy.json"), folder.path().join("audit.log"));
    let rule = json!({"level": "Metadata", "verbs": ["create", "update", "patch", "delete"], "omitStages": ["RequestReceived"]});
    std::fs::write(&policy, json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}).to_string())
        .unwrap();
    let plane = ControlPlane::start_with(&[
        &format!("--audit-policy-file={}", policy.display()),
        &format!("--audit-log-path={}", audit_log.display()),
    ]);
    let space = Space::new(&plane).await;
    let mut controller = Controller::start(&plane, &[]).await;

    ill_fitting_hellos_hold_up_no_other(&plane, &space, &controller).await;
    assert_eq!(http_get(controller.probe_port, "/readyz").unwrap().0, 503, "ready with no webhook");
    // Until it is mended, it holds the real CRD back.
    space.hellos.patch("mistyped", &json!({"spec": {"service": null}})).await.unwrap();
    let _webhook = Serving::start(&plane, program("hello-webhook"), &[]).await;
    controller.ready().await;

    settled_hellos_cause_no_writes(&space, &mut controller, &audit_log).await;
    controller.process.signal("TERM");
    assert!(controller.process.exited().await.success());

    one_replica_leads_through_failures(&plane, &space).await;
}

/// With no webhook, and a CRD that lets anything in.
async fn ill_fitting_hellos_hold_up_no_other(plane: &ControlPlane, space: &Space, controller: &Controller) {
    let mut crd = hello_api::crd();
    crd["metadata"]["annotations"] = json!({});
    let stored = &mut crd["spec"]["versions"][1];
    stored["schema"]["openAPIV3Schema"] = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    stored["selectableFields"].take();
    plane.install_crd(&crd).await;

    space.hellos.create(&hello("mistyped", json!({"service": {"port": "a secret"}}))).await.unwrap();
    space.hellos.create(&hello("unmatched", json!({"selector": {"app": "x"}}))).await.unwrap();
    space.hellos.create(&hello("sound", json!({}))).await.unwrap();
    space.becomes("sound", "Progressing", "RollingOut").await;
    shows(&space.config_maps, "sound", "/data/greeting", &json!("Hello, world!")).await;
    assert!(space.becomes("mistyped", "Degraded", "InvalidSpec").await.starts_with("spec.service.port: "));
    assert!(space.becomes("unmatched", "Degraded", "InvalidSpec").await.starts_with("spec.selector: "));
    assert_eq!(names(&space.deployments).await, ["sound"]);
    eventually("the log to name it", async || controller.process.log().contains("mistyped").then_some(()).ok_or(()))
        .await;
    assert!(!controller.process.log().contains("a secret"));

    space.hellos.subresource("status").patch("sound", &json!({"status": {"conditions": "damaged"}})).await.unwrap();
    space.becomes("sound", "Progressing", "RollingOut").await;
}

/// Not even writes that change nothing, by the API server's audit log; and not after a restart, when each is examined.
async fn settled_hellos_cause_no_writes(space: &Space, controller: &mut Controller, audit_log: &Path) {
    let template = json!({
        "labels": {"app": "a", "empty": ""},
        "annotations": {},
        "resources": {"requests": {"cpu": "0.0105", "memory": 1048576}, "limits": {}},
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [{"key": "spot", "value": ""}],
    });
    space.hellos.create(&hello("full", json!({"greeting": {"text": ""}, "template": template}))).await.unwrap();
    space.becomes("full", "Progressing", "RollingOut").await;
    let writes = || {
        let log = std::fs::read_to_string(audit_log).unwrap();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let ours = entries.filter(|entry| entry["impersonatedUser"]["username"] == CONTROLLER_USER);
        let in_space = ours.filter(|entry| entry["objectRef"]["namespace"] == *space.name);
        in_space.map(|entry| entry["requestURI"].to_string()).collect::<Vec<_>>()
    };
    let before = eventually("the controller to fall quiet", async || {
        let before = writes();
        tokio::time::sleep(Duration::from_secs(1)).await;
        if writes() == before { Ok(before) } else { Err(before) }
    })
    .await;
    assert!(before.len() >= 4, "the audit log must show the writes that were needed");
    let hellos = space.hellos.list().await.unwrap();

    controller.restart();
    eventually("a pass over each", async || (controller.passes() >= 4.0).then_some(()).ok_or(())).await;
    let quiet = std::env::var("QUIET_SECONDS").map_or(5, |seconds| seconds.parse().unwrap());
    tokio::time::sleep(Duration::from_secs(quiet)).await;
    assert_eq!(writes()[before.len()..], [""; 0]);
    assert_eq!(space.hellos.list().await.unwrap(), hellos);
    assert_eq!(controller.passes(), 4.0, "a settled Hello needs no further pass");
}

async fn one_replica_leads_through_failures(plane: &ControlPlane, space: &Space) {
    let leads = async |controller: &Controller| {
        eventually("a replica to lead", async || controller.leads().then_some(()).ok_or(())).await;
    };
    let reconciles = async |text: &str| {
        eventually("an edit", async || {
            space.hellos.patch("sound", &json!({"spec": {"greeting": {"text": text}}})).await
        })
        .await;
        shows(&space.config_maps, "sound", "/data/greeting", &json!(text)).await;
    };
    // So long a Lease changes hands within the test only if it is given up.
    let mut first = Controller::start(plane, &["--leader-elect", "--leader-elect-lease-duration=1h"]).await;
    leads(&first).await;
    let short_lease = ["--leader-elect", "--leader-elect-lease-duration=3s"];
    let mut second = Controller::start(plane, &short_lease).await;
    second.ready().await;
    reconciles("by the first").await;
    assert_eq!((second.leads(), second.passes()), (false, 0.0));

    first.process.signal("TERM");
    assert!(first.process.exited().await.success());
    leads(&second).await;
    reconciles("after a handover").await;

    plane.stop_api_server();
    eventually("the leader to stand down", async || (!second.leads()).then_some(()).ok_or(())).await;
    assert_eq!(http_get(second.probe_port, "/readyz").unwrap().0, 200);
    plane.start_api_server();
    reconciles("after an outage").await;

    let third = Controller::start(plane, &short_lease).await;
    second.process.kill();
    leads(&third).await;
    reconciles("after a crash").await;
}
