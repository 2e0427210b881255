//! The four laws over every kind of mapping, and the proof that `verify` can fail.

use crdhook::Webhook;
use crdhook::apiserver::ConversionWebhook;
use crdhook::verify::{Law, Outcome, Verifier};
use serde_json::{Map, Value, json};

use crate::mappings;

/// `LAW_CASES` and `LAW_SEED` make a longer or a different run.
fn verifier(webhook: &Webhook) -> Verifier<'_> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    Verifier::new(webhook).seed(setting("LAW_SEED", 1) as u64).cases(setting("LAW_CASES", 300))
}

fn verify(webhook: &Webhook) -> Outcome {
    verifier(webhook).run()
}

macro_rules! laws_hold_for {
    ($($mapping:ident),*) => {$(
        #[test]
        fn $mapping() {
            verify(&mappings::$mapping()).assert_passed();
            verifier(&mappings::$mapping()).without_guard().run().assert_passed();
        }
    )*};
}

laws_hold_for!(
    moved,
    first_of_list,
    map_and_list,
    inside_items,
    split,
    joined,
    derived,
    annotated,
    chain,
    typed,
    regrouped
);

#[test]
fn verify_lists_saved_fields_lost_status_and_refusals() {
    assert!(verify(&mappings::typed()).steps["v2 to v1"].lost_status.is_empty());
    let outcome = Verifier::new(&mappings::typed()).without_guard().cases(300).run();
    let down = &outcome.steps["v2 to v1"];
    assert!(down.saved.contains("spec.paused") && !down.saved.contains("spec.container.image"), "{outcome}");
    assert_eq!(Vec::from_iter(&down.lost_status), ["status.phase"]);
    // A count beyond `u8` travels in an annotation, which leaves the required field empty.
    assert!(down.refusals["spec.replicas"].starts_with("Required value"), "{outcome}");

    let outcome = verify(&mappings::moved());
    assert!(outcome.steps["v2 to v1"].saved.contains("spec.greeting.translations[].text"), "{outcome}");
    assert!(outcome.steps["v2 to v1"].lost_status.is_empty() && outcome.steps["v1 to v2"].saved.is_empty());
}

/// A webhook's conversion, with its saved annotations tampered with on their way out.
struct Sabotaged(Webhook, fn(&mut Map<String, Value>));

impl ConversionWebhook for Sabotaged {
    fn review(&self, body: &[u8]) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
        let mut reply: Value = serde_json::from_slice(&self.0.review(body)?).unwrap();
        reply
            .pointer_mut("/response/convertedObjects/0/metadata/annotations")
            .and_then(Value::as_object_mut)
            .map(self.1);
        Ok(reply.to_string().into())
    }
}

fn broken_by(webhook: Webhook, tamper: fn(&mut Map<String, Value>)) -> Outcome {
    Verifier::new(&webhook).cases(1000).run_with_conversion(&Sabotaged(webhook.clone(), tamper), &mut |_| true)
}

#[test]
fn verify_fails_with_a_small_case_when_a_field_is_not_saved() {
    let outcome = broken_by(mappings::moved(), |saved| saved.retain(|key, _| !key.contains("service")));
    let lost =
        outcome.violations.iter().find(|it| it.field == "spec.service" && it.from != it.to).expect("a lost service");
    assert!(lost.law == Law::EditsWin && lost.steps.len() <= 3, "{outcome}");
    // Somebody else's webhook may drop an empty struct, so the smallest loss has one value.
    let is_smallest = |body: &Value| *body == json!({"spec": {"service": {"port": body["spec"]["service"]["port"]}}});
    assert!(lost.steps.iter().any(|step| is_smallest(&step.body)), "{outcome}");
    assert!(!outcome.passed());
}

#[test]
fn verify_fails_when_apply_cannot_prune() {
    let outcome = broken_by(mappings::joined(), |saved| saved.retain(|key, _| !key.ends_with("saved_index")));
    assert!(outcome.violations.iter().any(|violation| violation.law == Law::ApplyPrunes), "{outcome}");
}

#[test]
fn verify_fails_when_conversion_panics() {
    let fussy = |object: Value| {
        assert!(object["spec"]["a"].is_string());
        object
    };
    let spec = mappings::object(json!({"a": mappings::text()}));
    let webhook =
        Webhook::builder(mappings::crd(&[spec.clone(), spec])).convert("v1", "v2", fussy, fussy).build().unwrap();
    let outcome = Verifier::new(&webhook).cases(40).run();
    assert!(outcome.violations.iter().any(|violation| violation.law == Law::Total), "{outcome}");
}
