//! Rules files. Whatever compiles must keep the laws, since those hold for any mapping.

use crdhook::rules;
use crdhook::verify::Verifier;
use futures::FutureExt;
use serde_json::json;

use super::fixture::CRD;

pub fn check(text: &[u8]) {
    let webhooks = match rules::parse("rules.yaml", text, std::slice::from_ref(&CRD)) {
        Ok(webhooks) => webhooks,
        Err(error) => return assert!(error.to_string().contains("rules.yaml"), "{error}"),
    };
    for webhook in webhooks {
        // Without conversions, versions are copied and fields are lost by design.
        if webhook.converts() {
            Verifier::new(&webhook).seed(text.len() as u64).cases(6).run().assert_passed();
        }
        let object = json!({
            "apiVersion": "example.com/v3",
            "kind": "Gadget",
            "metadata": {"name": "a"},
            "spec": {"size": 3, "ports": [{"name": "web", "port": 80}], "labels": {"a": "b"}, "hosts": ["c"]},
        });
        let mutated = webhook.mutate(object.clone(), None).expect("the object is of this CRD");
        assert_eq!(mutated["spec"]["size"], 3, "defaults fill only absent fields");
        webhook.validate(&mutated, Some(&object)).now_or_never().expect("rules never wait");
    }
}
