//! CPU time per conversion of other projects' CRDs, by the example rules.

use crdhook::rules;
use serde_json::Value;

use crate::paths::{converted, report};
use crate::reviews::{self, CONVERT, conversion};
use crate::servers::{Certificate, Server};
use crate::support::{corpus, repository, yaml};

/// The example, its CRDs' folder, a sample, and the versions that it is read in and stored in.
const SAMPLES: [(&str, &str, &str, [&str; 2]); 3] = [
    ("cronjob", "kubebuilder-cronjob", "samples/batch_v1_cronjob.yaml", ["v2", "v1"]),
    ("cert-manager", "cert-manager", "input/resource_with_organization_v1alpha2.yaml", ["v1alpha2", "v1"]),
    ("shipwright", "shipwright-build", "v1beta1/build_buildkit_cr.yaml", ["v1alpha1", "v1beta1"]),
];

pub async fn run(certificate: &Certificate) {
    let (mut servers, mut calls) = (Vec::new(), Vec::new());
    for (example, set, ..) in SAMPLES {
        let files = [
            ("rules", repository(&format!("examples/{example}/rules.yaml"))),
            ("crd", corpus().join(set).join("crds")),
        ];
        servers.push((Server::with_files(&files, certificate).await, files));
    }
    for ((example, set, sample, [other, stored]), (server, [(_, file), (_, crds)])) in SAMPLES.into_iter().zip(&servers)
    {
        let mut object = yaml(&std::fs::read_to_string(corpus().join(set).join(sample)).unwrap());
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
        calls.extend([(example, "from storage", server, CONVERT, there), (example, "back", server, CONVERT, back)]);
    }
    report(calls, certificate).await;
}

/// That of the Hello in the other parts: two appliers, in the middle of a write.
fn metadata(object: &Value) -> Value {
    let mut metadata = reviews::stored(0)["metadata"].take();
    for entry in metadata["managedFields"].as_array_mut().unwrap() {
        entry["apiVersion"] = object["apiVersion"].clone();
    }
    metadata
}
