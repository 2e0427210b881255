//! Objects whose annotations the first release wrote.

use serde_json::Value;

use crate::support::repository;

#[test]
fn what_the_first_release_saved_opens_whole() {
    let mut webhooks =
        crdhook::rules::load(&[repository("fuzz/fixture/rules.yaml")], &[repository("fuzz/fixture/crd.yaml")]).unwrap();
    webhooks.push(hello_operator::webhook::hello(hello_api::Policy::default()));
    let lines = std::fs::read_to_string(repository("tests/fixtures/released-objects.jsonl")).unwrap();
    let cases = Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(cases.len() > 20);
    for (case, guarded) in cases.iter().flat_map(|case| [(case, false), (case, true)]) {
        let webhook = webhooks.iter().find(|webhook| webhook.crd().defines(&case["object"])).unwrap();
        let webhook = webhook.with_safeguards(webhook.safeguards().guarded(guarded));
        let converted = webhook.convert(case["object"].clone(), case["version"].as_str().unwrap()).unwrap();
        assert_eq!(converted["spec"], case["spec"], "guarded: {guarded}, {}", case["object"]);
    }
}
