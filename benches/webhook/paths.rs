//! CPU time per call on the paths that Hello's own four calls do not take.

use hello_api::Policy;
use serde_json::{Value, from_slice};

use crate::calls::in_turn;
use crate::client::{Connection, request};
use crate::reviews::{self, CONVERT, DEFAULT, GUARD, VALIDATE, admission, applied_by_kubectl, conversion, stored};
use crate::servers::{Certificate, OtherCore, Server};
use crate::subjects;

const IMAGE: &str = "/spec/pod/spec/containers/0/image";
const APPLIED: &str = "one from kubectl apply";

pub async fn run(certificate: &Certificate) {
    let hello = Server::start("hello-webhook", certificate, true).await;
    let typed = Server::start("typed", certificate, true).await;
    let typed_with_pod = Server::start("typed with pod", certificate, true).await;
    let cel = Server::with_rules(&[subjects::cel()], certificate).await;
    let status = Server::with_rules(&[subjects::differing_status()], certificate).await;
    let pod = Server::with_rules(&[subjects::pod_template()], certificate).await;

    // etcd holds no resourceVersion. With one, an object is in the middle of a write, and apply may prune it.
    let mut read = stored(0);
    read["metadata"].as_object_mut().unwrap().remove("resourceVersion");
    let mut calls = Vec::new();
    for (subject, server, object) in [
        ("Hello, read from etcd", &hello, read),
        ("typed functions", &typed, stored(0)),
        ("CEL rules", &cel, stored(0)),
        ("a status that differs", &status, stored(0)),
        ("managers in two versions", &hello, reviews::managed_in_two_versions()),
        ("a pod template", &pod, reviews::with_pod()),
        (APPLIED, &pod, applied_by_kubectl(reviews::with_pod())),
        ("typed functions that ignore one", &typed_with_pod, reviews::with_pod()),
    ] {
        let down = conversion([object], "v1alpha1");
        let up = conversion([converted(server, certificate, &down).await], "v1");
        calls.extend([(subject, "convert down", server, CONVERT, down), (subject, "convert up", server, CONVERT, up)]);
    }
    let older = hello_operator::webhook::hello(Policy::default()).convert(stored(0), "v1alpha1").unwrap();
    let mut older_with_pod = older.clone();
    older_with_pod["spec"]["pod"] = reviews::with_pod()["spec"]["pod"].take();
    let edited = |old: &Value, field: &str| {
        let mut edited = old.clone();
        *edited.pointer_mut(field).unwrap() = "Good morning".into();
        edited
    };
    let edit = |old: &Value, field: &str| admission(&edited(old, field), Some(old));
    let apply = |old: &Value, field: &str| {
        admission(&applied_by_kubectl(edited(old, field)), Some(&applied_by_kubectl(old.clone())))
    };
    calls.extend([
        ("typed functions", "validate", &typed, VALIDATE, reviews::update()),
        ("typed functions", "default", &typed, DEFAULT, reviews::creation()),
        ("CEL rules", "validate", &cel, VALIDATE, reviews::update()),
        ("a pod template", "validate", &pod, VALIDATE, edit(&reviews::with_pod(), "/spec/greeting/text")),
        ("a pod template", "guard an edit", &pod, GUARD, edit(&older_with_pod, "/spec/message")),
        ("a pod template", "validate a creation", &pod, VALIDATE, admission(&reviews::with_pod(), None)),
        ("a pod template", "validate a new image", &pod, VALIDATE, edit(&reviews::with_pod(), IMAGE)),
        ("a pod template", "guard a new image", &pod, GUARD, edit(&older_with_pod, IMAGE)),
        (APPLIED, "validate", &pod, VALIDATE, apply(&reviews::with_pod(), "/spec/greeting/text")),
        (APPLIED, "guard an edit", &pod, GUARD, apply(&older_with_pod, "/spec/message")),
        (
            "typed functions that ignore one",
            "validate a new image",
            &typed_with_pod,
            VALIDATE,
            edit(&reviews::with_pod(), IMAGE),
        ),
        ("Hello, with saved fields", "guard an edit", &hello, GUARD, edit(&older, "/spec/message")),
    ]);
    report(calls, certificate).await;
}

/// Measures each call beside a constant reply. A call is a subject, a name, a server, a route and a body.
pub async fn report(calls: Vec<(&str, &str, &Server, &str, String)>, certificate: &Certificate) {
    let constant = Server::start("constant", certificate, true).await;
    let _apart = OtherCore::enter();
    println!("| Path | Call | constant, µs | ours, µs | ÷ constant |\n|---|---|--:|--:|--:|");
    for (subject, call, server, path, body) in calls {
        let [floor, ours] = in_turn(&[&constant, server], certificate, &request(path, &body), 16).await[..] else {
            unreachable!()
        };
        let size = body.len() as f64 / 1000.0;
        println!("| {subject} | {call}, {size:.1} kB | {floor:.1} | {ours:.1} | {:.2} |", ours / floor);
    }
    println!();
}

/// The one object in the server's answer to a ConversionReview.
pub async fn converted(server: &Server, certificate: &Certificate, review: &str) -> Value {
    let mut connection = Connection::open(server, certificate).await;
    assert_eq!(connection.call(&request(CONVERT, review)).await, Some(200));
    from_slice::<Value>(&connection.reply).unwrap()["response"]["convertedObjects"][0].take()
}
