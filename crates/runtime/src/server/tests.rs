//! The server over real TLS on loopback, spoken to byte by byte.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crdhook_core::{Report, Webhook};
use crdhook_schema::Crd;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_rustls::client::TlsStream;
use tower::ServiceExt;

use super::tls::Certificates;
use super::{Handler, Lifecycle, Limits, Metrics, Server, Webhooks};

const DRAIN: Duration = Duration::from_secs(3);
const VALIDATE: &str = "/validate-example-com-v2-thing";

/// `image` in v1 is `container.image` in v2. The mapping panics on the image `boom`.
fn webhook() -> Webhook {
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let version = |name: &str, fields: Value| {
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        json!({"name": name, "served": true, "storage": name == "v2", "schema": {"openAPIV3Schema": schema}})
    };
    let container = json!({"type": "object", "properties": {"image": text}});
    let versions = [
        version("v1", json!({"image": text, "replicas": integer})),
        version("v2", json!({"container": container, "replicas": integer, "paused": {"type": "boolean"}})),
    ];
    let names = json!({"kind": "Thing", "plural": "things"});
    let spec = json!({"group": "example.com", "scope": "Namespaced", "names": names, "versions": versions});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec});
    let forward = |older: Value| {
        assert_ne!(older["spec"]["image"], "boom", "told to");
        json!({"spec": {"container": {"image": older["spec"]["image"]}, "replicas": older["spec"]["replicas"]}})
    };
    let backward = |newer: Value| json!({"spec": {"image": newer["spec"]["container"]["image"], "replicas": newer["spec"]["replicas"]}});
    Webhook::builder(Crd::new(crd).unwrap()).convert("v1", "v2", forward, backward).build().unwrap()
}

fn thing(version: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("example.com/{version}"), "kind": "Thing", "metadata": {"name": "it"}, "spec": spec})
}

struct Running {
    address: SocketAddr,
    connector: tokio_rustls::TlsConnector,
    lifecycle: Lifecycle,
    metrics: Metrics,
    webhooks: Webhooks,
    task: JoinHandle<()>,
}

struct Client(BufReader<TlsStream<TcpStream>>);

#[derive(Debug)]
struct Reply {
    status: u16,
    head: String,
    body: String,
}

impl Running {
    async fn start(change: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        change(&mut limits);
        let certificates = Certificates::in_memory(vec!["localhost".into()], Duration::from_hours(1)).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(certificates.ca_pem().as_bytes()).unwrap()).unwrap();
        let client = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let client =
            client.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        let (lifecycle, metrics, webhooks) = (Lifecycle::new(), Metrics::new(), Webhooks::from(webhook()));
        let server = Server::bind(([127, 0, 0, 1], 0).into()).await.unwrap();
        let (address, handler) = (server.local_addr(), Handler::new(webhooks.clone(), &metrics, limits));
        let (tls, stop) = (certificates.server_config(None).unwrap(), lifecycle.clone());
        let task = tokio::spawn(async move { server.serve(tls, handler, &stop, DRAIN).await });
        Self { address, connector: Arc::new(client).into(), lifecycle, metrics, webhooks, task }
    }

    async fn connect(&self) -> Client {
        self.handshake(TcpStream::connect(self.address).await.unwrap()).await
    }

    async fn handshake(&self, socket: TcpStream) -> Client {
        Client(BufReader::new(self.connector.connect("localhost".try_into().unwrap(), socket).await.unwrap()))
    }

    async fn post(&self, path: &str, body: &str) -> Reply {
        self.connect().await.post(path, body).await
    }

    /// Stops the server, and waits until it begins to close its connections.
    async fn drain(&self) {
        let mut idle = self.connect().await;
        self.lifecycle.stop();
        idle.reply().await.is(503, "");
    }
}

impl Client {
    async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
        self.0.flush().await.unwrap();
    }

    async fn post(&mut self, path: &str, body: &str) -> Reply {
        self.send(&(head(path, body.len()) + body)).await;
        self.reply().await
    }

    async fn reply(&mut self) -> Reply {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).await.unwrap(), 0, "the connection ended after {head:?}");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        self.0.read_exact(&mut body).await.unwrap();
        Reply { status: head[9..12].parse().unwrap(), head, body: String::from_utf8(body).unwrap() }
    }

    async fn is_closed_cleanly(&mut self) -> bool {
        matches!(self.0.read(&mut [0]).await, Ok(0))
    }
}

impl Reply {
    #[track_caller]
    fn is(&self, status: u16, text: &str) {
        assert!(self.status == status && self.body.contains(text), "{} {:.300}", self.head, self.body);
        assert_eq!(self.head.contains("retry-after: 1"), status == 503);
    }
}

