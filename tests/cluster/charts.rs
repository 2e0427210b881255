//! The charts' objects before a real API server, and their queries beside the real metrics.

mod installed;

use serde_json::{Value, json};

use crate::support::{
    ControlPlane, Process, Serving, corpus, documents, eventually, free_port, hello_object, helm_template, http_get,
    program,
};

#[tokio::test]
async fn the_api_server_accepts_every_option_at_the_restricted_level_under_any_name() {
    let plane = ControlPlane::shared();
    let namespace = plane.namespace("charts").await;
    plane.kubectl(&["label", "namespace", &namespace, "pod-security.kubernetes.io/warn=restricted"], "").success();
    let options = "--set networkPolicy.enabled=true,networkPolicy.apiServer[0].ipBlock.cidr=192.0.2.0/24 \
                   --set migration.enabled=true,monitoring.dashboard.enabled=true,certificates.clientCAConfigMap=ca \
                   --set webhook.nodeSelector.a=b,webhook.podLabels.c=d";
    let rules =
        "charts/crdhook --set-file rules.a=examples/hello/rules.yaml,crds.files.a=charts/hello-crds/files/hellos.yaml";
    for (release, chart) in [("1.0", "charts/hello"), (&"x".repeat(53), "charts/hello"), ("true", rules)] {
        let rendered =
            helm_template("helm4", &format!("{release} {chart} --namespace={namespace} {options}")).success();
        // A Pod is refused while its service account exists only as a dry run.
        let objects = documents(&rendered).into_iter().filter(|object| object["kind"] != "Pod");
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(objects)});
        plane
            .kubectl(&["create", "--dry-run=server", "--warnings-as-errors", "--filename=-"], &list.to_string())
            .success();
    }
}

#[test]
#[ignore = "needs the corpus"]
fn cert_manager_s_schemas_accept_our_issuers_and_certificates() {
    let corpus = corpus();
    let mut crds = Vec::new();
    for file in std::fs::read_dir(corpus.join("cert-manager/crds")).unwrap() {
        crds.extend(documents(&std::fs::read_to_string(file.unwrap().path()).unwrap()));
    }
    let crds = Vec::from_iter(crds.iter().map(|crd| crdhook::Crd::new(crd).unwrap()));
    let rendered = helm_template("helm4", "hello charts/hello --set certificates.mode=cert-manager").success();
    let mut checked = 0;
    for object in documents(&rendered) {
        let Some(crd) = crds.iter().find(|crd| crd.defines(&object)) else { continue };
        let version = crd.version(object["apiVersion"].as_str().unwrap()).unwrap();
        let mut pruned = object.clone();
        version.prune(&mut pruned);
        assert_eq!((version.validate(&object), pruned), (vec![], object));
        checked += 1;
    }
    assert_eq!(checked, 4);
}

#[tokio::test]
async fn every_metric_and_label_in_the_dashboard_and_the_alerts_is_exported() {
    let plane = ControlPlane::start();
    let webhook = Serving::start(&plane, program("hello-webhook"), &["--max-body-bytes=50000"]).await;
    assert!(webhook.metrics().contains(r#"{webhook="/convert",code="503"} 0"#), "an alert must see the first 503");
    let port = free_port();
    let mut command = plane.command(program("hello-controller"));
    command.args(["--echo-image=echo", "--leader-elect", "--health-probe-bind-address=0"]);
    let _controller = Process::spawn(command.arg(format!("--metrics-bind-address={port}")));
    let hellos = plane.resource("examples.com/v1", "hellos").namespace("default");
    for refused in [json!({"template": {"image": "not-allowed"}}), json!({"greeting": {"text": "x".repeat(60_000)}})] {
        hellos.create(&hello_object("v1", "refused", refused)).await.unwrap_err();
    }

    let options =
        "monitoring.serviceMonitor.enabled=true,monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true";
    let objects = documents(&helm_template("helm4", &format!("hello charts/hello --set {options}")).success());
    let of_kind = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap();
    let dashboard = of_kind("ConfigMap")["data"]["hello.json"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().map(|panel| &panel["targets"][0]);
    let alerts = of_kind("PrometheusRule")["spec"]["groups"][0]["rules"].as_array().unwrap();
    let queries = Vec::from_iter(panels.chain(alerts).map(|holder| holder["expr"].as_str().unwrap()));
    assert_eq!(queries.len(), 19);

    for query in queries {
        let (metric, labels) = needs(query);
        eventually(query, async || {
            let exported = webhook.metrics() + &http_get(port, "/metrics").map_err(|error| error.to_string())?.1;
            let fits = |sample: &str| {
                let has = |label| sample.contains(&format!("{{{label}=")) || sample.contains(&format!(",{label}="));
                sample.split(['{', ' ']).next() == Some(metric) && labels.iter().all(has)
            };
            if exported.lines().any(fits) { Ok(()) } else { Err(format!("no {metric} with {labels:?}")) }
        })
        .await;
    }
}

/// The one metric of a query, and the labels that it groups or filters by, less the one that Prometheus adds.
fn needs(query: &str) -> (&str, Vec<&str>) {
    let (before, after) = query.split_once(r#"{job="hello-metrics""#).unwrap();
    let metric = before.rsplit('(').next().unwrap();
    assert_eq!(
        query.matches('{').count(),
        query.matches(&format!(r#"{metric}{{job="hello-metrics""#)).count(),
        "{query}"
    );
    let filtered = after.split_once('}').unwrap().0.split(',').filter_map(|matcher| Some(matcher.split_once('=')?.0));
    let grouped = before.split(" by (").skip(1).flat_map(|list| list.split_once(')').unwrap().0.split(", "));
    (metric, filtered.chain(grouped).collect())
}
