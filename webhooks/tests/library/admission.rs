use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use crdhook::admission::review;
use crdhook::{Context, Fault, FieldPath, Report, Role, Webhook};
use futures::FutureExt;
use serde_json::{Value, json};

use crate::mappings::{self, NewSpec, Typed, thing};

fn request(operation: &str, object: Value, old: Value) -> Value {
    json!({"uid": "the-uid", "operation": operation, "object": object, "oldObject": old, "userInfo": {"username": "ann"}})
}

fn create(object: Value) -> Value {
    request("CREATE", object, Value::Null)
}

fn send(webhook: &Webhook, role: Role, version: &str, request: &Value) -> Value {
    let hook = webhook.hooks().iter().find(|hook| hook.role == role && hook.version == version).unwrap();
    let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string();
    let reviewed = review(webhook, hook, body.as_bytes()).now_or_never().unwrap().unwrap();
    let mut reply: Value = serde_json::from_slice(&reviewed.body).unwrap();
    assert_eq!((&reply["apiVersion"], &reply["response"]["uid"]), (&json!("admission.k8s.io/v1"), &json!("the-uid")));
    reply["response"].take()
}

fn validate(webhook: &Webhook, request: &Value) -> Value {
    send(webhook, Role::Validate, "v2", request)
}

/// The object after the patch, applied as the API server would: to what it sent.
fn mutated(webhook: &Webhook, version: &str, request: &Value) -> Value {
    let response = send(webhook, Role::Mutate, version, request);
    assert_eq!(response["allowed"], true);
    assert_eq!(response.get("patch").is_some(), response["patchType"] == "JSONPatch");
    let mut object = request["object"].clone();
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch = serde_json::from_slice(&BASE64.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut object, &patch).unwrap();
    }
    object
}

fn causes(response: &Value) -> Vec<&str> {
    let causes = response["status"]["details"]["causes"].as_array().into_iter().flatten();
    causes.map(|cause| cause["field"].as_str().unwrap()).collect()
}

fn typed() -> Webhook {
    type Thing = Typed<NewSpec>;
    (mappings::typed_builder())
        .defaults("v2", |thing: &mut Thing, _: &Context<Thing>| {
            if thing.spec.container.image.is_empty() {
                thing.spec.container.image = "default".into();
            }
        })
        .validate("v2", |thing: &Thing, _: &Context<Thing>, report: &mut Report| {
            assert_ne!(thing.spec.replicas, 13, "unlucky");
            if thing.spec.container.image == "bad" {
                report.deny(Fault::invalid("spec.container.image", "is bad"));
            }
        })
        .validate_async("v2", async |thing: Thing, context: Context<Thing>| {
            let mut report = Report::default();
            if thing.spec.paused == Some(true) {
                report.deny(Fault::forbidden("spec.paused", format!("{} may not pause", context.user.username)));
            }
            report
        })
        .validate_delete("v2", |thing: &Thing, _: &Context<Thing>, report: &mut Report| {
            report.faults.extend(thing.spec.paused.map(|_| Fault::forbidden("spec.paused", "is set")));
        })
        .build()
        .unwrap()
}

fn running(image: &str, replicas: Value) -> Value {
    thing("v2", json!({"container": {"image": image}, "replicas": replicas}))
}

#[test]
fn hooks_are_named_as_kubebuilder_names_them_with_guards_first() {
    let webhook = typed();
    let hooks: Vec<_> =
        webhook.hooks().iter().map(|hook| (hook.path.as_str(), hook.exact, hook.operations.len())).collect();
    let expected = [
        ("/mutate-example-com-v1-thing", true, 2),
        ("/mutate-example-com-v2-thing", false, 2),
        ("/validate-example-com-v2-thing", false, 3),
    ];
    assert_eq!(hooks, expected);
}

#[test]
fn a_default_adds_its_missing_parents_and_touches_nothing_else() {
    let spec = json!({"ratio": 9007199254740993_i64, "unknown": null});
    let mut expected = thing("v2", spec.clone());
    expected["spec"]["container"] = json!({"image": "default"});
    assert_eq!(mutated(&typed(), "v2", &create(thing("v2", spec))), expected);
    let bare = json!({"apiVersion": "example.com/v2", "kind": "Thing"});
    assert_eq!(mutated(&typed(), "v2", &create(bare))["spec"], json!({"container": {"image": "default"}}));
}

#[test]
fn mistyped_objects_and_unchanged_specs_get_no_defaults() {
    let (mistyped, blank) = (running("", json!("two")), running("", json!(1)));
    assert_eq!(mutated(&typed(), "v2", &create(mistyped.clone())), mistyped);
    assert_eq!(mutated(&typed(), "v2", &request("UPDATE", blank.clone(), blank.clone())), blank);
}

