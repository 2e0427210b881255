//! OpenTelemetry spans that join the API server's traces.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use opentelemetry::KeyValue;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry_http::{HeaderExtractor, HttpClient, HttpError};
use opentelemetry_otlp::{ExporterBuildError, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider, Span};
use tokio::runtime::Handle;

const EXPORT_TIMEOUT: Duration = Duration::from_secs(3);

/// Sends a span to a collector for each call that the API server has sampled. No other call pays for tracing.
#[derive(Clone, Debug)]
pub(crate) struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Traces {
    /// `collector` is the base URL of an OTLP/HTTP receiver.
    pub fn new(collector: &Uri) -> Result<Self, ExporterBuildError> {
        let client =
            Collector { client: Client::builder(TokioExecutor::new()).build_http(), runtime: Handle::current() };
        let endpoint = format!("{}/v1/traces", collector.to_string().trim_end_matches('/'));
        let exporter = SpanExporter::builder().with_http().with_http_client(client).with_endpoint(endpoint).build()?;
        let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).build();
        Ok(Self { tracer: provider.tracer("crdhook"), provider })
    }

    pub(super) fn begin(&self, route: &str, headers: &HeaderMap) -> Option<Span> {
        let parent = TraceContextPropagator::new().extract(&HeaderExtractor(headers));
        parent.span().span_context().is_sampled().then(|| {
            let span = self.tracer.span_builder(format!("POST {route}")).with_kind(SpanKind::Server);
            span.with_attributes([KeyValue::new("http.route", route.to_owned())])
                .start_with_context(&self.tracer, &parent)
        })
    }

    pub(super) fn end(mut span: Span, status: StatusCode) {
        span.set_attribute(KeyValue::new("http.response.status_code", i64::from(status.as_u16())));
        if status.is_server_error() {
            span.set_status(Status::error(status.to_string()));
        }
    }

    /// Sends the spans that are still waiting.
    pub async fn flush(self) {
        let _ = tokio::task::spawn_blocking(move || self.provider.shutdown_with_timeout(EXPORT_TIMEOUT)).await;
    }
}

/// The exporter runs on a thread of its own with no reactor, so its requests are handed to ours.
#[derive(Debug)]
struct Collector {
    client: Client<HttpConnector, Full<Bytes>>,
    runtime: Handle,
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let client = self.client.clone();
        let exchange = async move {
            let (head, body) = client.request(request.map(Full::new)).await?.into_parts();
            Ok(Response::from_parts(head, Limited::new(body, 1 << 20).collect().await?.to_bytes()))
        };
        let sent = self.runtime.spawn(async { tokio::time::timeout(EXPORT_TIMEOUT, exchange).await? }).await?;
        sent.inspect_err(|error: &HttpError| tracing::warn!(%error, "cannot send traces"))
    }
}
