//! `migrate`, judged by the bytes in etcd. `make e2e` runs the same migration with 5,000 objects.

use serde_json::json;

use crate::support::{
    ControlPlane, HELLO_CRD, eventually, hello_object, migrate_killed_halfway_under_edits, program, run, stored_hellos,
    stored_versions, upgraded_with_old_hellos,
};

#[tokio::test]
async fn a_killed_migration_resumes_and_loses_no_edit() {
    let plane = ControlPlane::start();
    let _webhook = upgraded_with_old_hellos(&plane, 400).await;
    migrate_killed_halfway_under_edits(&plane, 400).await;
}

#[tokio::test]
async fn a_version_is_retired_only_once_every_object_is_rewritten() {
    let plane = ControlPlane::start();
    let mut webhook = upgraded_with_old_hellos(&plane, 5).await;
    let migrate = |flags: &[&str]| run(plane.command(program("hello-webhook")).arg("migrate").args(flags), "");
    let hellos = plane.resource("examples.com/v1", "hellos").namespace("default");

    let before = (stored_hellos(&plane), plane.crds().get(HELLO_CRD).await.unwrap());
    assert!(migrate(&["--dry-run", "--retire=v1alpha1"]).success().contains("all 5 objects can be rewritten"));
    assert_eq!(migrate(&["--retire=v9"]).code, 2);
    assert!(migrate(&["--retire=v1"]).stderr.contains("v1 is the storage version"));
    assert_eq!((stored_hellos(&plane), plane.crds().get(HELLO_CRD).await.unwrap()), before);

    // Somebody's admission policy refuses every write to one object.
    let policy = json!({"metadata": {"name": "frozen"}, "spec": {
        "matchConstraints": {"resourceRules": [
            {"apiGroups": ["examples.com"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["hellos/status"]},
        ]},
        "validations": [{"expression": "object.metadata.name != 'hello-0001'", "message": "it is frozen"}],
    }});
    let binding =
        json!({"metadata": {"name": "frozen"}, "spec": {"policyName": "frozen", "validationActions": ["Deny"]}});
    let bindings = plane.resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings");
    plane.resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicies").create(&policy).await.unwrap();
    bindings.create(&binding).await.unwrap();
    let frozen = hellos.subresource("status").dry_run();
    eventually("the policy", async || frozen.patch("hello-0001", &json!({})).await.err().ok_or("not yet")).await;

    let refused = migrate(&["--page-size=2"]);
    assert_eq!(refused.code, 1);
    assert!(refused.stderr.contains("default/hello-0001 was not rewritten") && refused.stderr.contains("it is frozen"));
    let still_old = stored_hellos(&plane).into_iter().filter(|(_, hello)| hello["apiVersion"] != "examples.com/v1");
    assert_eq!(Vec::from_iter(still_old.map(|(name, _)| name)), ["hello-0001"]);
    assert_eq!(stored_versions(&plane).await, json!(["v1alpha1", "v1"]));

    bindings.delete("frozen").await.unwrap();
    eventually("the policy to go", async || frozen.patch("hello-0001", &json!({})).await).await;
    hellos.apply(&hello_object("v1", "hello-0002", json!({"service": {"port": 81}}))).await.unwrap();
    assert!(migrate(&["--retire=v1alpha1"]).success().contains("retired v1alpha1"));
    assert!(!json!(stored_hellos(&plane)).to_string().contains("v1alpha1"), "not even in managedFields");
    assert_eq!(stored_versions(&plane).await, json!(["v1"]));
    assert!(migrate(&["--retire=v1alpha1"]).success().contains("nothing to do"));

    // The webhook still knows v1alpha1, and must not put it back.
    webhook.restart(&plane).await;
    let spec = plane.crds().get(HELLO_CRD).await.unwrap()["spec"].take();
    assert_eq!((spec["versions"].as_array().unwrap().len(), &spec["conversion"]), (1, &json!({"strategy": "None"})));
    let applied = hellos.apply(&hello_object("v1", "hello-0002", json!({"replicas": 1}))).await.unwrap();
    assert_eq!(applied["spec"]["service"]["port"], json!(null), "v1's managers keep what they own");
    assert_eq!(applied["spec"]["greeting"]["text"], "old");
}

#[tokio::test]
async fn on_a_terminal_a_bar_shows_the_progress() {
    let plane = crate::support::hello_plane().await;
    let hellos = plane.resource("examples.com/v1", "hellos").namespace(&plane.namespace("bar").await);
    hellos.create(&crate::support::hello("a", json!({}))).await.unwrap();
    let mut script = plane.command("script");
    script.env("TERM", "xterm").env("PROGRAM", program("hello-webhook"));
    let command = r#"stty cols 100 rows 30; "$PROGRAM" migrate --dry-run --force"#;
    let shown = run(script.args(["--quiet", "--command", command, "/dev/null"]), "").stdout;
    assert!(shown.contains("[====") && !shown.contains(" to go"), "{shown:?}");
}
