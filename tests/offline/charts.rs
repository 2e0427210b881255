//! What Helm makes of the charts with no cluster.

use std::process::Command;

use serde_json::Value;

use crate::support::{documents, helm_template, program, run};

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
                   --set webhook.namespaceSelector.matchLabels.a=b,certificates.clientCAConfigMap=ca";
    let hello =
        "charts/hello --set policy.allowedImages={a/*},policy.allowedPodAnnotations={b},imagePullSecrets[0].name=c";
    let mut checked = 0;
    for chart in [hello, &format!("{HELLO_AS_RULES} --set certificates.mode=cert-manager,crds.manage=false")] {
        for object in documents(&helm_template("helm4", &format!("release {chart} {options}")).success()) {
            let Some(container) =
                object["spec"].pointer("/template/spec").unwrap_or(&object["spec"]).pointer("/containers/0")
            else {
                continue;
            };
            let mut command = Command::new(program(&container["command"][0].as_str().unwrap()[1..]));
            command.args(container["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()));
            run(command.arg("--help"), "").success();
            checked += 1;
        }
    }
    assert_eq!(checked, 7);
}
