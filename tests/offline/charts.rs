//! What Helm makes of the charts with no cluster.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{documents, helm_template, pinned, program, run};

const HELLO_AS_RULES: &str = "charts/crdhook --set-file rules.hello=examples/hello/rules.yaml \
                              --set-file crds.files.hello=charts/hello-crds/files/hellos.yaml";

#[test]
fn renderings_never_differ_and_hold_nothing_that_is_injected() {
    let cert_manager = "charts/hello --set certificates.mode=cert-manager";
    for chart in ["charts/hello", "charts/hello-crds", cert_manager, HELLO_AS_RULES] {
        let render = |helm| documents(&helm_template(helm, &format!("release {chart}")).success());
        let (objects, by_helm_3) = (render("helm4"), render("helm3"));
        assert!(objects == render("helm4"), "{chart}");
        assert!(objects.len() == by_helm_3.len() && objects.iter().all(|object| by_helm_3.contains(object)), "{chart}");
        assert!(!objects.is_empty() && objects.iter().all(|object| object["kind"] != "Secret"));
        assert!(!Value::from(objects).to_string().contains("caBundle"), "{chart}");
    }
}

#[test]
fn wrong_values_are_refused_with_the_reason() {
    for (arguments, reason) in [
        ("charts/hello --set webhook.replicas=3", "'replicas' not allowed"),
        ("charts/hello-crds --set kepe=false", "'kepe' not allowed"),
        ("charts/hello --set webhook.failurePolicy=fail", "'Fail', 'Ignore'"),
        ("charts/hello --set webhook.ports.https=8080", "clash"),
        ("charts/hello --set controller.ports.health=8080", "clash"),
        ("charts/hello --set webhook.hostNetwork=true,webhook.ports.https=10250", "holds port 10250"),
        ("charts/hello --set certificates.mode=secret", "certificates.secretName"),
        ("charts/hello --set certificates.secretName=mine", "certificates.mode=secret"),
        ("charts/hello --set migration.retire={v1alpha1}", "migration.enabled"),
        ("charts/hello --set monitoring.alerts.enabled=true", "serviceMonitor.enabled"),
        ("charts/hello --set doctor.serviceAccount.create=false", "doctor.serviceAccount.name"),
        ("charts/hello --set monitoring.secure.secretName=a", "monitoring.secure.enabled"),
        ("charts/hello --set controller.customImageUser=0", "customImageUser"),
        ("charts/crdhook", "--set-file rules.NAME"),
        ("charts/crdhook --set rules.a=rules.yaml,crds.files.a=crd.yaml", "holds no CustomResourceDefinition"),
    ] {
        for helm in ["helm3", "helm4"] {
            let output = helm_template(helm, &format!("release {arguments}"));
            assert!(output.code != 0 && output.stderr.contains(reason), "{helm} {arguments}: {}", output.stderr);
        }
    }
}

#[test]
fn a_file_too_large_for_a_config_map_is_refused_by_name() {
    let large = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&large, "# padding\n".repeat(110_000)).unwrap();
    let arguments = format!("release {HELLO_AS_RULES} --set-file rules.large={}", large.path().display());
    assert!(helm_template("helm4", &arguments).stderr.contains("the rules file large is too large"));
}

