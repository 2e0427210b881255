//! What the typed API promises beyond the JSON one: types that fit their versions, and stand-ins that do not leak.

use base64::Engine;
use crdhook::{BuildError, Builder, Context, Crd, FaultKind, Report, Webhook};
use futures::FutureExt;
use k8s_openapi::api::core::v1::Pod;
use kube::core::crd::merge_crds;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::mappings::{crd, list, object, text, thing};

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Timer", root = "Seconds")]
struct SecondsSpec {
    length: Option<u32>,
}

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v2", kind = "Timer", root = "Minutes")]
struct MinutesSpec {
    length: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Thing<Spec> {
    spec: Spec,
}

#[derive(Default, Serialize, Deserialize)]
struct Sized {
    name: Option<String>,
    size: i64,
    copies: Option<u8>,
}

#[derive(Default, Serialize, Deserialize)]
struct Tiered {
    title: Option<String>,
    tier: Option<String>,
    odd: Option<bool>,
    label: Option<String>,
    doubled: Option<u16>,
}

fn timers() -> Builder {
    Webhook::builder(Crd::new(merge_crds(vec![Seconds::crd(), Minutes::crd()], "v2").unwrap()).unwrap())
}

fn to_minutes(Seconds { metadata, spec }: Seconds) -> Minutes {
    Minutes { metadata, spec: MinutesSpec { length: spec.length.map(|seconds| seconds / 60) } }
}

fn to_seconds(Minutes { metadata, spec }: Minutes) -> Seconds {
    Seconds { metadata, spec: SecondsSpec { length: spec.length.map(|minutes| minutes.saturating_mul(60)) } }
}

fn things() -> Builder {
    let number = json!({"type": "integer"});
    let mut sized = object(json!({"name": text(), "size": number, "copies": number}));
    sized["required"] = json!(["size"]);
    let tiered =
        json!({"title": text(), "tier": text(), "odd": {"type": "boolean"}, "label": text(), "doubled": number});
    Webhook::builder(crd(&[sized, object(tiered)]))
}

fn to_tiered(Thing { spec }: Thing<Sized>) -> Thing<Tiered> {
    let tier = if spec.size > 100 { "large" } else { "small" };
    let label = spec.name.as_ref().map(|name| format!("{name}-{tier}"));
    let doubled = spec.copies.map(|copies| 2 * u16::from(copies));
    Thing { spec: Tiered { title: spec.name, tier: Some(tier.into()), odd: Some(spec.size == 7), label, doubled } }
}

fn to_sized(Thing { spec }: Thing<Tiered>) -> Thing<Sized> {
    Thing { spec: Sized { name: spec.title, ..Sized::default() } }
}

fn misfit(builder: Builder) -> String {
    let error = builder.build().unwrap_err();
    assert!(matches!(error, BuildError::Misfit { .. }), "{error}");
    error.to_string()
}

#[test]
fn kubes_types_name_their_own_versions() {
    for builder in [timers(), timers().ignore_metadata_and_status(), timers().ignore_status_and_system_metadata()] {
        let webhook = builder.conversion(to_minutes, to_seconds).build().unwrap();
        let metadata = json!({"name": "a", "labels": {"b": "c"}});
        let timer =
            json!({"apiVersion": "example.com/v1", "kind": "Timer", "metadata": metadata, "spec": {"length": 120}});
        let converted = webhook.convert(timer, "v2").unwrap();
        assert_eq!((&converted["metadata"], &converted["spec"]), (&metadata, &json!({"length": 2})));
    }
    assert!(misfit(timers().validator(|_: &Pod, _, _| {})).ends_with("it is a Pod of v1"));
}

#[test]
fn a_function_can_be_spared_the_metadata_that_the_api_server_fills_in() {
    let echo =
        |timer: &Minutes, _: &Context<Minutes>, report: &mut Report| report.warn(json!(timer.metadata).to_string());
    let webhook = timers().conversion(to_minutes, to_seconds).ignore_status_and_system_metadata().validator(echo);
    let metadata = json!({"name": "a", "labels": {"b": "c"}, "uid": "u", "generation": 2});
    let timer = json!({"apiVersion": "example.com/v2", "kind": "Timer", "metadata": metadata, "spec": {}});
    let report = webhook.build().unwrap().validate(&timer, None).now_or_never().unwrap();
    let seen: Value = serde_json::from_str(&report.warnings[0]).unwrap();
    assert_eq!(seen, json!({"name": "a", "labels": {"b": "c"}}));
}

#[derive(Serialize, Deserialize)]
struct Workload {
    name: Option<String>,
    title: Option<String>,
    pod: Args,
}

#[derive(Serialize, Deserialize)]
struct Args {
    args: Option<Vec<String>>,
}

fn workloads() -> Builder {
    let spec = |name: &str| {
        let mut spec = object(json!({name: text(), "pod": object(json!({"args": list(text())}))}));
        spec["required"] = json!(["pod"]);
        spec
    };
    Webhook::builder(crd(&[spec("name"), spec("title")]))
}

#[test]
fn an_ignored_field_is_empty_to_functions_and_stays_as_it_was_written() {
    let meddling = |pod: Args| Args { args: Some(vec![format!("{:?}", pod.args)]) };
    let swap = move |Thing { spec }: Thing<Workload>| Thing {
        spec: Workload { name: spec.title, title: spec.name, pod: meddling(spec.pod) },
    };
    let webhook = (workloads().ignore_fields(&["spec.pod"]).convert("v1", "v2", swap, swap))
        .defaults("v2", |Thing { spec }: &mut Thing<Workload>, _| {
            spec.title.get_or_insert(format!("{:?}", spec.pod.args.replace(Vec::new())));
        })
        .validate("v2", |it: &Thing<Workload>, _, report| report.warn(format!("{:?}", it.spec.pod.args)))
        .build()
        .unwrap();
    let pod = json!({"args": ["a"]});
    let converted = webhook.convert(thing("v1", json!({"name": "db", "pod": pod})), "v2").unwrap();
    assert_eq!(converted, thing("v2", json!({"title": "db", "pod": pod})));
    let defaulted = webhook.mutate(thing("v2", json!({"pod": pod})), None).unwrap();
    assert_eq!(defaulted["spec"], json!({"title": "None", "pod": pod}));
    assert_eq!(webhook.validate(&converted, None).now_or_never().unwrap().warnings, ["None"]);

    // Only text that was never parsed keeps its spaces.
    let (pod, object) = (r#"{ "args": ["a"] }"#, thing("v1", json!({"pod": 0})));
    let request = json!({"uid": "1", "desiredAPIVersion": "v2", "objects": [object]});
    let review = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request});
    let body = review.to_string().replace('0', pod);
    let reply = crdhook::conversion::review(std::slice::from_ref(&webhook), body.as_bytes(), |_| {}).unwrap().body;
    assert!(String::from_utf8(reply).unwrap().contains(pod));
    crdhook::verify::Verifier::new(&webhook).cases(200).run().assert_passed();
}

