//! CPU time per conversion of other projects' CRDs, by the example rules.

use std::path::{Path, PathBuf};

use crdhook::rules;
use serde_json::{Value, json};

use crate::paths::{converted, report};
use crate::reviews::{self, CONVERT, conversion};
use crate::servers::{Certificate, Server};
use crate::support::{corpus, repository, yaml};

/// The example with the rules, the CRDs, a sample, and the versions that it is read in and stored in. Gateway API's versions
/// share their schemas and need no rule.
const SAMPLES: [(Option<&str>, &str, &str, [&str; 2]); 6] = [
    (Some("cronjob"), "kubebuilder-cronjob", "samples/batch_v1_cronjob.yaml", ["v2", "v1"]),
    (Some("cert-manager"), "cert-manager", "input/resource_with_organization_v1alpha2.yaml", ["v1alpha2", "v1"]),
    (Some("shipwright"), "shipwright-build", "v1beta1/build_buildkit_cr.yaml", ["v1alpha1", "v1beta1"]),
    (None, "gateway-api", "valid/http-cors/httproute-all-fields-set.yaml", ["v1beta1", "v1"]),
    (None, "gateway-api", "valid/simple-http-https/gateway.yaml", ["v1beta1", "v1"]),
    (None, "gateway-api", "valid/reference-grant.yaml", ["v1", "v1beta1"]),
];

pub async fn run(certificate: &Certificate) {
    let (mut subjects, mut calls) = (Vec::new(), Vec::new());
    for (example, set, sample, _) in SAMPLES {
        let object = yaml(&std::fs::read_to_string(corpus().join(set).join(sample)).unwrap());
        let kind = object["kind"].as_str().unwrap().to_owned();
        let rules = match example {
            Some(example) => repository(&format!("examples/{example}/rules.yaml")),
            None => without_rules(&kind, certificate.folder.path()),
        };
        let files = [("rules", rules), ("crd", corpus().join(set).join("crds"))];
        subjects.push((Server::with_files(&files, certificate).await, files, kind, object));
    }
    for ((.., [other, stored]), (server, [(_, file), (_, crds)], kind, object)) in SAMPLES.into_iter().zip(&subjects) {
        let mut object = object.clone();
        if let Some(containers) = object.pointer_mut("/spec/jobTemplate/spec/template/spec/containers") {
            *containers = reviews::with_pod()["spec"]["pod"]["spec"]["containers"].as_array().unwrap()[..2].into();
        }
        let webhooks = rules::load(std::slice::from_ref(file), std::slice::from_ref(crds)).unwrap();
        let webhook = webhooks.iter().find(|webhook| webhook.crd().defines(&object)).unwrap();
        let mut object = webhook.convert(object, stored).unwrap();
        webhook.crd().storage_version().schema.apply_defaults(&mut object);
        object["metadata"] = metadata(&object);
        let there = conversion([object], other);
        let back = conversion([converted(server, certificate, &there).await], stored);
        calls.extend([(&**kind, "from storage", server, CONVERT, there), (kind, "back", server, CONVERT, back)]);
    }
    report(calls, certificate).await;
}

/// Writes the rules file of a Gateway API kind.
fn without_rules(kind: &str, folder: &Path) -> PathBuf {
    let (name, file) =
        (format!("{}s.gateway.networking.k8s.io", kind.to_lowercase()), folder.join(format!("{kind}.json")));
    std::fs::write(&file, json!({"name": name, "conversions": [{"from": "v1beta1", "to": "v1"}]}).to_string()).unwrap();
    file
}

/// That of the Hello in the other parts: two appliers, in the middle of a write.
fn metadata(object: &Value) -> Value {
    let mut metadata = reviews::stored(0)["metadata"].take();
    for entry in metadata["managedFields"].as_array_mut().unwrap() {
        entry["apiVersion"] = object["apiVersion"].clone();
    }
    metadata
}