fn head(path: &str, length: usize) -> String {
    format!("POST {path}?timeout=10s HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n")
}

fn conversion(spec: Value) -> String {
    let request = json!({"uid": "1", "desiredAPIVersion": "example.com/v2", "objects": [thing("v1", spec)]});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request}).to_string()
}

fn small() -> String {
    conversion(json!({"image": "app", "replicas": 1}))
}

fn admission(spec: Value) -> String {
    let object = thing("v2", spec);
    let request = json!({"uid": "1", "operation": "UPDATE", "object": object, "oldObject": thing("v2", json!({}))});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string()
}

#[tokio::test]
async fn one_connection_survives_bad_requests_and_a_panic_and_all_are_counted() {
    let server = Running::start(|_| {}).await;
    let mut client = server.connect().await;
    client.post("/convert", "{}").await.is(400, "is not a ConversionReview");
    client.post(VALIDATE, &small()).await.is(400, "its kind \"ConversionReview\"");
    client.post("/nowhere", "").await.is(404, VALIDATE);
    client.send("GET /convert HTTP/1.1\r\n\r\n").await;
    client.reply().await.is(405, "POST");
    client.post("/convert", &conversion(json!({"image": "boom", "replicas": 1}))).await.is(200, "panicked");
    client.post(VALIDATE, &admission(json!({"paused": 1}))).await.is(200, "\"allowed\":false");
    client.post("/convert", &small()).await.is(200, "Success");

    let metrics = server.metrics.render();
    for line in [
        r#"controller_runtime_webhook_requests_total{webhook="/convert",code="200"} 2"#,
        r#"controller_runtime_webhook_requests_total{webhook="/convert",code="400"} 1"#,
        r#"controller_runtime_webhook_latency_seconds_count{webhook="/convert"} 4"#,
        r#"controller_runtime_webhook_requests_in_flight{webhook="/convert"} 0"#,
        "controller_runtime_webhook_panics_total 1",
        "crdhook_conversion_failures_total 1",
        r#"crdhook_conversions_total{crd="things.example.com",from="v1",to="v2"} 1"#,
        r#"crdhook_denials_total{webhook="/validate-example-com-v2-thing",reason="FieldValueTypeInvalid"} 1"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in\n{metrics}");
    }
    assert!(!metrics.contains("nowhere"));

    server.webhooks.replace(Vec::new());
    client.post(VALIDATE, "").await.is(404, "there are /convert\n");
}

#[tokio::test]
async fn a_review_is_answered_in_its_own_version_and_on_another_release_s_route() {
    let server = Running::start(|_| {}).await;
    let invalid = admission(json!({"paused": 1}));
    let in_v1 = admission(json!({"replicas": "many"})).replace("example.com/v2", "example.com/v1");
    for (path, review, group, says) in [
        ("/convert", small(), "apiextensions", "Success"),
        (VALIDATE, invalid, "admission", "spec.paused"),
        ("/validate-example-com-v1-thing", in_v1, "admission", "spec.replicas"),
    ] {
        for version in ["v1", "v1beta1"] {
            let api_version = format!("{group}.k8s.io/{version}");
            let reply = server.post(path, &review.replace(&format!("{group}.k8s.io/v1"), &api_version)).await;
            reply.is(200, says);
            assert_eq!(serde_json::from_str::<Value>(&reply.body).unwrap()["apiVersion"], api_version);
        }
    }
}

#[tokio::test]
async fn the_largest_review_that_the_api_server_sends_is_answered() {
    let server = Running::start(|_| {}).await;
    let review =
        admission(json!({"container": {"image": "HUGE"}, "replicas": 1})).replace("HUGE", &r"\u003c".repeat(3_200_000));
    assert!(review.len() > 19_000_000);
    server.post(VALIDATE, &review).await.is(200, "\"allowed\":true");
}

#[tokio::test]
async fn a_body_past_its_limits_is_refused_by_name() {
    let server = Running::start(|limits| (limits.body_bytes, limits.in_flight_bytes) = (1 << 20, 4 << 20)).await;
    let mut declared = server.connect().await;
    declared.send(&head("/convert", 1 << 40)).await;
    let refusal = declared.reply().await;
    refusal.is(413, "--max-body-bytes");
    assert!(refusal.head.contains("connection: close"), "the caller must not send its next call here");

    let mut chunked = server.connect().await;
    let chunk = format!("80000\r\n{}\r\n", " ".repeat(0x80000));
    chunked.send(&format!("POST /convert HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n{}", chunk.repeat(3))).await;
    chunked.reply().await.is(413, "--max-body-bytes");

    // Few bytes, but many times that once parsed. The same characters as text cost nothing extra.
    let many_maps = json!(vec![json!({"a": 0}); 20_000]);
    server.post("/convert", &conversion(json!({"many": many_maps}))).await.is(413, "--max-in-flight-bytes");
    server.post("/convert", &conversion(json!({"image": many_maps.to_string()}))).await.is(200, "Success");

    let mut long_head = server.connect().await;
    long_head.send(&format!("POST /convert HTTP/1.1\r\npadding: {}", "x".repeat(200_000))).await;
    assert_eq!(long_head.reply().await.status, 431);
}

