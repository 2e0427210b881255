//! Real requests in one version, which show what no reading of the configuration can.

use crdhook_schema::generate::{Shape, random_object};
use crdhook_schema::{Crd, Version};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::Findings;
use crate::cluster::api::{Pages, collection};
use crate::cluster::{Api, ClusterError};

/// How many objects are made up from the schema, in the hope that one passes the CRD's rules and the webhook's.
const SAMPLES: usize = 20;

pub(super) async fn check(api: &Api, crd: &Crd, version: &Version, namespace: &str, findings: &mut Findings) {
    let name = &version.name;
    let (mut existing, mut count) = (None, 0);
    let read = Pages::of_crd(api, crd, name).for_each(|object| {
        count += 1;
        existing.get_or_insert(object);
    });
    match read.await {
        Ok(()) => findings.ok("read", format!("{name} can be listed, with its {count} objects")),
        Err(error) => report("read", name, &error, findings),
    }
    let mut random = StdRng::seed_from_u64(0);
    let generated = Vec::from_iter((0..SAMPLES).map(|_| random_object(version, &mut random, Shape::Whole)));
    let mut last_refusal = String::new();
    for sample in [json!({})].into_iter().chain(existing).chain(generated) {
        match api.post(&collection(crd, name, Some(namespace)), &probe(sample, version), true).await {
            Ok(_) => return findings.ok("dry run", format!("{name} accepts a new object")),
            Err(ClusterError::Refused { code, message, .. })
                if code == 422 || message.contains("denied the request") =>
            {
                last_refusal = message;
            }
            Err(error) => return report("dry run", name, &error, findings),
        }
    }
    let message = format!("{name} is not checked, for want of a valid object to try: {last_refusal}");
    findings.warn("dry run", message, "try one of your own: kubectl create --dry-run=server -f FILE");
}

fn probe(mut object: Value, version: &Version) -> Value {
    object["apiVersion"] = version.api_version.as_str().into();
    object["kind"] = version.kind.as_str().into();
    object["metadata"] = json!({"generateName": "crdhook-doctor-"});
    object
}

pub(super) fn report(check: &'static str, version: &str, error: &ClusterError, findings: &mut Findings) {
    let message = error.to_string();
    let advice = match error.code() {
        Some(401 | 403) => return findings.unchecked(check, error),
        Some(404) => "name a namespace that exists with --namespace; if it does, wait for the CRD to be established",
        _ if message.contains("metadata.annotation") => "an object is too large for that version: shrink or delete it",
        _ if message.contains("x509") && message.contains("expired") => {
            "the webhook's certificate has expired, or a clock is wrong: renew it at its source"
        }
        _ if message.contains("x509") && message.contains("valid for") => {
            "the certificate lacks the name that is called, for a Service NAME.NAMESPACE.svc: issue one that has it"
        }
        _ if message.contains("x509") => {
            "the caBundle does not trust the webhook's certificate: read the webhook's log"
        }
        _ if ["deadline exceeded", "i/o timeout", "Client.Timeout"].iter().any(|sign| message.contains(sign)) => {
            "open the webhook's port to the API server in firewalls and network policies, or use the host's network"
        }
        _ => "see that the webhook is running at that address, and read its log",
    };
    findings.fault(check, format!("{version}: {message}"), advice);
}
