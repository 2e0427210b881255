//! What we are measured against, on the same TLS stack, runtime and allocator.

use std::convert::Infallible;
use std::path::Path;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::routing::{MethodRouter, post};
use crdhook::server::tls::Certificates;
use hello_api::{Policy, defaults, v1, v1alpha1, validation};
use http_body_util::{BodyExt, Full};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use kube::core::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use kube::core::conversion::{ConversionRequest, ConversionResponse, ConversionReview};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json, to_value};
use tokio::net::TcpListener;

use crate::reviews::{CONVERT, DEFAULT, VALIDATE};

/// Serves as `constant`, `plain` or `nothing` until killed.
pub fn serve(kind: &str, port: u16, certificates: &Path) {
    let router = match kind {
        "constant" => None,
        "plain" => Some(
            Router::new()
                .route(VALIDATE, post_json(validate))
                .route(DEFAULT, post_json(default))
                .route(CONVERT, post_json(convert)),
        ),
        _ => Some(Router::new().fallback_service(post_json(do_nothing))),
    };
    let router =
        router.map(|router| TowerToHyperService::new(router.layer(DefaultBodyLimit::disable()).with_state(())));
    let tls =
        tokio_rustls::TlsAcceptor::from(Certificates::from_folder(certificates).unwrap().server_config(None).unwrap());
    crdhook::cli::block_on(async {
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        loop {
            let (socket, _) = listener.accept().await.unwrap();
            socket.set_nodelay(true).unwrap();
            let (tls, router) = (tls.clone(), router.clone());
            tokio::spawn(async move {
                let io = TokioIo::new(tls.accept(socket).await.ok()?);
                match router {
                    Some(router) => http1::Builder::new().serve_connection(io, router).await.ok(),
                    None => http1::Builder::new().serve_connection(io, service_fn(constant)).await.ok(),
                }
            });
        }
    });
}

fn post_json<A: DeserializeOwned + 'static, B: Serialize + 'static>(answer: fn(A) -> B) -> MethodRouter {
    post(move |body: Bytes| async move {
        let reply = serde_json::to_vec(&answer(serde_json::from_slice(&body).unwrap())).unwrap();
        ([("content-type", "application/json")], reply)
    })
}

/// Reads the request, and says the same to every one.
async fn constant(
    mut request: http::Request<hyper::body::Incoming>,
) -> Result<http::Response<Full<Bytes>>, Infallible> {
    while request.frame().await.is_some() {}
    let reply = r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"","allowed":true}}"#;
    Ok(http::Response::builder().header("content-type", "application/json").body(reply.into()).unwrap())
}

/// The least that the API server accepts: it allows everything, and converts by changing `apiVersion`.
fn do_nothing(mut review: Value) -> Value {
    let mut request = review["request"].take();
    review["response"] = json!({"uid": request["uid"], "allowed": true});
    if let Value::Array(mut objects) = request["objects"].take() {
        objects.iter_mut().for_each(|object| object["apiVersion"] = request["desiredAPIVersion"].clone());
        review["response"] = json!({"uid": request["uid"], "result": {"status": "Success"}});
        review["response"]["convertedObjects"] = objects.into();
    }
    review
}

fn validate(review: AdmissionReview<v1::Hello>) -> AdmissionReview<DynamicObject> {
    let request: AdmissionRequest<v1::Hello> = review.try_into().unwrap();
    let spec = request.object.as_ref().and_then(|hello| hello.spec.as_ref()).unwrap();
    let faults = validation::faults(spec, &Policy::default());
    let response = AdmissionResponse::from(&request);
    faults.first().into_iter().fold(response, |response, fault| response.deny(fault.to_string())).into_review()
}

fn default(review: AdmissionReview<v1::Hello>) -> AdmissionReview<DynamicObject> {
    let request: AdmissionRequest<v1::Hello> = review.try_into().unwrap();
    let sent = to_value(&request.object).unwrap();
    // kube's review needs a patch, and so JSON.
    let mut defaulted = sent.clone();
    let spec = &mut defaulted["spec"];
    if spec["greeting"]["text"].is_null() {
        spec["greeting"]["text"] = defaults::TEXT.into();
    }
    if let Some(labels) = spec.pointer("/template/labels").filter(|_| spec["selector"].is_null()).cloned() {
        spec["selector"] = labels;
    }
    // kube has its own version of json-patch, whose type this one has to be turned into.
    let patch = from_value(to_value(json_patch::diff(&sent, &defaulted)).unwrap()).unwrap();
    AdmissionResponse::from(&request).with_patch(patch).unwrap().into_review()
}

/// The usual scheme: the whole v1 spec travels in one annotation.
fn convert(review: ConversionReview) -> ConversionReview {
    const KEY: &str = "examples.com/v1-spec";
    let mut request = ConversionRequest::try_from(review).unwrap();
    let api_version = Some(request.desired_api_version.clone());
    let down = |object| {
        let v1::Hello { kind, mut metadata, spec, status, .. } = from_value(object).unwrap();
        metadata.annotations.get_or_insert_default().insert(KEY.into(), serde_json::to_string(&spec).unwrap());
        let spec = spec
            .map(|spec| v1alpha1::HelloSpec { message: spec.greeting.and_then(|it| it.text), replicas: spec.replicas });
        to_value(v1alpha1::Hello { api_version: api_version.clone(), kind, metadata, spec, status }).unwrap()
    };
    let up = |object| {
        let v1alpha1::Hello { kind, mut metadata, spec: shown, status, .. } = from_value(object).unwrap();
        let saved = metadata.annotations.as_mut().and_then(|annotations| annotations.remove(KEY));
        let mut spec: v1::HelloSpec = saved.map(|json| serde_json::from_str(&json).unwrap()).unwrap_or_default();
        let shown = shown.unwrap_or_default();
        (spec.greeting.get_or_insert_default().text, spec.replicas) = (shown.message, shown.replicas);
        to_value(v1::Hello { api_version: api_version.clone(), kind, metadata, spec: Some(spec), status }).unwrap()
    };
    let objects = std::mem::take(&mut request.objects).into_iter();
    let converted = if request.desired_api_version.ends_with("/v1") {
        objects.map(up).collect()
    } else {
        objects.map(down).collect()
    };
    ConversionResponse::for_request(request).success(converted).into_review()
}