#[tokio::test]
async fn large_requests_share_a_budget_that_small_ones_do_not_need() {
    let server =
        Running::start(|limits| (limits.in_flight_bytes, limits.body_timeout) = (1 << 20, Duration::from_hours(1)))
            .await;
    let large = small() + &" ".repeat(200_000);
    let mut hog = server.connect().await;
    hog.send(&(head("/convert", 1_000_000) + &" ".repeat(400_000))).await;
    server.post("/convert", &large).await.is(200, "Success");
    hog.send(&" ".repeat(100_000)).await;
    let until = async |status| loop {
        let reply = server.post("/convert", &large).await;
        if reply.status == status {
            return reply;
        }
    };
    let patience = Duration::from_secs(60);
    tokio::time::timeout(patience, until(503)).await.unwrap().is(503, "--max-in-flight-bytes");
    server.post("/convert", &small()).await.is(200, "Success");
    drop(hog);
    tokio::time::timeout(patience, until(200)).await.unwrap();
}

#[tokio::test]
async fn large_reviews_that_wait_hold_up_no_other() {
    const CALLS: usize = 5;
    let all_have_begun = Arc::new(tokio::sync::Barrier::new(CALLS));
    let waits = move |_: Value, _| {
        let all_have_begun = all_have_begun.clone();
        async move {
            all_have_begun.wait().await;
            Report::default()
        }
    };
    let server = Running::start(|_| {}).await;
    server
        .webhooks
        .replace(vec![Webhook::builder(webhook().crd().clone()).validate_async("v2", waits).build().unwrap()]);
    let review = admission(json!({"container": {"image": "x".repeat(300_000)}}));
    let replies = futures::future::join_all((0..CALLS).map(|_| server.post(VALIDATE, &review)));
    for reply in tokio::time::timeout(Duration::from_secs(60), replies).await.unwrap() {
        reply.is(200, "\"allowed\":true");
    }
}

#[tokio::test]
async fn slow_callers_time_out_and_idle_ones_do_not() {
    let second = Duration::from_secs(1);
    let server = Running::start(|limits| (limits.header_timeout, limits.body_timeout) = (2 * second, second)).await;
    let (mut spare, mut idle) = (server.connect().await, server.connect().await);
    idle.post("/convert", &small()).await.is(200, "Success");
    let mut silent = TcpStream::connect(server.address).await.unwrap();
    let (mut slow_head, mut slow_body) = (server.connect().await, server.connect().await);
    slow_head.post("/convert", &small()).await.is(200, "Success");
    slow_head.send("POST /conv").await;
    slow_body.send(&(head("/convert", 100) + "{")).await;

    slow_head.reply().await.is(408, "--header-timeout");
    slow_body.reply().await.is(408, "--body-timeout");
    assert_eq!(silent.read(&mut [0]).await.unwrap(), 0);
    for client in [&mut spare, &mut idle] {
        client.post("/convert", &small()).await.is(200, "Success");
    }
}

#[tokio::test]
async fn callers_past_the_connection_limit_retry_while_stalled_ones_give_way() {
    let server =
        Running::start(|limits| (limits.connections, limits.header_timeout) = (2, Duration::from_hours(1))).await;
    let (mut first, mut second) = (server.connect().await, server.connect().await);
    for client in [&mut first, &mut second] {
        client.post("/convert", &small()).await.is(200, "Success");
    }
    server.post("/convert", &small()).await.is(503, "--max-connections");
    second.send("POST /conv").await;
    second.reply().await.is(408, "--header-timeout");
    server.post("/convert", &small()).await.is(200, "Success");
    first.post("/convert", &small()).await.is(200, "Success");
}

