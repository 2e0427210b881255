use std::time::Duration;

const MIB: usize = 1024 * 1024;

/// What the server takes from its callers. Past a limit it answers at once, naming it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest body; beyond it, 413. An update of a 3 MiB object, escaped and sent twice, has reached 19 MB.
    pub body_bytes: usize,
    /// The memory that bodies over 64 KiB may take together, as read and as parsed; beyond it, 503.
    pub in_flight_bytes: usize,
    /// Open connections; beyond it, 503.
    pub connections: usize,
    /// The time for the TLS handshake, and for a request's head; beyond it, 408.
    pub header_timeout: Duration,
    /// The time for a request's body, and for the caller to read the reply; beyond it, 408.
    pub body_timeout: Duration,
    /// How long an unused connection stays open. The API server closes its own after 90 s, and should be first: a call
    /// that crosses with our closing is repeated a second later.
    pub idle_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 32 * MIB,
            in_flight_bytes: 192 * MIB,
            connections: 512,
            header_timeout: Duration::from_secs(10),
            body_timeout: Duration::from_secs(15),
            idle_timeout: Duration::from_secs(120),
        }
    }
}