#[test]
fn a_field_is_ignored_only_if_it_can_be_copied_and_may_be_empty() {
    for field in ["spec.name", "spec.pods", "spec.pod.args[*]", "spec", "metadata.labels", ""] {
        let error = workloads().ignore_fields(&[field]).build().unwrap_err();
        assert!(matches!(&error, BuildError::NotIgnorable { path, .. } if path == field), "{error}");
    }
    #[derive(Deserialize)]
    struct Named {
        title: Option<char>,
    }
    let builder = Webhook::builder(crd(&[object(json!({"title": text()}))])).ignore_fields(&["spec.title"]);
    let error =
        misfit(builder.validate("v1", |it: &Thing<Named>, _, report| report.warn(format!("{:?}", it.spec.title))));
    assert!(error.ends_with("it takes no empty spec.title, which ignore_fields would give it"), "{error}");
}

#[test]
fn swapped_names_and_types_that_do_not_fit_are_refused() {
    assert!(misfit(things().convert("v2", "v1", to_tiered, to_sized)).contains("swapped"));
    // These two versions have the same fields.
    assert!(misfit(timers().convert("v2", "v1", to_minutes, to_seconds)).contains("swapped"));
    let error = misfit(things().validate("v2", |_: &Thing<Sized>, _, _| {}));
    assert!(error.ends_with("it needs spec.size, which is not there"), "{error}");
    let error = misfit(things().defaults("v1", |_: &mut Thing<Vec<String>>, _| {}));
    assert!(error.ends_with("it takes spec for a list, and the schema says object"), "{error}");

    // One type may serve two versions, with fields that only one of them has.
    let same = |thing: Thing<Tiered>| thing;
    things().convert("v1", "v2", same, same).build().unwrap();
    timers().convert("v1", "v2", |timer: Minutes| timer, |timer| timer).build().unwrap();
}

#[test]
fn nothing_that_is_made_of_a_stand_in_is_shown() {
    let webhook = things().convert("v1", "v2", to_tiered, to_sized).build().unwrap();
    let partial = thing("v1", json!({"name": "db", "copies": 2}));
    let converted = webhook.convert(partial.clone(), "v2").unwrap();
    assert_eq!(converted["spec"], json!({"title": "db", "doubled": 4}));
    assert_eq!(webhook.convert(converted, "v1").unwrap(), partial);
    let whole = webhook.convert(thing("v1", json!({"size": 0})), "v2").unwrap();
    assert_eq!(whole["spec"], json!({"tier": "small", "odd": false}));
}

#[test]
fn a_single_precision_number_keeps_its_digits() {
    #[derive(Serialize, Deserialize)]
    struct Share {
        share: Option<f32>,
    }
    let spec = || object(json!({"share": {"type": "number"}}));
    let same = |thing: Thing<Share>| thing;
    let webhook = Webhook::builder(crd(&[spec(), spec()]))
        .convert("v1", "v2", same, same)
        .defaults("v1", |thing: &mut Thing<Share>, _: &Context<_>| _ = thing.spec.share.get_or_insert(0.1))
        .build()
        .unwrap();
    for share in [json!(0.1), json!(30_000_000_000_u64)] {
        let spec = json!({"share": share});
        assert_eq!(webhook.convert(thing("v1", spec.clone()), "v2").unwrap(), thing("v2", spec));
    }
    for old in [None, Some(thing("v1", json!({"share": 1})))] {
        assert_eq!(webhook.mutate(thing("v1", json!({})), old.as_ref()).unwrap()["spec"], json!({"share": 0.1}));
    }
}

