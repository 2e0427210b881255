//! An HTTPS client for a webhook's URL, which takes the certificates and the replies that the API server's takes.

mod trust;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tower::BoxError;

pub use self::trust::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Far more than the conversion of an object that etcd would hold.
const MAX_REPLY: usize = 64 << 20;

struct Origin {
    url: Uri,
    authority: http::HeaderValue,
    tls: TlsConnector,
    idle: Mutex<Option<SendRequest<Full<Bytes>>>>,
}

/// A client whose requests go to the URL's host. They name only a path.
pub fn client(url: &Uri, trust: Trust) -> Result<kube::Client, BoxError> {
    let authority = url.authority().filter(|_| url.scheme_str() == Some("https"));
    let authority = authority.ok_or("the URL does not start with https://")?;
    let origin = Arc::new(Origin {
        url: url.clone(),
        authority: authority.as_str().parse()?,
        tls: Arc::new(trust.client_config()?).into(),
        idle: Mutex::default(),
    });
    Ok(kube::Client::new(tower::service_fn(move |request| Arc::clone(&origin).send(request)), ""))
}

/// Opens a TLS connection to the URL's host.
pub(super) async fn handshake(url: &Uri, tls: &TlsConnector) -> io::Result<TlsStream<TcpStream>> {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let socket = TcpStream::connect((host, url.port_u16().unwrap_or(443))).await?;
    socket.set_nodelay(true)?;
    tls.connect(ServerName::try_from(host.to_owned()).map_err(io::Error::other)?, socket).await
}

impl Origin {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (mut head, body) = request.into_parts();
        head.headers.insert(HOST, self.authority.clone());
        let request = Request::from_parts(head, Full::new(body.collect_bytes().await?));
        let idle = self.idle.lock().await.take();
        // The server may have closed an idle connection, and a conversion can be asked for twice.
        if let Some(connection) = idle
            && let Ok(response) = self.exchange(connection, request.clone()).await
        {
            return Ok(response);
        }
        let connection = tokio::time::timeout(CONNECT_TIMEOUT, self.connect()).await??;
        self.exchange(connection, request).await
    }

    async fn connect(&self) -> Result<SendRequest<Full<Bytes>>, BoxError> {
        let stream = handshake(&self.url, &self.tls).await?;
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }

    async fn exchange(
        &self,
        mut connection: SendRequest<Full<Bytes>>,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Body>, BoxError> {
        connection.ready().await?;
        let response = whole(connection.send_request(request).await?).await?;
        *self.idle.lock().await = Some(connection);
        Ok(response)
    }
}

/// Go takes a reply with no length to end where the connection does, even without TLS' own notice of that.
async fn whole(response: Response<Incoming>) -> Result<Response<Body>, BoxError> {
    let (head, mut body) = response.into_parts();
    let ends_by_closing = ![CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|name| head.headers.contains_key(name));
    let is_closed = |error: &hyper::Error| {
        let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<io::Error>());
        cause.is_some_and(|cause| cause.kind() == ErrorKind::UnexpectedEof)
    };
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        match frame {
            Err(error) if ends_by_closing && is_closed(&error) => break,
            frame => bytes.extend(frame?.into_data().unwrap_or_default()),
        }
        if bytes.len() > MAX_REPLY {
            return Err("the reply is longer than 64 MiB".into());
        }
    }
    Ok(Response::from_parts(head, bytes.into()))
}
