//! Leaving unread what all versions have in common changes no result.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crdhook::apiserver::ApiServer;
use crdhook::conversion::{Mapping, review};
use crdhook::scenario::{Backend, Rejection, Reply, Request, Verb};
use crdhook::schema::Version;
use crdhook::verify::Verifier;
use crdhook::{FieldPath, Role, Webhook, admission, rules};
use crdhook_core::sabotage::Step;
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, LAST_APPLIED};
use futures::FutureExt;
use serde_json::{Value, json};

use crate::support::{Definition, admission_review, generated, moving, projects, repository, schema};

fn pod() -> Value {
    let port = json!({"number": "count", "protocol": "text=TCP"});
    let container = json!({"name": "text", "args": ["text"], "ports": [port, "number"], "limits": {"*": "int"}});
    json!({"containers": [container, "name"], "security": {"user": "int", "groups": "set"}, "extra": "any", "policy": "text=Always"})
}

const KEEPS_ITS_USER: &str = "self.?pod.security.user.orValue(0) >= oldSelf.?pod.security.user.orValue(0)";

/// Every version gets a `spec.pod`, and a status. In some CRDs, rules read the pod's `security`, or its `containers` differ
/// by version.
fn with_pod(mut definition: Definition, number: usize) -> Definition {
    for (index, version) in definition.crd["spec"]["versions"].as_array_mut().unwrap().iter_mut().enumerate() {
        let mut pod = pod();
        if number % 3 == 1 && index > 0 {
            pod["containers"][0]["newer"] = "text".into();
        }
        if version["subresources"].get("status").is_none() {
            version["subresources"]["status"] = json!({});
            version["schema"]["openAPIV3Schema"]["properties"]["status"] =
                schema(&json!({"phase": "text=New", "seen": "set"}));
        }
        let spec = &mut version["schema"]["openAPIV3Schema"]["properties"]["spec"];
        spec["properties"]["pod"] = schema(&pod);
        match (number % 5, index) {
            (1, 1) => spec["properties"]["pod"]["properties"]["containers"]["maxItems"] = 1.into(),
            (2, 1) => spec["x-kubernetes-validations"] = json!([{"rule": KEEPS_ITS_USER}]),
            _ => {}
        }
    }
    let rule = "!has(self.security) || !has(self.security.user) || self.security.user != 1";
    let default = json!({"field": "spec.pod.security.user", "value": 7, "when": {"has": "spec.pod.security.groups"}});
    match number % 4 {
        0 => definition.with("validations", json!({"v2": [{"field": "spec.pod", "rule": rule}]})),
        1 => definition.with("defaults", json!({"v1": [default]})),
        _ => definition,
    }
}

/// Two API servers, of which one has a webhook that parses everything.
struct Both<'a> {
    skipping: ApiServer<'a>,
    parsing: ApiServer<'a>,
    compared: usize,
    /// As they were last seen.
    containers: Value,
}

impl<'a> Both<'a> {
    fn new(webhook: &'a Webhook) -> Self {
        let [skipping, parsing] = [(); 2].map(|()| ApiServer::serving(webhook).validating());
        Self { skipping, parsing, compared: 0, containers: Value::Null }
    }

    fn compare(&mut self, request: &Request) -> Result<Reply, Rejection> {
        let skipped = self.skipping.send(request);
        let mut parsed = Step::SkipCommonSubtrees.without(|| self.parsing.send(request));
        if let (Ok(skipped), Ok(Reply { object, warnings, .. })) = (&skipped, &mut parsed) {
            let containers = object["spec"]["pod"]["containers"].clone();
            // An update that skips a subtree does not repeat the warning about a fault that it already had.
            if std::mem::replace(&mut self.containers, containers) == self.containers {
                warnings.retain(|it| !it.contains("spec.pod.containers: Too many") || skipped.warnings.contains(it));
            }
        }
        let whole = |reply: &Result<Reply, Rejection>| reply.clone().map(|it| (it.object.to_string(), it.warnings));
        assert_eq!(whole(&skipped), whole(&parsed), "{request:?}");
        self.compared += usize::from(skipped.is_ok());
        skipped
    }
}

