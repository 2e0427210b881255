//! What tests of installing and upgrading share: the old CRD, caBundles, certificates and Helm's renderings.

use std::collections::BTreeSet;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use super::{Output, Resource, pinned, repository, run, yaml};

pub const HELLO_CRD: &str = "hellos.examples.com";

/// `crd` or `hello`, from the time when there was only v1alpha1.
pub fn old_fixture(name: &str) -> Value {
    yaml(&std::fs::read_to_string(repository(&format!("tests/fixtures/v1alpha1/{name}.yaml"))).unwrap())
}

pub fn hello_object(version: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("examples.com/{version}"), "kind": "Hello", "metadata": {"name": name}, "spec": spec})
}

pub fn decoded(base64: &Value) -> String {
    String::from_utf8(STANDARD.decode(base64.as_str().unwrap_or_default()).unwrap()).unwrap()
}

/// The distinct caBundles of the Hello CRD and of the two webhook configurations of that name, as PEM.
pub async fn ca_bundles(client: &kube::Client, configuration: &str) -> BTreeSet<String> {
    let crds = Resource::new(client.clone(), "apiextensions.k8s.io/v1", "customresourcedefinitions");
    let mut holders = vec![crds.get(HELLO_CRD).await.unwrap()["spec"]["conversion"]["webhook"].take()];
    for plural in ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"] {
        let configurations = Resource::new(client.clone(), "admissionregistration.k8s.io/v1", plural);
        let hooks = configurations.get(configuration).await.unwrap()["webhooks"].take();
        holders.extend(hooks.as_array().cloned().unwrap_or(vec![Value::Null]));
    }
    holders.iter().map(|holder| decoded(&holder["clientConfig"]["caBundle"])).collect()
}

/// The files of a TLS Secret, by name, for a certificate from a new CA.
pub fn tls_files(host: &str) -> [(&'static str, String); 3] {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test CA");
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new([host.to_owned()]).unwrap().signed_by(&key, &ca).unwrap();
    [("ca.crt", ca.pem()), ("tls.crt", leaf.pem()), ("tls.key", key.serialize_pem())]
}

/// `helm template ARGS`, run in the repository by `helm3` or `helm4`.
pub fn helm_template(helm: &str, args: &str) -> Output {
    let mut command = Command::new(pinned(helm));
    command.current_dir(repository("")).args(["template", "--kube-version=1.30.0"]).args(args.split_whitespace());
    run(&mut command, "")
}

/// The objects in a rendering.
pub fn documents(text: &str) -> Vec<Value> {
    text.split("\n---\n").map(yaml).filter(Value::is_object).collect()
}
