//! Generated CRDs. Each is made of a few of the ways in which two versions differ.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{Definition, moving};

/// By name: the fields of v1 and of v2 in [shorthand](super::schema), the rules between them, and any identities in v2.
fn shapes() -> Value {
    let hiding = |name: &str, item: Value| {
        let mut richer = item.clone();
        richer["secret"] = "text".into();
        json!([{"spec": {name: [item]}}, {"spec": {name: [richer]}}])
    };
    let conditions = |keys: &[&str]| {
        let list = |item: Value| Value::from_iter([item].into_iter().chain(keys.iter().map(|&key| key.into())));
        let (kind, status) = ("Ready|Busy|Failed", "True|False");
        json!([
            {"status": {"conditions": list(json!({"type": kind, "status": status}))}},
            {"status": {"conditions": list(json!({"type": kind, "status": status, "reason": "text"}))}},
        ])
    };
    let rule = json!([{"name": "text", "cidr": "text", "log": "bool"}, "name"]);
    let mut shapes = json!({
        "routes": hiding("routes", json!({"path": "text", "backend": "web|api"})),
        "platforms": hiding("platforms", json!({"os": "linux|windows", "arch": "amd64|arm64", "count": "int"})),
        "listeners": hiding("listeners", json!({"hosts": ["text"], "port": "int"})),
        "subjects": hiding("subjects", json!({"kind": "User|Group", "name": "ci|admins|ops", "level": "int"})),
        "keyed conditions": conditions(&["type"]),
        "atomic conditions": conditions(&[]),
        "declared": [
            {"spec": {"mirrors": [{"url": "text", "note": "text"}]}},
            {"spec": {"mirrors": [{"url": "text", "note": "text", "token": "text"}]}},
            [],
            {"list": "spec.mirrors", "by": ["url"]},
        ],
        "nested": [
            {"spec": {"stages": [{"name": "text", "steps": [{"run": "text", "tries": "int"}]}]}},
            {"spec": {"stages": [{"name": "text", "steps": [{"run": "text", "tries": "int", "when": "text"}]}]}},
        ],
        "hidden key": [
            {"spec": {"sockets": [{"number": "int", "target": "text"}]}},
            {"spec": {"sockets": [{"id": "text", "number": "int", "target": "text"}, "id"]}},
        ],
        "wider key": [
            {"spec": {"ports": [{"port": "count", "target": "text"}, "port"]}},
            {"spec": {"ports": [{"port": "count", "protocol": "text=TCP", "target": "text", "note": "text"}, "port", "protocol"]}},
        ],
        "renamed key": [
            {"spec": {"disks": [{"slot": "count", "label": "text"}, "slot"]}},
            {"spec": {"volumes": [{"position": "count", "label": "text", "class": "text"}]}},
            [{"move": {"from": "spec.disks", "to": "spec.volumes", "each": [{"rename": {"slot": "position"}}]}}],
        ],
        "first item": [
            {"spec": {"backend": {"host": "text"}}},
            {"spec": {"backends": [{"host": "text", "weight": "int"}]}},
            [moving("backend", "backends[0]")],
        ],
    });
    let more = json!({
        "first member": [{"spec": {"host": "text"}}, {"spec": {"hosts": "set"}}, [moving("host", "hosts[0]")]],
        "divided list": [
            {"spec": {"rules": [{"name": "text", "cidr": "text", "direction": "in|out"}, "name"]}},
            {"spec": {"ingress": rule, "egress": rule}},
            [moving("rules[direction=in]", "ingress"), moving("rules[direction=out]", "egress")],
        ],
        "struct": [{"spec": {"tls": {"on": "bool"}}}, {"spec": {"tls": {"on": "bool", "minVersion": "text"}}}],
        "map": [{"spec": {"users": {"*": {"role": "text"}}}}, {"spec": {"users": {"*": {"role": "text", "key": "text"}}}}],
        "rename": [{"spec": {"note": "text"}}, {"spec": {"remark": "text"}}, [moving("note", "remark")]],
        "wrap": [{"spec": {"secret": "text"}}, {"spec": {"secret": {"name": "text", "key": "text"}}}, [moving("secret", "secret.name")]],
        "own fields": [{"spec": {"legacy": "text", "strategy": "text=Rolling"}}, {"spec": {"tier": "text", "retries": "int=3"}}],
        "table": [
            {"spec": {"mode": "fast|safe"}},
            {"spec": {"mode": "Fast|Safe|Turbo"}},
            [{"move": {"from": "spec.mode", "to": "spec.mode", "values": {"fast": "Fast", "safe": "Safe"}, "otherwise": {"from": "fast"}}}],
        ],
        "split": [
            {"spec": {"address": "db:1|db:2|web:1"}},
            {"spec": {"server": "text", "service": "int"}},
            [{"split": {"from": "spec.address", "to": ["spec.server", "spec.service"], "separator": ":"}}],
        ],
        "list type": [{"spec": {"env": [{"name": "text", "value": "text"}]}}, {"spec": {"env": [{"name": "text", "value": "text"}, "name"]}}],
        "scale": [
            {"spec": {"replicas": "count=1"}, "status": {"replicas": "count"}},
            {"spec": {"replicas": "count"}, "status": {"replicas": "count"}},
        ],
        "annotation": [
            {},
            {"spec": {"owner": "text"}},
            [{"move": {"from": "metadata.annotations[example.com/owner]", "to": "spec.owner"}}],
        ],
    });
    json_patch::merge(&mut shapes, &more);
    shapes
}

/// A CRD with these shapes. A third version, if asked for, is the second with one more field in each list's items.
pub fn with_shapes(group: &str, names: &[&str], has_third: bool) -> Definition {
    let (shapes, base) = (shapes(), json!({"spec": {"size": "int"}}));
    let (mut versions, mut rules, mut identities) = (json!({"v1": base, "v2": base}), Vec::new(), Vec::new());
    for shape in names.iter().map(|name| shapes.get(name).unwrap_or_else(|| panic!("no shape is named {name}"))) {
        json_patch::merge(&mut versions, &json!({"v1": shape[0], "v2": shape[1]}));
        rules.extend(shape[2].as_array().into_iter().flatten().cloned());
        identities.extend(shape.get(3).cloned());
    }
    if has_third {
        versions["v3"] = versions["v2"].clone();
        let fields = versions["v3"]["spec"].as_object_mut().unwrap().values_mut();
        fields.filter(|field| field[0].is_object()).for_each(|list| list[0]["third"] = "text".into());
    }
    Definition::new(group, versions, rules.into()).with("identities", json!({"v2": identities}))
}

/// The same number gives the same CRD. Consecutive numbers go through all the shapes.
pub fn generated(number: usize) -> Definition {
    let (shapes, mut rng) = (shapes(), StdRng::seed_from_u64(number as u64));
    let all = Vec::from_iter(shapes.as_object().unwrap().keys().map(String::as_str));
    let count = rng.random_range(0..3);
    let mut names = Vec::from_iter(all.sample(&mut rng, count).copied().chain([all[number % all.len()]]));
    names.sort_unstable();
    names.dedup();
    let has_third = rng.random_bool(0.2);
    let stored = format!("v{}", rng.random_range(1..=2 + usize::from(has_third)));
    with_shapes(&format!("generated-{number}.example.com"), &names, has_third).storing(&stored)
}
