//! Generated rules tip over the API server's limits just where they tip over ours: the estimate's, and that at run time.

use crdhook_schema::definition::{Assessor, Kind};
use crdhook_schema::write::Write;
use crdhook_schema::{Crd, Kubernetes};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::{crd_with, expressions, refusal, release, setting, try_create};
use crate::support::ControlPlane;

const RULES: &str = "x-kubernetes-validations";

/// An object whose texts, lists and maps have this bound.
fn bounded(bound: u64) -> Value {
    let (text, number) = (json!({"type": "string", "maxLength": bound}), json!({"type": "integer"}));
    let list = |items: &Value| json!({"type": "array", "maxItems": bound + 1, "items": items});
    let port = json!({"type": "object", "required": ["name"], "properties": {"name": text, "port": number}});
    json!({"type": "object", "properties": {
        "text": text, "namespace": text, "a-b": text, "count": number, "ratio": {"type": "number"},
        "mode": {"type": "string", "enum": ["fast", "careful"]}, "either": {"x-kubernetes-int-or-string": true, "maxLength": bound},
        "names": list(&text), "more": list(&text), "sizes": list(&number), "ports": list(&port),
        "labels": {"type": "object", "maxProperties": bound + 2, "additionalProperties": text},
    }})
}

/// The greatest number from `low` up to `high` that passes, or `low`.
fn last_passing(mut low: u64, mut high: u64, mut passes: impl FnMut(u64) -> bool) -> u64 {
    while low < high {
        let middle = (low + high).div_ceil(2);
        (low, high) = if passes(middle) { (middle, high) } else { (low, middle - 1) };
    }
    low
}

fn generated(default: u64) -> Vec<String> {
    let mut random = StdRng::seed_from_u64(setting("SEED", 1));
    (0..setting("DEFINITION_RULES", default)).map(|_| expressions::about(&bounded(1), &mut random)).collect()
}

/// Each rule is tried with two bounds: that of a list around it, which shows its cost exactly, and that of its own fields.
#[tokio::test]
async fn the_estimate_tips_over_at_the_same_bound() {
    let (plane, rules) = (ControlPlane::shared(), generated(60));
    let (kubernetes, mut assessor) = (release(plane).await, Assessor::default());
    let (mut differences, mut tipped, mut ill_typed) = (Vec::new(), 0, 0);
    for rule in &rules {
        let with = |outer: u64, inner: u64| {
            let mut item = bounded(inner);
            (item[RULES], item["required"]) = (json!([{"rule": rule}]), json!(["count"]));
            json!({"type": "array", "maxItems": outer, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["count"], "items": item})
        };
        let mut ours = |schema| refusal(&mut assessor, &crd_with("estimate.example.com", schema), None, kubernetes);
        let outer = last_passing(0, 1 << 24, |bound| ours(with(bound, 3)).is_none());
        let inner = last_passing(0, 1 << 24, |bound| ours(with(1, bound)).is_none());
        let probes = [with(outer, 3), with(outer + 1, 3), with(1, inner), with(1, inner + 1)];
        let verdicts = probes.clone().map(|probe| ours(probe).map(|problem| problem.kind));
        tipped += verdicts.chunks(2).filter(|pair| *pair == [None, Some(Kind::Cost)]).count();
        ill_typed += usize::from(verdicts[0] == Some(Kind::Expression));

        let properties = Value::from_iter(["a", "b", "c", "d"].into_iter().zip(probes));
        let reply =
            try_create(plane, &crd_with("estimate.example.com", json!({"type": "object", "properties": properties})))
                .await
                .err();
        let causes = Vec::from_iter(reply.iter().flat_map(|reply| reply.body["details"]["causes"].as_array().unwrap()));
        let theirs = ["a", "b", "c", "d"].map(|name| {
            let own = causes
                .iter()
                .filter(|cause| cause["field"].as_str().unwrap().contains(&format!("[spec].properties[{name}]")));
            let message =
                own.filter_map(|cause| cause["message"].as_str()).find(|text| !text.contains("contributed to"))?;
            Some(if message.contains("exceeds budget") { Kind::Cost } else { Kind::Expression })
        });
        let said = || causes.first().map(|cause| cause["message"].as_str().unwrap().rsplit("}: ").next());
        differences.extend(
            (theirs != verdicts).then(|| {
                format!("{rule}\n  at {outer} and {inner}, ours: {verdicts:?}, server: {theirs:?} {:?}", said())
            }),
        );
    }
    println!(
        "Kubernetes {kubernetes}: of {} rules {ill_typed} do not compile, {tipped} bounds tip over, and {} differ",
        rules.len(),
        differences.len()
    );
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(tipped > rules.len() / 2 && ill_typed > 0);
}

