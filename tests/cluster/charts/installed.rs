//! Releases that Helm really installs. No pod runs, so the tests start the programs as the Deployments say.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{
    ControlPlane, Output, Process, Serving, eventually, free_port, hello, helm_template, http_get, pinned, program,
    repository, run, tls_files,
};

const RULES: &str =
    "charts/crdhook --set-file rules.a=examples/hello/rules.yaml,crds.files.a=charts/hello-crds/files/hellos.yaml";

/// Not the shared one, since these tests add nodes and narrow the webhook's selector.
static PLANE: LazyLock<ControlPlane> = LazyLock::new(ControlPlane::start);

fn helm(helm: &str, arguments: &str) -> Output {
    run(PLANE.command(pinned(helm)).current_dir(repository("")).args(arguments.split_whitespace()), "")
}

/// Starts a Deployment's program with its arguments and its account's rights, on loopback. Gives its probe's port too.
async fn start_pod(namespace: &str, deployment: &str, flags: &[&str]) -> (Process, u16) {
    let deployment = PLANE.resource("apps/v1", "deployments").namespace(namespace).get(deployment).await.unwrap();
    let (pod, probe_port) = (&deployment["spec"]["template"]["spec"], free_port());
    let account = format!("system:serviceaccount:{namespace}:{}", pod["serviceAccountName"].as_str().unwrap());
    let kubeconfig = PLANE.kubeconfig_as(&account);
    let at_home = ["config", "set-context", "--current", "--namespace", namespace, "--kubeconfig"];
    PLANE.kubectl(&[&at_home[..], &[kubeconfig.to_str().unwrap()]].concat(), "").success();

    let container = &pod["containers"][0];
    let arguments = container["args"].as_array().unwrap().iter().filter_map(Value::as_str);
    let mut command = PLANE.command(program(&container["command"][0].as_str().unwrap()[1..]));
    command.env("KUBECONFIG", kubeconfig).args(arguments.filter(|argument| !argument.contains("-bind-address")));
    (Process::spawn(command.args(flags).arg(format!("--health-probe-bind-address={probe_port}"))), probe_port)
}

#[tokio::test]
async fn a_rendering_applies_server_side_over_helm_s_install() {
    let options = "--no-hooks --set networkPolicy.enabled=true,monitoring.dashboard.enabled=true \
                   --set certificates.clientCAConfigMap=ca,migration.enabled=true";
    for (version, chart) in [("helm3", "charts/hello"), ("helm4", "charts/hello"), ("helm3", RULES), ("helm4", RULES)] {
        let namespace = PLANE.namespace("apply").await;
        let release = format!("{namespace} {chart} --namespace={namespace} {options}");
        helm(version, &format!("install {release}")).success();
        let rendered = helm_template(version, &release).success();
        PLANE.kubectl(&["apply", "--server-side", "--filename=-"], &rendered).success();
    }
}

