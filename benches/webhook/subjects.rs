//! The CRDs and rules that take other paths through the webhook than Hello does.

use crdhook::{Builder, Crd, Webhook};
use hello_api::{Policy, defaults, mapping, validation};
use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::schemars;
use serde_json::{Value, json};

/// A CRD, and its rules as they would stand in a file.
pub struct Subject {
    pub crd: Value,
    pub rules: Value,
}

/// Hello's functions, registered as a newcomer would: on whole objects, with no word of what they leave alone.
pub fn typed(policy: Policy) -> Webhook {
    with_functions(Webhook::builder(Crd::new(hello_api::crd()).unwrap()), policy)
}

/// The same for a CRD with a pod template, which the functions ignore.
pub fn typed_with_pod(policy: Policy) -> Webhook {
    with_functions(Webhook::builder(Crd::new(pod_template().crd).unwrap()).ignore_fields(&["spec.pod"]), policy)
}

fn with_functions(builder: Builder, policy: Policy) -> Webhook {
    builder
        .conversion(mapping::upgrade, mapping::downgrade)
        .defaulter(defaults::set)
        .validator(move |hello, context, report| validation::validate(hello, context, &policy, report))
        .build()
        .unwrap()
}

/// Hello, converted and validated by expressions.
pub fn cel() -> Subject {
    let trim = json!({"forward": "self.trim()", "backward": "self.trim()"});
    let mut subject = hello(json!([{"move": {"from": "spec.message", "to": "spec.greeting.text", "cel": trim}}]));
    subject.rules["validations"] = json!({"v1": [
        {"field": "spec", "rule": "self.selector.all(key, self.template.labels[key] == self.selector[key])"},
        {"field": "spec.service.port", "rule": "self == oldSelf"},
    ]});
    subject
}

/// Hello, with a status that in v1alpha1 lacks one field and spells another differently.
pub fn differing_status() -> Subject {
    let mut subject = hello(json!([move_message(), {"rename": {"status.ready": "status.readyReplicas"}}]));
    let status = fields(&mut subject.crd, "v1alpha1", "status").as_object_mut().unwrap();
    status.remove("url").unwrap();
    let ready = status.remove("readyReplicas").unwrap();
    status.insert("ready".into(), ready);
    subject
}

/// Hello, with a pod template in both versions.
pub fn pod_template() -> Subject {
    let mut subject = hello(json!([move_message()]));
    let settings = schemars::generate::SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<PodTemplateSpec>().to_value();
    schema.as_object_mut().unwrap().remove("$schema");
    for version in ["v1alpha1", "v1"] {
        fields(&mut subject.crd, version, "spec")["pod"] = schema.clone();
    }
    subject
}

/// A CRD of the group `group`. Each version has the fields that `spec` gives for its number, and `rules` lead to it.
pub fn generated(group: &str, versions: usize, spec: impl Fn(usize) -> Value, rules: &Value) -> Subject {
    let version = |number: usize| {
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec(number)}}});
        json!({"name": format!("v{number}"), "served": true, "storage": number == versions, "schema": {"openAPIV3Schema": schema}})
    };
    let step = |number| json!({"from": format!("v{}", number - 1), "to": format!("v{number}"), "rules": rules});
    let name = format!("things.{group}");
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": Value::from_iter((1..=versions).map(version)),
        },
    });
    Subject { crd, rules: json!({"name": name, "conversions": Value::from_iter((2..=versions).map(step))}) }
}

fn hello(rules: Value) -> Subject {
    let conversion = json!({"from": "v1alpha1", "to": "v1", "rules": rules});
    Subject { crd: hello_api::crd(), rules: json!({"name": "hellos.examples.com", "conversions": [conversion]}) }
}

fn move_message() -> Value {
    json!({"move": {"from": "spec.message", "to": "spec.greeting.text"}})
}

fn fields<'a>(crd: &'a mut Value, version: &str, parent: &str) -> &'a mut Value {
    let version = crd["spec"]["versions"].as_array_mut().unwrap().iter_mut().find(|it| it["name"] == version).unwrap();
    &mut version["schema"]["openAPIV3Schema"]["properties"][parent]["properties"]
}
