//! The echo server: answers every GET with the greeting, in the language that the client prefers.

mod language;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use crdhook::server::bind;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The ConfigMap key, and so the file, that holds the greeting. A translation's is `greeting.<language>`.
pub const GREETING_KEY: &str = "greeting";

/// How long requests that are under way may take once the listener has closed.
const LAST_REQUESTS: Duration = Duration::from_secs(5);

/// Serves a Hello's greeting over HTTP, chosen by Accept-Language.
#[derive(Debug, clap::Parser)]
#[command(name = "hello-echo", version)]
pub struct Args {
    /// The address to listen on
    #[arg(long, env = "HELLO_BIND_ADDRESS", value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    bind_address: SocketAddr,

    /// A folder with the file `greeting`, and `greeting.<language>` for each translation
    #[arg(long, env = "HELLO_GREETINGS", value_name = "FOLDER")]
    greetings: PathBuf,

    /// How long to go on serving after SIGTERM, while the Service stops sending clients here
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime::parse_duration)]
    drain: Duration,
}

#[derive(Clone)]
struct Echo {
    folder: PathBuf,
    draining: CancellationToken,
}

struct Greeting {
    language: Option<String>,
    text: Vec<u8>,
}

/// Serves until SIGINT, or until SIGTERM and the drain that follows it.
pub async fn serve(args: Args) -> io::Result<()> {
    let explain = |what: String| move |error: io::Error| io::Error::new(error.kind(), format!("{what}: {error}"));
    let file = args.greetings.join(GREETING_KEY);
    fs::read(&file).map_err(explain(format!("cannot read {}", file.display())))?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = bind(args.bind_address).await.map_err(explain(format!("cannot listen on {}", args.bind_address)))?;
    eprintln!("serving {} on {}", args.greetings.display(), listener.local_addr()?);

    let (draining, closing) = (CancellationToken::new(), CancellationToken::new());
    let router =
        Router::new().fallback(get(answer)).with_state(Echo { folder: args.greetings, draining: draining.clone() });
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let server = axum::serve(listener, router).with_graceful_shutdown(closing.clone().cancelled_owned());
    let shutdown = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {
                draining.cancel();
                tokio::time::sleep(args.drain).await;
            }
        }
        closing.cancel();
        tokio::time::sleep(LAST_REQUESTS).await;
    };
    tokio::select! {
        result = server => result,
        () = shutdown => Ok(()),
    }
}

async fn answer(State(echo): State<Echo>, request: HeaderMap) -> Response {
    let accepted: Vec<&str> =
        request.get_all(header::ACCEPT_LANGUAGE).iter().filter_map(|value| value.to_str().ok()).collect();
    let accepted = accepted.join(",");
    let greeting = tokio::task::spawn_blocking(move || read_greeting(&echo.folder, &accepted)).await;
    let Ok(Ok(Greeting { language, text })) = greeting else {
        return (StatusCode::SERVICE_UNAVAILABLE, "the greeting cannot be read\n").into_response();
    };
    let fixed = [
        (header::CONTENT_TYPE, "text/plain; charset=utf-8"),
        // The text is a user's: no browser may take it for a page.
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::VARY, "Accept-Language"),
    ];
    let mut response = (fixed, text).into_response();
    if let Some(language) = language.and_then(|language| HeaderValue::try_from(language).ok()) {
        response.headers_mut().insert(header::CONTENT_LANGUAGE, language);
    }
    if echo.draining.is_cancelled() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// Reads the folder for each request, so an answer is as fresh as the kubelet's last update of it.
fn read_greeting(folder: &Path, accepted: &str) -> io::Result<Greeting> {
    let mut languages: Vec<String> = fs::read_dir(folder)?
        .filter_map(|entry| {
            let name = entry.ok()?.file_name();
            Some(name.to_str()?.strip_prefix(GREETING_KEY)?.strip_prefix('.')?.to_owned())
        })
        .collect();
    languages.sort_unstable();
    // A translation may be removed between the listing and the reading.
    if let Some(language) = language::choose(accepted, &languages)
        && let Ok(text) = fs::read(folder.join(format!("{GREETING_KEY}.{language}")))
    {
        return Ok(Greeting { language: Some(language.to_owned()), text });
    }
    Ok(Greeting { language: None, text: fs::read(folder.join(GREETING_KEY))? })
}