impl Backend for Both<'_> {
    fn send(&mut self, request: &Request) -> Result<Reply, Rejection> {
        let (reply, stored) = (self.compare(request), self.skipping.stored_version().to_owned());
        if request.verb != Verb::Get {
            let _ = self.compare(&Request::new(Verb::Get, &stored, request.name));
        }
        // Generated appliers seldom send the same fields twice, and only then does the guard skip anything.
        if request.verb == Verb::Apply && request.body["spec"]["pod"].is_object() && reply.is_ok() {
            let mut edited = request.body.clone();
            edited.pointer_mut("/spec/pod/policy").into_iter().for_each(|policy| *policy = "Edited".into());
            for body in [&edited, request.body] {
                let mut again = *request;
                again.body = body;
                let _ = self.compare(&again);
            }
        }
        reply
    }

    fn stored_version(&self) -> &str {
        self.skipping.stored_version()
    }

    fn fresh_view(&mut self, object: &Value, version: &Version) -> Option<Value> {
        self.skipping.fresh_view(object, version)
    }

    fn defaulted(&mut self, object: &Value) -> Option<Value> {
        self.skipping.defaulted(object)
    }
}

fn compare_generated_writes(webhook: &Webhook, seed: usize, cases: usize) {
    let guarded = webhook.with_safeguards(webhook.safeguards().guarded(true));
    let mut both = Both::new(&guarded);
    let _ = Verifier::new(webhook).seed(seed as u64).cases(cases).run_on(&mut both, &mut |_| true);
    assert!(both.compared > cases, "{}: {}", webhook.crd().name, both.compared);
}

/// `CRDS`, from `FIRST`, with `CASES` each.
#[test]
fn the_same_is_stored_whether_subtrees_are_skipped_or_parsed() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = setting("FIRST", 0);
    for number in first..first + setting("CRDS", 24) {
        compare_generated_writes(&with_pod(generated(number), number).webhook(), number, setting("CASES", 40));
    }
}

#[test]
fn the_same_is_stored_by_the_example_rules() {
    for (name, set) in
        [("cronjob", "kubebuilder-cronjob"), ("cert-manager", "cert-manager"), ("shipwright", "shipwright-build")]
    {
        let (file, crds) = (repository(&format!("examples/{name}/rules.yaml")), projects().join(set).join("crds"));
        rules::load(&[file], &[crds]).unwrap().iter().for_each(|webhook| compare_generated_writes(webhook, 1, 40));
    }
}

fn renaming(more_rules: &[Value]) -> Definition {
    let versions =
        json!({"v1": {"spec": {"a": "text", "pod": pod()}}, "v2": {"spec": {"b": "text", "c": "int", "pod": pod()}}});
    Definition::new("unread.example.com", versions, [moving("a", "b")].iter().chain(more_rules).cloned().collect())
}

fn body(annotations: &Value, pod: &str) -> String {
    let object = format!(
        r#"{{"apiVersion":"unread.example.com/v1","kind":"Thing","metadata":{{"uid":"1","annotations":{annotations}}},"spec":{{"a":"x","pod":{pod}}}}}"#
    );
    format!(
        r#"{{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1","request":{{"uid":"1","desiredAPIVersion":"v2","objects":[{object}]}}}}"#
    )
}

/// Whether `pod` came back as the very text that was sent. The reply must be the same either way.
fn is_copied(webhook: &Webhook, annotations: &Value, pod: &str) -> bool {
    let body = body(annotations, pod);
    let convert = || review(std::slice::from_ref(webhook), body.as_bytes(), |_| {}).unwrap().body;
    let [skipped, parsed] =
        [convert(), Step::SkipCommonSubtrees.without(convert)].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(
        serde_json::from_str::<Value>(&skipped).unwrap(),
        serde_json::from_str::<Value>(&parsed).unwrap(),
        "{pod}"
    );
    assert!(!parsed.contains(pod));
    skipped.contains(pod)
}

