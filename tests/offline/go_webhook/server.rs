//! Serves conversions as controller-runtime's `pkg/webhook/conversion` does: 400 for a review with no request, the
//! request's uid in every response, and an error as a `Failure` with status 200.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

pub trait Convert: Fn(&Value, &str) -> Result<Value, String> + Copy + Send + 'static {}
impl<F: Fn(&Value, &str) -> Result<Value, String> + Copy + Send + 'static> Convert for F {}

/// Returns the URL and the certificate, which is self-signed and marked as a CA, like one from `openssl req -x509`.
pub fn serve(convert: impl Convert, closes: bool) -> (String, String) {
    let (mut params, key) = (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = params.self_signed(&key).unwrap();
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}/convert", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            socket.set_nodelay(true).unwrap();
            let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket));
            std::thread::spawn(move || while answer(&mut stream, convert, closes).is_some() && !closes {});
        }
    });
    (url, certificate.pem())
}

fn answer(
    stream: &mut BufReader<StreamOwned<ServerConnection, TcpStream>>,
    convert: impl Convert,
    closes: bool,
) -> Option<()> {
    let head = Vec::from_iter(stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let mut body = vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
    stream.read_exact(&mut body).ok()?;
    let mut review: Value = serde_json::from_slice(&body).ok()?;
    let request = review.as_object_mut()?.remove("request").unwrap_or_default();
    let objects = request["objects"].as_array().into_iter().flatten();
    let converted: Result<Vec<_>, _> =
        objects.map(|it| convert(it, request["desiredAPIVersion"].as_str().unwrap())).collect();
    let result = match &converted {
        Ok(_) => json!({"metadata": {}, "status": "Success"}),
        Err(message) => json!({"metadata": {}, "status": "Failure", "message": message}),
    };
    review["response"] = json!({"uid": request["uid"], "convertedObjects": converted.ok(), "result": result});
    let (status, body) =
        if request.is_null() { ("400 Bad Request", String::new()) } else { ("200 OK", format!("{review}\n")) };
    let length = if closes { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    let reply = format!("HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\n{length}\r\n{body}");
    stream.get_mut().write_all(reply.as_bytes()).and_then(|()| stream.get_mut().flush()).ok()
}