/// `--help` comes last, so that every flag before it is parsed and nothing is started.
#[test]
fn the_programs_know_every_flag_that_the_charts_pass() {
    let options = "--set migration.enabled=true,migration.retire={v1alpha1},webhook.objectSelector.matchLabels.a=b \
                   --set webhook.namespaceSelector.matchLabels.a=b,certificates.clientCAConfigMap=ca \
                   --set monitoring.secure.enabled=true,monitoring.secure.secretName=tls";
    let hello = "charts/hello --set policy.allowedImages={a/*},policy.allowedPodAnnotations={b},imagePullSecrets[0].name=c \
         --set controller.watchNamespaces={a,b},controller.customImageUser=1000680000";
    let mut checked = 0;
    for chart in [hello, &format!("{HELLO_AS_RULES} --set certificates.mode=cert-manager,crds.manage=false")] {
        for object in documents(&helm_template("helm4", &format!("release {chart} {options}")).success()) {
            let Some(container) =
                object["spec"].pointer("/template/spec").unwrap_or(&object["spec"]).pointer("/containers/0")
            else {
                continue;
            };
            let mut command = Command::new(program(&container["command"][0].as_str().unwrap()[1..]));
            let arguments = container["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap());
            command.args(arguments.map(|argument| argument.replace("$(POD_NAMESPACE)", "default")));
            run(command.arg("--help"), "").success();
            checked += 1;
        }
    }
    assert_eq!(checked, 7);
}

fn rendered(arguments: &str) -> Vec<Value> {
    documents(&helm_template("helm4", &format!("hello {arguments}")).success())
}

fn pod_specs(objects: &[Value]) -> impl Iterator<Item = &Value> {
    let specs = objects.iter().map(|object| object["spec"].pointer("/template/spec").unwrap_or(&object["spec"]));
    specs.filter(|spec| spec["containers"].is_array())
}

#[test]
fn kustomize_moves_a_rendering_to_another_namespace_whole() {
    let options = "--set migration.enabled=true,networkPolicy.enabled=true,monitoring.dashboard.enabled=true \
                   --set monitoring.serviceMonitor.enabled=true,monitoring.alerts.enabled=true";
    for chart in [&format!("charts/hello {options}"), &format!("{HELLO_AS_RULES} {options}"), "charts/hello-crds"] {
        let folder = tempfile::tempdir().unwrap();
        let text = helm_template("helm4", &format!("hello {chart} --namespace=first-place")).success();
        assert!(text.contains("first-place"));
        std::fs::write(folder.path().join("all.yaml"), text).unwrap();
        std::fs::write(folder.path().join("kustomization.yaml"), "namespace: moved\nresources: [all.yaml]").unwrap();
        let moved = run(Command::new(pinned("kubectl")).arg("kustomize").arg(folder.path()), "").success();
        assert_eq!(moved.lines().find(|line| line.contains("first-place")), None, "{chart}");
    }
}

#[test]
fn accounts_roles_labels_and_security_contexts_follow_their_values() {
    let options = "--set monitoring.secure.enabled=true,migration.enabled=true,rbac.create=false,commonLabels.team=a,securityContext.runAsGroup=7 \
                   --set webhook.serviceAccount.create=false,webhook.serviceAccount.name=mine \
                   --set migration.serviceAccount.name=mover,migration.serviceAccount.annotations.role=b";
    for chart in ["charts/hello", HELLO_AS_RULES] {
        let objects = rendered(&format!("{chart} {options}"));
        assert!(objects.iter().all(|object| object["apiVersion"] != "rbac.authorization.k8s.io/v1"), "{chart}");
        for object in &objects {
            let labels = object.pointer("/spec/template/metadata/labels").into_iter();
            assert!(labels.chain([&object["metadata"]["labels"]]).all(|labels| labels["team"] == "a"), "{object}");
            assert!(!object["spec"]["selector"].to_string().contains("team"), "{object}");
        }
        let accounts = Vec::from_iter(objects.iter().filter(|object| object["kind"] == "ServiceAccount"));
        let account = |name: &Value| accounts.iter().find(|account| account["metadata"]["name"] == *name);
        assert_eq!(account(&json!("mover")).unwrap()["metadata"]["annotations"], json!({"role": "b"}));
        let foreign = pod_specs(&objects).map(|pod| &pod["serviceAccountName"]).filter(|name| account(name).is_none());
        assert_eq!(Vec::from_iter(foreign), ["mine"]);
        for context in pod_specs(&objects).map(|pod| &pod["containers"][0]["securityContext"]) {
            assert_eq!((&context["runAsGroup"], &context["readOnlyRootFilesystem"]), (&json!(7), &json!(true)));
        }
    }
    let bound = rendered("charts/hello --set webhook.serviceAccount.name=mine");
    let bindings = bound.iter().filter(|object| object["roleRef"]["name"] == "hello-webhook");
    assert_eq!(Vec::from_iter(bindings.map(|binding| &binding["subjects"][0]["name"])), ["mine"; 2]);
    assert_eq!(rendered("charts/hello-crds --set commonLabels.team=a")[0]["metadata"]["labels"]["team"], "a");
}

#[test]
fn no_pod_names_a_user_or_group_which_openshift_would_refuse() {
    let objects = rendered("charts/hello --set migration.enabled=true");
    assert_eq!(pod_specs(&objects).count(), 4);
    for pod in pod_specs(&objects).map(Value::to_string) {
        assert!(!["runAsUser", "runAsGroup", "fsGroup"].iter().any(|field| pod.contains(field)), "{pod}");
    }
}

/// `--reuse-values` gives a new chart the values of the old, and so none of the keys that it has gained.
#[test]
fn values_that_the_first_release_lacked_may_be_absent() {
    let absent = "commonLabels securityContext rbac.create webhook.countNodes webhook.serviceAccount \
                  migration.serviceAccount doctor.serviceAccount monitoring.secure";
    for (chart, own) in
        [("charts/hello", "controller.serviceAccount controller.watchNamespaces"), (HELLO_AS_RULES, "rbac")]
    {
        let chart = format!("{chart} --set migration.enabled=true,webhook.hostNetwork=true");
        let nulls = Vec::from_iter(absent.split(' ').chain(own.split(' ')).map(|key| format!("--set {key}=null")));
        assert!(rendered(&format!("{chart} {}", nulls.join(" "))) == rendered(&chart), "{chart}");
    }
}

#[test]
fn each_alert_fires_when_it_should_and_only_then() {
    let objects = rendered("charts/hello --set monitoring.serviceMonitor.enabled=true,monitoring.alerts.enabled=true");
    let rules = &objects.iter().find(|object| object["kind"] == "PrometheusRule").unwrap()["spec"];
    let cases = include_str!("../fixtures/alerts.yaml");
    for rule in rules["groups"][0]["rules"].as_array().unwrap() {
        assert!(cases.contains(rule["alert"].as_str().unwrap()), "{} has no case", rule["alert"]);
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rules.json"), rules.to_string()).unwrap();
    std::fs::write(folder.path().join("cases.yaml"), cases).unwrap();
    run(Command::new(pinned("promtool")).current_dir(&folder).args(["test", "rules", "cases.yaml"]), "").success();
}
