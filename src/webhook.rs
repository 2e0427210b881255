//! Hello's webhooks: hello-api's mappings, defaults and rules, registered with crdhook.

use crdhook::conversion::Mapping;
use crdhook::{Context, Crd, Report, Webhook};
use hello_api::v1::HelloSpec;
use hello_api::{Policy, defaults, mapping, validation};
use serde::Deserialize;
use serde_json::Value;

/// Everything that `hello-webhook` serves.
pub fn hello(policy: Policy) -> Webhook {
    Webhook::builder(Crd::new(hello_api::crd()).expect("the built-in CRD is valid"))
        .mapping("v1alpha1", "v1", Versions)
        .defaults("v1", |hello: &mut Value, context: &Context<Value>| {
            defaults::apply(hello, context.old.as_ref(), || context.is_managed(&["spec", "selector"]));
        })
        .validate("v1", move |hello: &SpecOnly, context: &Context<SpecOnly>, report: &mut Report| {
            report.faults.extend(validation::faults(&hello.spec, &policy));
            let warning = context.old.as_ref().and_then(|old| validation::update_warning(&hello.spec, &old.spec));
            report.warnings.extend(warning.map(String::from));
        })
        .validate_delete("v1", |hello: &Value, _: &Context<Value>, report: &mut Report| {
            report.faults.extend(validation::deletion_fault(hello));
        })
        .build()
        .expect("the built-in CRD has both versions")
}

struct Versions;

/// All that the rules read, so that no request pays for decoding metadata and status.
#[derive(Deserialize)]
struct SpecOnly {
    #[serde(default)]
    spec: HelloSpec,
}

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