#[test]
fn a_denial_has_every_fault_as_a_cause_and_in_its_message() {
    let mut object = running("bad", json!("two"));
    object["spec"]["paused"] = true.into();
    let response = validate(&typed(), &create(object));
    assert_eq!(causes(&response), ["spec.replicas", "spec.container.image", "spec.paused"]);
    let status = &response["status"];
    assert_eq!(
        (&response["allowed"], &status["code"], &status["reason"]),
        (&json!(false), &json!(422), &json!("Invalid"))
    );
    assert_eq!((&status["details"]["kind"], &status["details"]["name"]), (&json!("Thing"), &json!("it")));
    assert!(
        status["message"].as_str().unwrap().ends_with("is bad, spec.paused: Forbidden: ann may not pause]"),
        "{status}"
    );
    // The schema allows it, but the Rust type does not.
    assert_eq!(causes(&validate(&typed(), &create(running("a", json!(300))))), ["spec.replicas"]);
}

#[test]
fn faults_that_an_update_leaves_alone_become_warnings() {
    let update = |object, old| validate(&typed(), &request("UPDATE", object, old));
    let response = update(running("bad", json!(2)), running("bad", json!(1)));
    assert_eq!(response["allowed"], true);
    assert_eq!(response["warnings"], json!(["already invalid: spec.container.image: Invalid value: is bad"]));
    assert_eq!(causes(&update(running("bad", json!(1)), running("good", json!(1)))), ["spec.container.image"]);
    assert_eq!(causes(&update(running("a", json!("three")), running("a", json!("two")))), ["spec.replicas"]);
    // A value that cannot be decoded is no way past the other rules.
    assert_eq!(causes(&update(running("bad", json!("two")), running("a", json!("two")))), ["spec.container.image"]);
}

#[test]
fn a_faulty_item_may_move_but_not_multiply() {
    let webhook = (mappings::moved_builder())
        .validate("v2", |thing: &Value, _: &Context<Value>, report: &mut Report| {
            let items = thing["spec"]["greeting"]["translations"].as_array().unwrap().iter().enumerate();
            for (index, _) in items.filter(|(_, item)| item["text"] == "bad") {
                report.deny(Fault::invalid(
                    FieldPath::from("spec.greeting.translations").index(index).field("text"),
                    "is bad",
                ));
            }
        })
        .build()
        .unwrap();
    let with = |texts: &[&str]| {
        let items: Value =
            texts.iter().zip(0..).map(|(text, index)| json!({"language": format!("l{index}"), "text": text})).collect();
        thing("v2", json!({"greeting": {"translations": items}}))
    };
    let allowed = |texts| validate(&webhook, &request("UPDATE", with(texts), with(&["bad"])))["allowed"] == true;
    assert!(allowed(&["good", "bad"]) && !allowed(&["bad", "bad"]));
}

#[test]
fn finalizers_can_always_be_removed_and_deletions_can_be_refused() {
    // This object makes the validator panic.
    let (object, mut old) = (running("a", json!(13)), running("a", json!(13)));
    old["metadata"]["finalizers"] = json!(["example.com/hold"]);
    assert_eq!(validate(&typed(), &request("UPDATE", object, old))["allowed"], true);

    let delete = |spec| validate(&typed(), &request("DELETE", Value::Null, thing("v2", spec)));
    assert_eq!(delete(json!({"replicas": "mistyped"}))["allowed"], true);
    assert_eq!(delete(json!({"paused": false}))["status"]["code"], 403);
}

