//! What other programs add to the objects that we write, and how each is settled without a fight. No I/O.

use serde_json::{Value, json};

use crate::cluster::api::items;
use crate::cluster::definition;
use crate::cluster::hooks::OWN_CONDITION;

/// The selectors that we last asked for. Whatever else a live hook selects by, somebody else has added.
const OWN_SELECTORS: &str = "crdhook.dev/selectors";
const SELECTORS: [&str; 2] = ["namespaceSelector", "objectSelector"];

/// Makes `entries` the configuration's hooks, keeping what a platform has added to those of the same names. AKS, for
/// one, adds an expression to every `namespaceSelector`, and puts it back whenever it is removed.
pub(super) fn set_hooks(configuration: &mut Value, mut entries: Vec<Value>) {
    let asked: Value = serde_json::from_str(definition::annotation(configuration, OWN_SELECTORS)).unwrap_or_default();
    let mut asking = json!({});
    let is_in = |list: &Value, item: &Value| items(list).any(|other| other == item);
    for entry in &mut entries {
        let name = entry["name"].as_str().unwrap_or_default().to_owned();
        let live = items(&configuration["webhooks"]).find(|live| live["name"] == name).unwrap_or(&Value::Null);
        for selector in SELECTORS {
            let ours = entry[selector]["matchExpressions"].clone();
            if !ours.is_null() {
                asking[&name][selector] = ours.clone();
            }
            let there = &live[selector]["matchExpressions"];
            // With no record, as after an earlier release, an expression may as well be ours from another setting.
            let is_added = |expression: &Value| asked.is_object() && !is_in(&asked[&name][selector], expression);
            let kept = items(there).filter(|expression| is_in(&ours, expression) || is_added(expression));
            let all = Vec::from_iter(kept.chain(items(&ours).filter(|expression| !is_in(there, expression))));
            if !all.is_empty() {
                entry[selector]["matchExpressions"] = json!(all);
            }
        }
        let (ours, there) = (&entry["matchConditions"], &live["matchConditions"]);
        let kept = items(there).filter(|condition| condition["name"] != OWN_CONDITION || is_in(ours, condition));
        let all = Vec::from_iter(kept.chain(items(ours).filter(|condition| !is_in(there, condition))));
        if !all.is_empty() {
            entry["matchConditions"] = json!(all);
        }
    }
    configuration["metadata"]["annotations"][OWN_SELECTORS] = asking.to_string().into();
    configuration["webhooks"] = entries.into();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hook(keys: &[&str]) -> Value {
        let expressions = Value::from_iter(keys.iter().map(|key| json!({"key": key, "operator": "Exists"})));
        json!({"name": "hook", "namespaceSelector": {"matchExpressions": expressions}})
    }

    #[test]
    fn a_platform_s_expression_outlives_a_change_of_our_own() {
        let mut configuration = json!({"webhooks": [hook(&["earlier"])]});
        set_hooks(&mut configuration, vec![hook(&["first"])]);
        assert_eq!(configuration["webhooks"][0], hook(&["first"]));

        configuration["webhooks"][0] = hook(&["platform", "first"]);
        set_hooks(&mut configuration, vec![hook(&["first"])]);
        assert_eq!(configuration["webhooks"][0], hook(&["platform", "first"]));
        set_hooks(&mut configuration, vec![hook(&["second"])]);
        assert_eq!(configuration["webhooks"][0], hook(&["platform", "second"]));
    }

    #[test]
    fn a_platform_s_condition_stays_while_ours_comes_changes_and_goes() {
        let theirs = json!({"name": "platform", "expression": "true"});
        let ours = |expression: &str| json!({"name": OWN_CONDITION, "expression": expression});
        let mut configuration = json!({"webhooks": [{"name": "hook", "matchConditions": [theirs]}]});
        for expression in ["first", "first", "second"] {
            set_hooks(&mut configuration, vec![json!({"name": "hook", "matchConditions": [ours(expression)]})]);
            assert_eq!(configuration["webhooks"][0]["matchConditions"], json!([theirs, ours(expression)]));
        }
        set_hooks(&mut configuration, vec![json!({"name": "hook"})]);
        assert_eq!(configuration["webhooks"][0]["matchConditions"], json!([theirs]));
    }
}
