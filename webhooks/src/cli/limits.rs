use std::num::NonZeroUsize;

use crdhook_runtime::server::Limits;

/// The flags for the server's [`Limits`].
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Limits", about = None, long_about = None)]
pub struct LimitArgs {
    /// The largest request body
    #[arg(long, value_name = "BYTES", default_value = Limits::default().body_bytes.to_string())]
    max_body_bytes: NonZeroUsize,
    /// The memory that large requests may take together
    #[arg(long, value_name = "BYTES", default_value = Limits::default().in_flight_bytes.to_string())]
    max_in_flight_bytes: NonZeroUsize,
    /// The most connections open at once
    #[arg(long, value_name = "COUNT", default_value = Limits::default().connections.to_string())]
    max_connections: NonZeroUsize,
    /// The time for a TLS handshake, and for a request's head
    #[arg(long, value_name = "DURATION", default_value_t = Limits::default().header_timeout.into())]
    header_timeout: humantime::Duration,
    /// The time for a request's body, and for reading the reply
    #[arg(long, value_name = "DURATION", default_value_t = Limits::default().body_timeout.into())]
    body_timeout: humantime::Duration,
}

impl From<LimitArgs> for Limits {
    fn from(args: LimitArgs) -> Self {
        // Longer is as good as for ever, and would overflow a deadline.
        const LONGEST: std::time::Duration = std::time::Duration::from_hours(24);
        let mut limits = Limits::default();
        limits.body_bytes = args.max_body_bytes.get();
        limits.in_flight_bytes = args.max_in_flight_bytes.get();
        limits.connections = args.max_connections.get();
        limits.header_timeout = LONGEST.min(args.header_timeout.into());
        limits.body_timeout = LONGEST.min(args.body_timeout.into());
        limits
    }
}