#[test]
fn only_what_conversion_would_leave_alone_is_copied() {
    let webhook = renaming(&[]).webhook();
    for (fields, expected) in [
        (r#""containers": [{"name": "a", "args": []}, {"name": "b", "limits": {"cpu": 1}}]"#, true),
        (r#""extra": {"any": [null, {"thing": 1.5}]}, "security": {"groups": ["a", "b"]}"#, true),
        (r#""containers": [{"name": "a", "fromANewerCrd": 1}]"#, false),
        (r#""containers": [{"name": "a", "ports": [{"number": 1}]}]"#, false),
        (r#""containers": [{"name": "a"}, {"name": "a"}]"#, false),
        (r#""containers": [{"args": ["keyless"]}]"#, false),
        (r#""containers": []"#, false),
        (r#""security": {"groups": ["a", "a"]}"#, false),
        (r#""security": {"user": "mistyped"}"#, false),
        (r#""security": null"#, false),
    ] {
        assert_eq!(
            is_copied(&webhook, &json!({}), &format!(r#"{{"policy": "Never", {fields}}}"#)),
            expected,
            "{fields}"
        );
    }
}

#[test]
fn a_subtree_is_parsed_if_a_rule_reads_it_or_an_annotation_belongs_to_it() {
    let pod = r#"{"policy": "Never", "security": {"user": 1}}"#;
    let saved = |name: &str, value: &str| json!({format!("v2.things.unread.example.com/{name}"): value});
    let webhook = renaming(&[]).webhook();
    assert!(is_copied(&webhook, &saved("spec.c", "1"), pod));
    assert!(!is_copied(&webhook, &saved("spec.pod.security.groups", r#"["a"]"#), pod));
    is_copied(&webhook, &saved("spec", r#"{"c":1}"#), pod);
    is_copied(&webhook, &saved("spec_absent", ""), pod);

    for (expression, expected) in [
        ("size(object.spec.a)", true),
        ("object.spec.pod.security.user", false),
        ("self.spec.?pod.security.user.orValue(0)", false),
        ("cel.bind(it, object.spec, it.pod.security.user)", false),
    ] {
        let rule = json!({"set": {"newer": "spec.c", "cel": expression}});
        assert_eq!(is_copied(&renaming(&[rule]).webhook(), &json!({}), pod), expected, "{expression}");
    }
}

#[test]
fn the_last_of_two_subtrees_with_one_key_counts() {
    let webhook = renaming(&[]).webhook();
    let plain = r#"{"policy": "Never", "security": {"user": 1}}"#;
    let others = [r#"{"policy": "Always"}"#, r#"{"security": {"user": 2}, "unknown": 1}"#, r#"{"security": {}}"#];
    for [first, last] in others.into_iter().flat_map(|other| [[plain, other], [other, plain]]) {
        is_copied(&webhook, &json!({}), &format!(r#"{first},"pod":{last}"#));
    }
}

#[test]
fn a_subtree_that_is_copied_must_be_well_formed_and_within_the_limit_on_nesting() {
    let webhook = renaming(&[]).webhook();
    let outcome = |extra: &str| {
        let pod = format!(r#"{{"policy":"Never","extra":{{"a":{extra}}}}}"#);
        let reviewed = review(std::slice::from_ref(&webhook), body(&json!({}), &pod).as_bytes(), |_| {});
        reviewed.map_or_else(|error| error.to_string(), |reviewed| reviewed.failure.unwrap_or_default())
    };
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(outcome(&nested(123)), "");
    assert!(outcome(&nested(124)).starts_with("object 0 cannot be read: recursion limit"));
    for damaged in ["[1,]", "01", "tru", r#""\x""#, "\"\n\"", "{1:2}"] {
        assert!(outcome(damaged).contains("unexpected JSON at byte"), "{damaged}");
    }
}

#[test]
fn validations_and_defaults_see_what_an_update_leaves_alone() {
    let webhook = renaming(&[])
        .with("validations", json!({"v2": [{"field": "spec", "rule": "self.c <= self.pod.security.user"}]}))
        .with("defaults", json!({"v2": [{"field": "spec.b", "cel": "self.spec.pod.containers[0].name"}]}))
        .webhook();
    let mut server = ApiServer::serving(&webhook).validating();
    let mut write = |verb, spec: Value| {
        let body =
            json!({"apiVersion": "unread.example.com/v2", "kind": "Thing", "metadata": {"name": "a"}, "spec": spec});
        let mut request = Request::new(verb, "v2", "a");
        request.body = &body;
        server.send(&request).map(|reply| reply.object["spec"]["b"].clone()).map_err(|rejection| rejection.message)
    };
    let pod = json!({"containers": [{"name": "first"}], "security": {"user": 2}});
    assert_eq!(write(Verb::Create, json!({"b": "own", "c": 1, "pod": pod})), Ok(json!("own")));
    assert_eq!(write(Verb::Patch, json!({"b": null, "c": 2})), Ok(json!("first")));
    assert!(write(Verb::Patch, json!({"c": 3})).unwrap_err().contains("failed rule"));
}

/// The API server has validated the client's version, so a fault that gets by here shows that the subtree was not read.
#[test]
fn what_a_write_changes_is_skipped_only_if_all_versions_validate_it_alike() {
    let object = |number: u32| {
        let pod =
            json!({"policy": "Never", "containers": [{"name": "a", "ports": [{"number": number, "protocol": "TCP"}]}]});
        json!({"apiVersion": "unread.example.com/v2", "kind": "Thing", "metadata": {"name": "a"}, "spec": {"pod": pod}})
    };
    for (place, keyword, value, is_read) in [
        ("", "description", json!("says nothing of what is valid"), false),
        ("", "x-kubernetes-validations", json!([{"rule": "has(self.a) || has(self.pod.policy)"}]), false),
        ("", "x-kubernetes-validations", json!([{"rule": "size(self.pod.containers) < 9"}]), true),
        ("", "not", json!({"required": ["a"]}), true),
        ("/properties/pod/properties/containers", "maxItems", json!(9), true),
    ] {
        let mut definition =
            renaming(&[]).with("validations", json!({"v2": [{"field": "spec.c", "rule": "self > 0"}]}));
        let spec = &mut definition.crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        spec.pointer_mut(place).unwrap()[keyword] = value;
        let webhook = definition.webhook();
        let hook = webhook.hooks().iter().find(|hook| hook.role == Role::Validate && hook.version == "v2").unwrap();
        for (operation, old) in [("CREATE", Value::Null), ("UPDATE", object(1))] {
            let request = json!({"uid": "1", "operation": operation, "object": object(1001), "oldObject": old});
            let body = admission_review(&request);
            let reviewed = admission::review(&webhook, hook, body.as_bytes()).now_or_never().unwrap().unwrap();
            assert_eq!(reviewed.verdict != admission::Verdict::Allowed, is_read, "{operation} with {keyword}");
        }
    }
}

/// Half a surrogate pair can be stepped over and not parsed, so the verdict shows whether the manifest was.
#[test]
fn kubectl_s_manifest_is_parsed_only_where_something_may_read_it() {
    let plain = renaming(&[]);
    let validating = |rule| renaming(&[]).with("validations", json!({"v2": [{"rule": rule}]}));
    let mapping = renaming(&[json!({"move": {"from": "metadata.annotations[c]", "to": "spec.c", "cast": "integer"}})]);
    let object = |manifest: Option<(&str, &str)>| {
        let annotations = manifest.map(|(version, rest)| {
            json!({LAST_APPLIED: format!(r#"{{"apiVersion":"unread.example.com/{version}",{rest} HALF"#)})
        });
        let metadata = json!({"name": "a", "annotations": annotations.unwrap_or(json!({}))});
        json!({"apiVersion": "unread.example.com/v2", "kind": "Thing", "metadata": metadata, "spec": {"c": 1}})
    };
    for (definition, role, was, is, is_read) in [
        (&plain, Role::Mutate, "v2", Some(("v2", "edited")), false),
        (&plain, Role::Mutate, "v1", Some(("v1", "")), false),
        (&plain, Role::Mutate, "v1", Some(("v2", "")), true),
        (&plain, Role::Mutate, "v2", None, true),
        (&plain, Role::Validate, "v1", Some(("v2", "")), false),
        (&validating("self.metadata.name != ''"), Role::Validate, "v2", Some(("v2", "")), false),
        (&validating("size(self.metadata.annotations) > 0"), Role::Validate, "v2", Some(("v2", "")), true),
        (&mapping, Role::Validate, "v2", Some(("v2", "")), true),
    ] {
        let webhook = definition.webhook();
        let hook = webhook.hooks().iter().find(|hook| hook.role == role && hook.version == "v2").unwrap();
        let (new, old, options) = (object(is), object(Some((was, ""))), json!({"fieldManager": "kubectl"}));
        let request = json!({"uid": "1", "operation": "UPDATE", "object": new, "oldObject": old, "options": options});
        let body = admission_review(&request).replace("HALF", r"\ud83d");
        let reviewed = admission::review(&webhook, hook, body.as_bytes()).now_or_never().unwrap().unwrap();
        let expected = if is_read { admission::Verdict::Malformed } else { admission::Verdict::Allowed };
        assert_eq!(reviewed.verdict, expected, "{role:?} from {was} to {is:?}, by {}", definition.rules);
    }
}

#[test]
fn a_manifest_that_is_not_parsed_counts_to_the_byte() {
    let webhook = renaming(&[]).webhook();
    let hook = webhook.hooks().iter().find(|hook| hook.role == Role::Validate).unwrap();
    let room = ANNOTATION_LIMIT - LAST_APPLIED.len() - "v2.things.unread.example.com/spec.c1".len();
    for (bytes, is_allowed) in [(room, true), (room + 1, false)] {
        let start = "{\"é\":\n1,\"\\";
        let metadata =
            json!({"name": "a", "annotations": {LAST_APPLIED: start.to_owned() + &"\"".repeat(bytes - start.len())}});
        let object =
            json!({"apiVersion": "unread.example.com/v2", "kind": "Thing", "metadata": metadata, "spec": {"c": 1}});
        let request = json!({"uid": "1", "operation": "CREATE", "object": object});
        let body = admission_review(&request);
        let reviewed = admission::review(&webhook, hook, body.as_bytes()).now_or_never().unwrap().unwrap();
        assert_eq!(reviewed.verdict == admission::Verdict::Allowed, is_allowed, "{bytes}");
    }
}

/// Drops `spec.c`, which only v2 has, and counts its calls.
struct Counting(Arc<AtomicUsize>);

impl Mapping for Counting {
    fn forward(&self, older: &Value) -> Value {
        self.0.fetch_add(1, Ordering::Relaxed);
        older.clone()
    }

    fn backward(&self, newer: &Value) -> Value {
        self.forward(newer)
    }

    fn rewrites(&self) -> Option<Vec<FieldPath>> {
        Some(Vec::new())
    }

    fn touches(&self) -> Option<Vec<FieldPath>> {
        Some(Vec::new())
    }
}

#[test]
fn the_guard_carries_no_edit_over_that_stays_in_what_all_versions_share() {
    let calls = Arc::new(AtomicUsize::new(0));
    let crd = renaming(&[]).webhook().crd().clone();
    let webhook = Webhook::builder(crd).mapping("v1", "v2", Counting(calls.clone())).build().unwrap();
    let hook = webhook.hooks().iter().find(|hook| hook.role == Role::Mutate && hook.version == "v1").unwrap();
    let object = |a: &str, policy: &str| {
        let metadata = json!({"name": "a", "annotations": {"v2.things.unread.example.com/spec.c": "1"}});
        let spec = json!({"a": a, "pod": {"policy": policy}});
        json!({"apiVersion": "unread.example.com/v1", "kind": "Thing", "metadata": metadata, "spec": spec})
    };
    let calls_for = |new: Value| {
        let request = json!({"uid": "1", "operation": "UPDATE", "object": new, "oldObject": object("x", "Never")});
        let body = admission_review(&request);
        let reviewed = admission::review(&webhook, hook, body.as_bytes()).now_or_never().unwrap().unwrap();
        let response = serde_json::from_slice::<Value>(&reviewed.body).unwrap()["response"].take();
        assert_eq!(response, json!({"uid": "1", "allowed": true}));
        calls.swap(0, Ordering::Relaxed)
    };
    calls.store(0, Ordering::Relaxed);
    let unedited = calls_for(object("x", "Never"));
    assert_eq!(calls_for(object("x", "Always")), unedited);
    assert!(calls_for(object("y", "Never")) > unedited);
}

#[test]
fn a_copy_between_equal_schemas_is_mapped_back_only_if_it_has_lost_something() {
    let calls = Arc::new(AtomicUsize::new(0));
    let versions = json!({"v1": {"spec": {"a": "text"}}, "v2": {"spec": {"a": "text"}}});
    let crd = Definition::new("unread.example.com", versions, json!([])).webhook().crd().clone();
    let webhook = Webhook::builder(crd).mapping("v1", "v2", Counting(calls.clone())).build().unwrap();
    for (spec, expected) in [(json!({"a": "x"}), 1), (json!({"a": "x", "unknown": 1}), 2)] {
        let object = json!({"apiVersion": "unread.example.com/v1", "kind": "Thing", "metadata": {}, "spec": spec});
        calls.store(0, Ordering::Relaxed);
        let converted = webhook.convert(object.clone(), "v2").unwrap();
        assert_eq!((&converted["spec"], calls.load(Ordering::Relaxed)), (&json!({"a": "x"}), expected));
        assert_eq!(webhook.convert(converted, "v1").unwrap(), object);
    }
}
