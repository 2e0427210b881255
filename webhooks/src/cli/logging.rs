//! Logs, on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt, registry};

#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct LogArgs {
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// error, warn, info, debug or trace; or by module, as in "info,crdhook=debug"
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = parse_level)]
    log_level: Targets,
    /// Kubebuilder's name for the level: error, info, debug, or a number that rises with the detail
    #[arg(long, value_name = "LEVEL", value_parser = parse_zap_level)]
    zap_log_level: Option<Targets>,
    /// Kubebuilder's name for the format: json or console
    #[arg(long, hide = true)]
    zap_encoder: Option<Format>,
    /// Kubebuilder's name for the level debug
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    zap_devel: Option<bool>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    #[value(alias = "console")]
    Text,
    Json,
}

impl LogArgs {
    pub fn install(&self) {
        let lines = fmt::layer().with_writer(stderr);
        let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let lines = match self.zap_encoder.unwrap_or(self.log_format) {
            Format::Text => lines.with_ansi(colour).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        let devel = (self.zap_devel == Some(true)).then(|| Targets::new().with_default(Level::DEBUG));
        let level = self.zap_log_level.clone().or(devel).unwrap_or_else(|| self.log_level.clone());
        // A program that has set up its own logging keeps it.
        if registry().with(lines.with_filter(level)).try_init().is_ok() {
            // A panic's message may quote an object, so it goes to the caller and only its place is logged.
            std::panic::set_hook(Box::new(|panic| {
                tracing::error!(at = panic.location().map(tracing::field::display), "panicked");
            }));
        }
    }
}

fn parse_level(text: &str) -> Result<Targets, String> {
    let levels: Targets = text.parse().map_err(|error| format!("{error}"))?;
    // A misspelt level reads as a module's name, and would turn all other logging off.
    let has_level = levels.default_level().is_some() || text.contains('=');
    has_level.then_some(levels).ok_or_else(|| "expected error, warn, info, debug or trace".into())
}

fn parse_zap_level(text: &str) -> Result<Targets, &'static str> {
    let level = match (&*text.to_lowercase(), text.parse::<u8>()) {
        ("error" | "panic", _) => Level::ERROR,
        ("warn", _) => Level::WARN,
        ("info", _) | (_, Ok(0)) => Level::INFO,
        ("debug", _) | (_, Ok(1)) => Level::DEBUG,
        (_, Ok(_)) => Level::TRACE,
        _ => return Err("expected error, info, debug or a number"),
    };
    Ok(Targets::new().with_default(level))
}