/// One call uses up nearly all of the limit. A text whose length costs a tenth then finds what the rule has left of it.
#[tokio::test]
async fn evaluation_tips_over_at_the_same_cost() {
    let (plane, padding) = (ControlPlane::shared(), "a".repeat(9_950));
    let (kubernetes, mut assessor) = (release(plane).await, Assessor::default());
    let crd_of = |group: &str, rules: &[String]| {
        let mut spec = bounded(3);
        json_patch::merge(
            &mut spec["properties"],
            &json!({"row": {"type": "integer"}, "filler": {"type": "string"}, "padding": {"type": "string", "enum": [padding]}}),
        );
        let rule = |(row, rule)| json!({"rule": format!("self.row != {row} || (self.padding.contains(self.padding) && self.filler.startsWith('') && [{rule}] != [])")});
        spec[RULES] = rules.iter().enumerate().map(rule).collect();
        crd_with(group, spec)
    };
    let mut is_cheap = |rule: &String, kubernetes: Kubernetes| {
        let assessment = assessor.assess(&crd_of("a.b", std::slice::from_ref(rule)), None, kubernetes);
        assessment.problems.is_empty() && assessment.costs[0].cost < 2_000_000
    };
    let rules = Vec::from_iter(
        generated(60).into_iter().filter(|rule| !rule.contains("oldSelf") && is_cheap(rule, kubernetes)),
    );
    let (mut differences, mut compared) = (Vec::new(), 0);
    for (batch, rules) in rules.chunks(45).enumerate() {
        let group = format!("run-time-{batch}.example.com");
        let manifest = crd_of(&group, rules);
        plane.install_crd(&manifest).await;
        let (crd, things) = (
            Crd::new(&manifest).unwrap(),
            plane.resource(&format!("{group}/v1"), "things").namespace("default").dry_run(),
        );
        for (row, rule) in rules.iter().enumerate() {
            // Go goes through a map in any order, so one with several entries has no one cost.
            let object = |units: u64| {
                json!({"apiVersion": things.api_version(), "kind": "Thing", "metadata": {"name": "a"}, "spec": {
                    "row": row, "padding": padding, "filler": "a".repeat(units as usize * 10 + 5), "text": "1", "namespace": "a,b", "a-b": "key",
                    "count": 1, "ratio": 2, "mode": "fast", "either": "ab", "names": ["a", "ab", "1"], "more": [], "sizes": [2, 1],
                    "ports": [{"name": "a", "port": 1}], "labels": {"key": "ab"},
                }})
            };
            let write = Write { kubernetes, ..Write::new(&crd.versions[0], None) };
            let ours = |units| write.run_rules(&object(units)).faults.first().map(ToString::to_string);
            // A rule that fails is refused at any cost.
            if ours(0).is_some() {
                differences.extend(
                    things.create(&object(0)).await.is_ok().then(|| format!("{rule}\n  only we say {:?}", ours(0))),
                );
                continue;
            }
            let units = last_passing(0, 12_000, |units| ours(units).is_none());
            let [below, above] =
                [things.create(&object(units)).await.err(), things.create(&object(units + 1)).await.err()];
            let is_over = |reply: &crate::support::Reply| reply.message().contains("actual cost limit exceeded");
            compared += 1;
            if below.is_some() || !above.as_ref().is_some_and(is_over) {
                differences.push(format!(
                    "{rule}\n  the server says {:?}",
                    below.as_ref().map_or("it costs less", |it| if is_over(it) {
                        "it costs more"
                    } else {
                        it.message()
                    })
                ));
            }
        }
        plane.delete_crd(&crd.name).await;
    }
    println!(
        "Kubernetes {kubernetes}: of {} rules {compared} have a value, and {} differ",
        rules.len(),
        differences.len()
    );
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(compared > rules.len() / 4);
}
