//! The `crd` subcommand, and the cluster commands where there is no cluster.

use std::process::Command;

use serde_json::json;

use crate::support::{Output, program, run, yaml};

fn hello_webhook(arguments: &str) -> Output {
    run(Command::new(program("hello-webhook")).args(arguments.split(' ')), "")
}

#[test]
fn the_crd_names_its_service_and_leaves_the_bundle_to_the_webhook() {
    let crd = yaml(&hello_webhook("crd --service team/hook:8443").success());
    let service = json!({"namespace": "team", "name": "hook", "port": 8443, "path": "/convert"});
    assert_eq!(crd["spec"]["conversion"]["webhook"]["clientConfig"], json!({"service": service}));
    assert!(hello_webhook("crd").stderr.contains("needs a conversion webhook"));

    let retired = yaml(&hello_webhook("crd --service team/hook --retired v1alpha1 -o json").success());
    assert_eq!(retired["spec"]["versions"], json!([crd["spec"]["versions"][1]]));
    assert_eq!(retired["spec"]["conversion"], json!({"strategy": "None"}));
}

#[test]
fn a_wrong_call_or_a_missing_cluster_is_named() {
    const SERVE: &str = "serve --health-probe-bind-address 0 --webhook-port 0";
    for (arguments, code, reason) in [
        ("crd --service hook", 2, "NAMESPACE/NAME"),
        ("crd --retired v1", 2, "v1 is the storage version"),
        ("serve --url http://localhost:9443", 2, "https://HOST:PORT"),
        ("serve --url https://localhost --service a/b", 2, "cannot be used with"),
        ("serve --ca-secret a/b", 2, "--url"),
        (r#"serve --service a/b --object-selector {"a":"b"}"#, 2, "matchLabels"),
        ("migrate --only others.examples.com", 2, "is not among hellos.examples.com"),
        (&format!("{SERVE} --webhook-cert-path /no/such"), 1, "/no/such/tls.crt"),
        (&format!("{SERVE} --url https://localhost --kubeconfig /no/such"), 1, "/no/such"),
        ("doctor --kubeconfig /no/such", 1, "no cluster to talk to"),
    ] {
        let output = hello_webhook(arguments);
        assert!(output.code == code && output.stderr.contains(reason), "{arguments}: {output:?}");
    }
}