#[tokio::test]
async fn draining_serves_on_and_then_closes_each_connection_cleanly() {
    let server = Running::start(|_| {}).await;
    let (mut busy, mut idle, mut unfinished) = (server.connect().await, server.connect().await, server.connect().await);
    for client in [&mut busy, &mut idle] {
        assert!(!client.post("/convert", &small()).await.head.contains("connection: close"));
    }
    unfinished.send(&head("/convert", small().len())).await;
    server.lifecycle.set_ready(true);
    server.lifecycle.stop();
    assert!(!server.lifecycle.is_ready());

    for reply in [busy.post("/convert", &small()).await, server.post("/convert", &small()).await] {
        assert!(reply.status == 200 && reply.head.contains("connection: close"), "{reply:?}");
    }
    idle.reply().await.is(503, "");
    assert!(busy.is_closed_cleanly().await && idle.is_closed_cleanly().await);
    unfinished.send(&small()).await;
    unfinished.reply().await.is(200, "Success");
    drop((busy, idle, unfinished));
    server.task.await.unwrap();
}

#[tokio::test]
async fn a_handshake_that_outlasts_the_drain_is_finished_so_that_its_call_is_repeated() {
    let server = Running::start(|limits| limits.header_timeout = Duration::from_hours(1)).await;
    let socket = TcpStream::connect(server.address).await.unwrap();
    server.drain().await;
    server.handshake(socket).await.reply().await.is(503, "");
    server.task.await.unwrap();
}

#[tokio::test]
async fn a_reply_that_outlasts_the_drain_is_finished_and_the_next_call_is_repeated() {
    let server = Running::start(|limits| limits.body_timeout = Duration::from_hours(1)).await;
    // The reply is more than the sockets hold, and begins too early to say that the connection will close.
    let review = conversion(json!({"image": "x".repeat(10_000_000), "replicas": 1}));
    let mut client = server.connect().await;
    client.send(&(head("/convert", review.len()) + &review)).await;
    client.0.fill_buf().await.unwrap();
    server.drain().await;
    client.reply().await.is(200, "Success");
    client.reply().await.is(503, "");
    drop(client);
    server.task.await.unwrap();
}

#[tokio::test]
async fn draining_outlasts_a_service_that_is_late_but_not_one_that_never_stops() {
    let server = Running::start(|_| {}).await;
    server.lifecycle.stop();
    let stopped = tokio::time::Instant::now();
    while stopped.elapsed() < DRAIN + Duration::from_secs(1) {
        server.post("/convert", &small()).await.is(200, "Success");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let knock = async {
        while TcpStream::connect(server.address).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), knock).await.unwrap();
    server.task.await.unwrap();
}

#[tokio::test]
async fn the_router_can_be_mounted_beneath_a_prefix() {
    let handler = Handler::new(webhook().into(), &Metrics::new(), Limits::default());
    let app = axum::Router::new().nest("/hooks", handler.into_router());
    let reply = app
        .oneshot(http::Request::post("/hooks/convert").body(axum::body::Body::from(small())).unwrap())
        .await
        .unwrap();
    let body: Value = serde_json::from_slice(&axum::body::to_bytes(reply.into_body(), 1 << 20).await.unwrap()).unwrap();
    assert_eq!(body["response"]["convertedObjects"][0]["spec"], json!({"container": {"image": "app"}, "replicas": 1}));
}

#[tokio::test]
async fn a_handler_of_ones_own_saves_status_and_with_no_client_refuses_scale() {
    let mut crd = webhook().crd().manifest.clone();
    for version in crd["spec"]["versions"].as_array_mut().unwrap() {
        version["subresources"] = json!({"status": {}, "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}});
    }
    let webhook =
        Webhook::builder(Crd::new(crd).unwrap()).convert("v1", "v2", |it: Value| it, |it: Value| it).build().unwrap();
    let unguarded = webhook.with_safeguards(webhook.safeguards().guarded(false));
    let webhooks = Webhooks::from(webhook);
    let router: axum::Router = Handler::new(webhooks.clone(), &Metrics::new(), Limits::default()).into_router();
    assert!(crdhook_core::conversion::Converter::of(&webhooks.current()[0]).saves_status());
    webhooks.replace(vec![unguarded]);
    assert!(!crdhook_core::conversion::Converter::of(&webhooks.current()[0]).saves_status());

    let scale = json!({"metadata": {"name": "it", "namespace": "default"}, "spec": {"replicas": 2}});
    let request = json!({
        "uid": "1", "operation": "UPDATE", "subResource": "scale", "resource": {"version": "v1"}, "object": scale, "oldObject": scale,
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let call = http::Request::post("/mutate-example-com-v1-thing").body(axum::body::Body::from(review.to_string()));
    let reply =
        axum::body::to_bytes(router.oneshot(call.unwrap()).await.unwrap().into_body(), usize::MAX).await.unwrap();
    let response = &serde_json::from_slice::<Value>(&reply).unwrap()["response"];
    assert!(
        response["allowed"] == false && response["status"]["message"].to_string().contains("with_client"),
        "{response}"
    );
}
