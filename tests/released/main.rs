//! Callers that were written against commit 2159364, and compile against it. They must go on compiling, and giving
//! the same results: add to them, and never edit one to suit a change.
#![allow(deprecated)]

mod items;

use crdhook::conversion::Mapping;
use crdhook::{Context, Crd, Fault, Report, Role, Webhook};
use futures::FutureExt;
use hello_api::{Policy, defaults, mapping, validation};
use serde::Deserialize;
use serde_json::{Value, json};

struct Versions;

impl Mapping for Versions {
    fn forward(&self, older: &Value) -> Value {
        mapping::to_v1(older)
    }

    fn backward(&self, newer: &Value) -> Value {
        mapping::to_v1alpha1(newer)
    }

    fn ignores_metadata_and_status(&self) -> bool {
        true
    }
}

#[derive(Deserialize)]
struct SpecOnly {
    #[serde(default)]
    spec: hello_api::v1::HelloSpec,
}

fn hello_on_json() -> Webhook {
    Webhook::builder(Crd::new(hello_api::crd()).unwrap())
        .mapping("v1alpha1", "v1", Versions)
        .defaults("v1", |hello: &mut Value, context: &Context<Value>| {
            defaults::apply(hello, context.old.as_ref(), || context.is_managed(&["spec", "selector"]));
        })
        .validate("v1", |hello: &SpecOnly, _: &Context<SpecOnly>, report: &mut Report| {
            report.faults.extend(validation::faults(&hello.spec, &Policy::default()));
        })
        .validate_async::<Value, _>("v1", |_, _| async { Default::default() })
        .validate_delete("v1", |hello: &Value, _: &Context<Value>, report: &mut Report| {
            report.faults.extend(validation::deletion_fault(hello));
        })
        .build()
        .unwrap()
}

#[test]
fn a_webhook_on_json_gives_the_results_that_it_gave() {
    for webhook in [hello_on_json(), hello_operator::webhook::hello(Policy::default())] {
        let hello = |version: &str, spec| json!({"apiVersion": format!("examples.com/{version}"), "kind": "Hello", "metadata": {"name": "a"}, "spec": spec});
        let new = hello("v1", json!({"greeting": {"text": "hi"}, "replicas": 2, "service": {"type": "NodePort"}}));
        let old = webhook.convert(new.clone(), "v1alpha1").unwrap();
        assert_eq!(old["spec"], json!({"message": "hi", "replicas": 2}));
        assert_eq!(webhook.convert(old.clone(), "v1").unwrap(), new);

        let defaulted = webhook.mutate(hello("v1alpha1", json!({"replicas": 1})), None).unwrap();
        assert_eq!(defaulted["spec"]["message"], defaults::TEXT);
        let detail = "NodePort is not allowed by the operator's --allowed-service-type";
        let faults = |old| webhook.validate(&new, old).now_or_never().unwrap().faults;
        assert_eq!((faults(None), faults(Some(&new))), (vec![Fault::forbidden("spec.service.type", detail)], vec![]));

        let hooks =
            Vec::from_iter(webhook.hooks().iter().map(|hook| (hook.role, &*hook.name, &*hook.path, hook.exact)));
        let expected = [
            (Role::Mutate, "guard-v1alpha1.hellos.examples.com", "/mutate-examples-com-v1alpha1-hello", true),
            (Role::Mutate, "default-v1.hellos.examples.com", "/mutate-examples-com-v1-hello", false),
            (Role::Validate, "validate-v1.hellos.examples.com", "/validate-examples-com-v1-hello", false),
        ];
        assert!(expected.iter().all(|hook| hooks.contains(hook)), "{hooks:?}");
    }
}

#[test]
fn the_json_functions_still_pass_mistyped_values_along() {
    assert_eq!(mapping::to_v1(&json!({"spec": {"message": [1]}})), json!({"spec": {"greeting": {"text": [1]}}}));
    assert_eq!(mapping::to_v1alpha1(&json!({"spec": null})), json!({"spec": null}));
    for mistyped in
        [json!({"spec": {"greeting": "hi", "template": {"labels": {"a": 1}}}}), json!({"spec": 7}), json!([])]
    {
        let mut hello = mistyped.clone();
        defaults::apply(&mut hello, None, || false);
        assert_eq!(hello, mistyped);
    }
}