#[test]
fn a_panic_or_a_broken_request_is_a_denial_with_the_uid() {
    let message = |request: Value| {
        let response = validate(&typed(), &request);
        assert_eq!(response["allowed"], false);
        format!("{} {}", response["status"]["code"], response["status"]["message"].as_str().unwrap())
    };
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    for (request, expected) in [
        (create(running("a", json!(13))), "500 the webhook panicked: assertion `left != right` failed: unlucky"),
        (create(json!("text")), "400 the review's request cannot be read: an object, its metadata or"),
        (create(thing("v2", deep)), "400 the review's request cannot be read: recursion limit"),
        (create(Value::Null), "400 the request lacks its object"),
        (
            create(json!({"apiVersion": "v1", "kind": "Pod"})),
            "400 \"Pod\" of \"v1\" is not defined by things.example.com",
        ),
        (create(thing("v1", json!({}))), "400 /validate-example-com-v2-thing takes objects of version v2 only"),
    ] {
        let message = message(request);
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_fault_of_the_mapping_is_a_warning_and_a_smuggled_one_is_refused() {
    let through_v1 = |webhook: &Webhook, object| {
        let mut request = create(webhook.convert(object, "v2").unwrap());
        request["requestKind"] = json!({"version": "v1"});
        validate(webhook, &request)
    };
    let response = through_v1(&mappings::typed(), thing("v1", json!({"image": "a", "replicas": 300})));
    assert_eq!(response["allowed"], true);
    assert!(response["warnings"][0].as_str().unwrap().starts_with("not valid in v2: spec.replicas"), "{response}");

    let mut forged = thing("v1", json!({}));
    forged["metadata"]["annotations"] = json!({"v2.things.example.com/spec.service.port": "999999"});
    assert_eq!(causes(&through_v1(&mappings::moved(), forged)), ["spec.service.port"]);
}

#[test]
fn the_guard_restores_saved_annotations_and_fills_a_null_spec() {
    let webhook = mappings::moved();
    let old = webhook.convert(thing("v2", json!({"service": {"port": 80}})), "v1").unwrap();
    assert_eq!(mutated(&webhook, "v1", &request("UPDATE", thing("v1", Value::Null), old.clone())), old);
}

#[test]
fn a_deleted_items_hidden_fields_do_not_return_with_it() {
    let webhook = mappings::inside_items();
    let port = json!({"port": 80, "protocol": "TCP"});
    let hidden = thing("v2", json!({"ports": [{"port": 80, "protocol": "TCP", "new": "hidden"}]}));
    let mut stored = webhook.convert(hidden, "v1").unwrap();
    for ports in [json!([]), json!([port])] {
        stored = mutated(&webhook, "v1", &request("UPDATE", thing("v1", json!({"ports": ports})), stored));
    }
    assert_eq!(webhook.convert(stored, "v2").unwrap(), thing("v2", json!({"ports": [port]})));
}

#[test]
fn warnings_fit_what_the_api_server_passes_on() {
    let noisy =
        |_: &Value, _: &Context<Value>, report: &mut Report| (0..40).for_each(|_| report.warn("줄\n".repeat(200)));
    let webhook = mappings::moved_builder().validate("v2", noisy).build().unwrap();
    let response = validate(&webhook, &create(thing("v2", json!({}))));
    let warnings: Vec<&str> =
        response["warnings"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
    assert!(warnings.iter().all(|line| line.len() <= 256 && !line.contains('\n')) && warnings.concat().len() <= 4096);
    assert_eq!(warnings.last().unwrap(), &format!("and {} more warnings", 41 - warnings.len()));
}

#[test]
fn functions_on_json_see_every_key_as_it_was_sent() {
    const KEY: &str = "$serde_json::private::RawValue";
    let webhook = (mappings::moved_builder())
        .defaults("v2", |thing: &mut Value, _: &Context<Value>| {
            thing["spec"]["greeting"] = json!({"text": thing["spec"]["labels"][KEY]});
        })
        .build()
        .unwrap();
    let defaulted = mutated(&webhook, "v2", &create(thing("v2", json!({"labels": {KEY: "1"}}))));
    assert_eq!(defaulted["spec"], json!({"labels": {KEY: "1"}, "greeting": {"text": "1"}}));
}

#[test]
fn a_validator_is_given_all_that_its_type_has_a_field_for() {
    #[derive(serde::Deserialize)]
    struct Around {
        metadata: Value,
        status: Value,
    }
    let mut object = thing("v2", json!({}));
    (object["metadata"]["uid"], object["status"]) = (json!("u"), json!({"phase": "Ready"}));
    let update = request("UPDATE", object.clone(), object.clone());
    let builder = || Webhook::builder(mappings::crd(&[json!({"type": "object"}), json!({"type": "object"})]));
    let by_struct = builder().validate("v2", |new: &Around, context: &Context<Around>, report: &mut Report| {
        let old = context.old.as_ref().unwrap();
        report.warn(json!([new.metadata["uid"], new.status, old.metadata["uid"], old.status]).to_string());
    });
    let by_json = builder().validate("v2", |new: &Value, context: &Context<Value>, report: &mut Report| {
        let old = context.old.as_ref().unwrap();
        report.warn(json!([new["metadata"]["uid"], new["status"], old["metadata"]["uid"], old["status"]]).to_string());
    });
    for builder in [by_struct, by_json] {
        let seen = r#"["u",{"phase":"Ready"},"u",{"phase":"Ready"}]"#;
        assert_eq!(validate(&builder.build().unwrap(), &update)["warnings"], json!([seen]));
    }

    #[derive(serde::Deserialize)]
    struct Nothing {}
    let blind = builder().validate("v2", |_: &Nothing, _: &Context<Nothing>, _: &mut Report| {}).build().unwrap();
    let mut mistyped = object.clone();
    mistyped["status"]["phase"] = 1.into();
    assert_eq!(causes(&validate(&blind, &request("UPDATE", mistyped.clone(), object))), ["status.phase"]);
    assert_eq!(validate(&blind, &request("UPDATE", mistyped.clone(), mistyped))["allowed"], true);
}