#[test]
fn a_default_does_not_cover_up_a_value_that_was_mistyped_in_another_version() {
    let webhook = (timers().conversion(to_minutes, to_seconds))
        .defaulter(|timer: &mut Minutes, _| _ = timer.spec.length.get_or_insert(1))
        .build()
        .unwrap();
    let timer =
        |spec| json!({"apiVersion": "example.com/v1", "kind": "Timer", "metadata": {"name": "a"}, "spec": spec});
    assert_eq!(webhook.mutate(timer(json!({})), None).unwrap()["spec"]["length"], 60);
    assert_eq!(webhook.mutate(timer(json!({"length": "long"})), None).unwrap()["spec"]["length"], "long");
}

#[test]
fn a_failure_is_never_ratcheted() {
    let down = async |_: Value, _: Context<Value>| Err::<Report, _>("the directory is down");
    let webhook = things().try_validate("v2", down).build().unwrap();
    let object = thing("v2", json!({}));
    let report = webhook.validate(&object, Some(&object)).now_or_never().unwrap();
    assert_eq!(Vec::from_iter(report.faults.iter().map(|fault| fault.kind)), [FaultKind::Internal]);
}

#[test]
fn a_default_that_differs_each_time_is_not_put_on_the_old_object() {
    let serial = std::sync::atomic::AtomicU16::new(0);
    let webhook = (things().defaults("v2", move |thing: &mut Thing<Tiered>, _| {
        thing.spec.doubled.get_or_insert(serial.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    }))
    .validate("v2", |_: &Thing<Tiered>, context, report| {
        report.warn(format!("{:?}", context.old.as_ref().unwrap().spec.doubled))
    })
    .build()
    .unwrap();
    let (object, old) = (thing("v2", json!({"title": "a"})), thing("v2", json!({})));
    assert_eq!(webhook.validate(&object, Some(&old)).now_or_never().unwrap().warnings, ["None"]);
}

#[test]
fn a_pods_patch_spares_what_its_type_does_not_know() {
    let webhook = Webhook::for_resource::<Pod>("pods.example.com")
        .defaulter(|pod: &mut Pod, _| pod.spec.get_or_insert_default().containers[1].tty = Some(true))
        .build()
        .unwrap();
    assert_eq!(webhook.hooks()[0].path, "/mutate--v1-pod");
    let containers = json!([{"name": "a", "future": 1}, {"name": "b", "future": 2}]);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"creationTimestamp": null}, "spec": {"containers": containers}});
    let request = json!({"uid": "u", "operation": "CREATE", "object": pod});
    let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string();
    let reviewed = crdhook::admission::review(&webhook, &webhook.hooks()[0], body.as_bytes()).now_or_never().unwrap();
    let reply: Value = serde_json::from_slice(&reviewed.unwrap().body).unwrap();
    let patch = base64::engine::general_purpose::STANDARD.decode(reply["response"]["patch"].as_str().unwrap()).unwrap();
    let expected = json!([{"op": "add", "path": "/spec/containers/1/tty", "value": true}]);
    assert_eq!(serde_json::from_slice::<Value>(&patch).unwrap(), expected);

    assert!(matches!(Webhook::for_resource::<Pod>("pods").build(), Err(BuildError::InvalidName { .. })));
}

#[test]
fn a_misspelt_path_is_an_error_at_build() {
    let routes = json!({"type": "array", "items": object(json!({"path": text()}))});
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let specs = [object(json!({"message": text(), "routes": routes})), object(json!({"text": text(), "open": open}))];
    let builder = || Webhook::builder(crd(&specs));
    let mapped = || builder().convert("v1", "v2", |old: Value| old, |new: Value| new);
    for known in
        ["spec.message", "spec.text", "spec.routes[*].path", "spec.routes.path", "spec.open.any", "metadata.labels[a]"]
    {
        mapped().rewriting_only(&[known]).build().unwrap();
    }
    for (builder, expected) in [
        (
            mapped().rewriting_only(&["spec.text", "spec.mesage"]),
            "spec.mesage of things.example.com, which neither v1 nor v2 has; did you mean message?",
        ),
        (mapped().rewriting_only(&["spec.routes[*].pth"]), "did you mean path?"),
        (mapped().rewriting_only(&["spec.text[0]"]), "neither v1 nor v2"),
        (builder().rewriting_only(&["spec.text"]), "no conversion is registered before it"),
        (
            mapped().identify_items("v1", "spec.rutes", &["path"]),
            "spec.rutes in v1 of things.example.com is not a list",
        ),
        (mapped().identify_items("v1", "spec.routes", &["pth"]), "has no field \"pth\""),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
