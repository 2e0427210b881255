//! A conversion webhook that is not crdhook.

use std::sync::{Arc, LazyLock};

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::tls_files;

/// Its own, so that it answers while a test waits for a program, and after the test has ended.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Serves `convert`, which is given an object and the desired apiVersion. Returns its URL and its CA.
pub fn foreign_webhook(
    convert: impl Fn(Value, &Value) -> Option<Value> + Copy + Send + Sync + 'static,
) -> (String, String) {
    let [(_, ca), (_, certificate), (_, key)] = tls_files("127.0.0.1");
    let (chain, key) =
        (CertificateDer::from_pem_slice(certificate.as_bytes()), PrivateKeyDer::from_pem_slice(key.as_bytes()));
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![chain.unwrap()], key.unwrap());
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("https://{}/convert", listener.local_addr().unwrap());
    let answer = move |request: http::Request<Incoming>| async move {
        let mut review: Value =
            serde_json::from_slice(&request.into_body().collect().await?.to_bytes()).unwrap_or_default();
        let request = review["request"].take();
        let objects = request["objects"].as_array().into_iter().flatten();
        let converted: Option<Vec<Value>> =
            objects.map(|object| convert(object.clone(), &request["desiredAPIVersion"])).collect();
        let result = json!({"status": if converted.is_some() { "Success" } else { "Failure" }, "message": "spec.name is required"});
        review["response"] = json!({"uid": request["uid"], "result": result, "convertedObjects": converted});
        Ok::<_, hyper::Error>(http::Response::new(Full::new(Bytes::from(review.to_string()))))
    };
    RUNTIME.spawn(async move {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).unwrap();
            let acceptor = acceptor.clone();
            tokio::spawn(async move {
                let stream = TokioIo::new(acceptor.accept(socket).await.ok()?);
                http1::Builder::new().serve_connection(stream, hyper::service::service_fn(answer)).await.ok()
            });
        }
    });
    (url, ca)
}
