//! Our spans join the API server's trace.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use serde_json::json;

use crate::support::{ControlPlane, Serving, program};

#[tokio::test]
async fn a_sampled_request_gets_a_span_for_each_call_and_an_unsampled_one_gets_none() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let sink = received.clone();
    let receive = move |body: Bytes| async move { sink.lock().unwrap().extend_from_slice(&body) };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let collector = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/traces", axum::routing::post(receive))).into_future(),
    );

    let plane = ControlPlane::start();
    let mut serving = Serving::start(&plane, program("hello-webhook"), &["--otlp-endpoint", &collector]).await;
    // A trace's id travels as raw bytes, so these can be found in what the collector gets.
    let (sampled, unsampled) = ("sampled-trace-id", "skipped-trace-id");
    for (trace, flags) in [(sampled, "01"), (unsampled, "00")] {
        let id: String = trace.bytes().map(|byte| format!("{byte:02x}")).collect();
        let hello = json!({"apiVersion": "examples.com/v1alpha1", "kind": "Hello", "metadata": {"name": trace}, "spec": {"message": "confidential"}});
        let request = http::Request::post("/apis/examples.com/v1alpha1/namespaces/default/hellos")
            .header("content-type", "application/json")
            .header("traceparent", format!("00-{id}-00000000000000a1-{flags}"));
        plane.client().request_text(request.body(hello.to_string().into_bytes()).unwrap()).await.unwrap();
    }
    serving.process.signal("TERM");
    serving.process.exited().await;

    let spans = String::from_utf8_lossy(&received.lock().unwrap()).into_owned();
    for expected in [sampled, "POST /mutate-examples-com-v1alpha1-hello", "POST /validate-examples-com-v1-hello"] {
        assert!(spans.contains(expected), "no {expected} in {spans:?}");
    }
    assert!(!spans.contains(unsampled) && !spans.contains("confidential"), "{spans:?}");
}
