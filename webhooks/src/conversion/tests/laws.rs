//! The four laws over every kind of mapping, and the proof that `verify` can fail.

use serde_json::{Map, Value};

use super::mappings;
use crate::Webhook;
use crate::verify::{Law, Outcome, Verifier};

/// `LAW_CASES` and `LAW_SEED` make a longer or a different run.
fn verify(webhook: &Webhook) -> Outcome {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    Verifier::new(webhook).seed(setting("LAW_SEED", 1) as u64).cases(setting("LAW_CASES", 600)).run()
}

macro_rules! laws_hold_for {
    ($($mapping:ident),*) => {$(
        #[test]
        fn $mapping() {
            verify(&mappings::$mapping()).assert_passed();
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

fn broken_by(webhook: Webhook, tamper: fn(&mut Map<String, Value>)) -> (Vec<Law>, Outcome) {
    let outcome = Verifier::new(&webhook.sabotaged(tamper)).cases(200).run();
    (outcome.violations.iter().map(|violation| violation.law).collect(), outcome)
}

#[test]
fn verify_fails_with_a_small_case_when_a_field_is_not_saved() {
    let (laws, outcome) = broken_by(mappings::moved(), |saved| saved.retain(|key, _| !key.ends_with("port")));
    assert!(laws.contains(&Law::RoundTrip) && laws.contains(&Law::EditsWin), "{outcome}");
    let round_trip = outcome.violations.iter().find(|violation| violation.law == Law::RoundTrip).unwrap();
    let port = &round_trip.object["spec"]["service"]["port"];
    assert_eq!(round_trip.object["spec"], serde_json::json!({"service": {"port": port}}));
    assert_eq!(round_trip.problem, format!("there and back, spec.service.port: {port} is removed"));
    assert!(!outcome.passed());
}

#[test]
fn verify_fails_when_apply_cannot_prune() {
    let (laws, outcome) = broken_by(mappings::split(), |saved| saved.retain(|key, _| !key.ends_with("saved_index")));
    assert_eq!(laws, [Law::ApplyPrunes], "{outcome}");
}

#[test]
fn verify_fails_when_conversion_panics() {
    let (laws, outcome) = broken_by(mappings::moved(), |saved| assert!(saved.len() < 4));
    assert!(laws.contains(&Law::Total), "{outcome}");
}

#[test]
fn verify_lists_saved_fields_lost_status_and_refusals() {
    let outcome = verify(&mappings::typed());
    let down = &outcome.steps["v2 to v1"];
    assert!(down.saved.contains("spec.paused") && !down.saved.contains("spec.container.image"), "{outcome}");
    assert_eq!(Vec::from_iter(&down.lost_status), ["status.phase"]);
    // A count beyond `u8` travels in an annotation, which leaves the required field empty.
    assert!(down.refusals["spec.replicas"].starts_with("Required value"), "{outcome}");

    let outcome = verify(&mappings::moved());
    assert!(outcome.steps["v2 to v1"].saved.contains("spec.greeting.translations[].text"), "{outcome}");
    assert!(outcome.steps["v2 to v1"].lost_status.is_empty() && outcome.steps["v1 to v2"].saved.is_empty());
}