#[tokio::test]
async fn host_network_is_refused_where_a_replica_would_have_no_node() {
    let tainted = json!([{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]);
    for (name, taints) in [("a", json!([])), ("b", json!([])), ("c", tainted)] {
        let node = json!({"metadata": {"name": name, "labels": {"name": name}}, "spec": {"taints": taints}});
        PLANE.resource("v1", "nodes").create(&node).await.unwrap();
    }
    for (values, usable) in [
        ("webhook.replicaCount=2", None),
        ("webhook.replicaCount=3", Some(2)),
        ("webhook.nodeSelector.name=a", Some(1)),
        ("webhook.replicaCount=3,webhook.tolerations[0].operator=Exists", None),
        ("webhook.replicaCount=9,webhook.countNodes=false", None),
    ] {
        let output = helm(
            "helm3",
            &format!("install host charts/hello --dry-run=server --set webhook.hostNetwork=true,{values}"),
        );
        match usable {
            Some(count) => assert!(output.stderr.contains(&format!("has {count} that they may use")), "{output:?}"),
            None => assert!(output.success().contains("needs a node to itself")),
        }
    }
}

#[tokio::test]
async fn a_confined_controller_works_with_roles_alone_from_a_namespace_that_the_selector_omits() {
    let mut namespaces = Vec::new();
    for prefix in ["home", "first", "second", "unwatched"] {
        namespaces.push(PLANE.namespace(prefix).await);
    }
    let [home, first, second, unwatched] = &namespaces[..] else { unreachable!() };
    let selector =
        json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [home]}]});
    let values = format!(
        "--set controller.watchNamespaces={{{first},{second}}} --set-json webhook.namespaceSelector={selector}"
    );
    let notes = helm("helm4", &format!("install confined charts/hello --namespace={home} {values}")).success();
    assert!(notes.contains("test conversion only"), "{notes}");
    let bindings = PLANE.resource("rbac.authorization.k8s.io/v1", "clusterrolebindings").list().await.unwrap();
    assert!(bindings.iter().all(|binding| binding["subjects"][0]["name"] != "confined-hello-controller"));

    let _webhook =
        Serving::start(&PLANE, program("hello-webhook"), &[&format!("--namespace-selector={selector}")]).await;
    let hellos = PLANE.resource("examples.com/v1", "hellos");
    for namespace in [unwatched, first, second] {
        hellos.namespace(namespace).create(&hello("a", json!({}))).await.unwrap();
    }
    let (mut controller, probe_port) = start_pod(home, "confined-hello-controller", &[]).await;
    controller.ready(probe_port).await;
    let services = PLANE.resource("v1", "services");
    for namespace in [first, second] {
        eventually("the Hello's Service", async || services.namespace(namespace).get("a").await).await;
    }
    assert_eq!(services.namespace(unwatched).get("a").await.unwrap_err().code, 404);
    assert!(!controller.log().contains("forbidden"));

    let mut doctor = PLANE.command(program("hello-webhook"));
    let elsewhere = run(doctor.args(["doctor", "--namespace", first]), "").success();
    assert!(elsewhere.contains(&format!("the namespaceSelector covers {first}")), "{elsewhere}");
    let mut doctor = PLANE.command(program("hello-webhook"));
    doctor.env("KUBECONFIG", PLANE.kubeconfig_as(&format!("system:serviceaccount:{home}:confined-hello-doctor")));
    let at_home = run(doctor.args(["doctor", "--namespace", home]), "").success();
    assert!(at_home.contains(&format!("the namespaceSelector leaves out {home}")), "{at_home}");
}

#[tokio::test]
async fn secure_metrics_are_served_over_tls_to_their_readers_alone() {
    let (namespace, port, folder) = (PLANE.namespace("metrics").await, free_port(), tempfile::tempdir().unwrap());
    let readers = json!([{"kind": "ServiceAccount", "name": "reader", "namespace": namespace}]);
    let values = format!(
        "--set monitoring.secure.enabled=true,controller.watchNamespaces={{{namespace}}} --set-json monitoring.secure.readers={readers}"
    );
    helm("helm3", &format!("install secure charts/hello --namespace={namespace} {values}")).success();
    let [reader, stranger] = ["reader", "stranger"].map(|name| {
        PLANE.kubectl(&["--namespace", &namespace, "create", "serviceaccount", name], "").success();
        PLANE.kubectl(&["--namespace", &namespace, "create", "token", name], "").success()
    });
    for (name, pem) in tls_files("127.0.0.1") {
        std::fs::write(folder.path().join(name), pem).unwrap();
    }
    let flags = [format!("--metrics-bind-address={port}"), format!("--metrics-cert-path={}", folder.path().display())];
    let _controller = start_pod(&namespace, "secure-hello-controller", &[&flags[0], &flags[1]]).await;

    let scrape = |token: &str| {
        let mut curl = PLANE.command("curl");
        curl.args(["--silent", "--write-out", "%{http_code}", "--cacert"]).arg(folder.path().join("ca.crt"));
        curl.args(["--header", &format!("Authorization: Bearer {}", token.trim())]);
        run(curl.arg(format!("https://127.0.0.1:{port}/metrics")), "").stdout
    };
    let text =
        eventually("the metrics", async || Some(scrape(&reader)).filter(|text| text.ends_with("200")).ok_or("none"))
            .await;
    let value =
        |name: &str| text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok()).expect(name);
    assert_eq!(value(concat!("crdhook_build_info{version=\"", env!("CARGO_PKG_VERSION"), "\"}")), 1.0);
    assert!(value("process_resident_memory_bytes") > 1e6 && value("process_cpu_seconds_total") >= 0.0);
    assert!(value("process_open_fds") < value("process_max_fds") && value("process_start_time_seconds") > 1.7e9);
    for (token, status) in [(&*stranger, "403"), ("made-up", "401"), ("", "401")] {
        let reply = scrape(token);
        assert!(reply.ends_with(status) && !reply.contains("process_"), "{reply}");
    }
    assert!(http_get(port, "/metrics").is_err(), "plain HTTP is answered");
}
