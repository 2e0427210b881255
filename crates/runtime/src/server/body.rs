//! Reading a request's body within the limits on size, time and memory.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use crdhook_schema::escapes::end_of_string;
use futures::FutureExt;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::time::{Instant, timeout_at};

use super::Limits;

/// A body up to this size needs no share of the memory budget, so large ones can never crowd it out.
pub(super) const SMALL_BYTES: usize = 64 * 1024;
/// A body up to this size may be no more work than a small one. An update by `kubectl apply` is six times its manifest.
const ORDINARY_BYTES: usize = 4 * SMALL_BYTES;
/// The charge for each byte of a body, which covers its reply too.
const BODY_AND_REPLY: usize = 3;

/// A request's body, and its share of the budget if it is not small.
pub(super) struct Received {
    pub bytes: Bytes,
    pub share: Option<Share>,
    /// Whether its review may take more time and memory than that of any small body.
    pub is_large: bool,
}

/// A request that is turned away before it is read as a review.
pub(super) struct Refusal {
    pub status: StatusCode,
    /// The limit that it passed, as the flag is named.
    pub limit: Option<&'static str>,
    pub message: String,
    /// Whether the whole body was read first.
    pub is_read: bool,
}

/// Marks a reply to a request whose body may not have been read to its end.
#[derive(Clone)]
pub(super) struct BodyUnread;

/// A share of the memory budget, given back when dropped.
pub(super) struct Share {
    in_use: Arc<AtomicUsize>,
    bytes: usize,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, limit: None, message: message.into(), is_read: false }
    }

    pub fn at_limit(status: StatusCode, limit: &'static str, problem: impl std::fmt::Display) -> Self {
        Self { status, limit: Some(limit), message: format!("{problem} (--{limit})"), is_read: false }
    }
}

impl Share {
    fn grow_to(&mut self, bytes: usize, limits: &Limits) -> Result<(), Refusal> {
        const LIMIT: &str = "max-in-flight-bytes";
        let (more, budget) = (bytes.saturating_sub(self.bytes), limits.in_flight_bytes);
        if bytes > budget {
            let problem = format!("the body would take about {bytes} bytes of memory, and the limit is {budget}");
            return Err(Refusal::at_limit(StatusCode::PAYLOAD_TOO_LARGE, LIMIT, problem));
        }
        let grow = |used: usize| Some(used + more).filter(|&total| total <= budget);
        self.in_use.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow).map_err(|_| {
            let problem = format!("other large requests hold the {budget} bytes allowed in flight");
            Refusal::at_limit(StatusCode::SERVICE_UNAVAILABLE, LIMIT, problem)
        })?;
        self.bytes += more;
        Ok(())
    }

    /// Gives back all but `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) {
        let less = self.bytes.saturating_sub(bytes);
        self.in_use.fetch_sub(less, Ordering::Relaxed);
        self.bytes -= less;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

/// The share grows as bytes arrive, so a slow caller holds only what it has sent.
pub(super) async fn read<B>(body: B, limits: &Limits, in_use: &Arc<AtomicUsize>) -> Result<Received, Refusal>
where
    B: Body<Data = Bytes, Error: std::fmt::Display>,
{
    let too_large = || {
        let problem = format!("the body is larger than the limit of {} bytes", limits.body_bytes);
        Refusal::at_limit(StatusCode::PAYLOAD_TOO_LARGE, "max-body-bytes", problem)
    };
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limits.body_bytes {
        return Err(too_large());
    }
    let mut body = pin!(body);
    let mut deadline = None;
    let mut read = Vec::new();
    let mut share = None;
    loop {
        let frame = match body.frame().now_or_never() {
            Some(frame) => frame,
            None => {
                let deadline = *deadline.get_or_insert_with(|| Instant::now() + limits.body_timeout);
                timeout_at(deadline, body.frame()).await.map_err(|_| {
                    let problem = format!("the body did not arrive within {:?}", limits.body_timeout);
                    Refusal::at_limit(StatusCode::REQUEST_TIMEOUT, "body-timeout", problem)
                })?
            }
        };
        let Some(frame) = frame else { break };
        let frame =
            frame.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("the body broke off: {error}")))?;
        let Ok(data) = frame.into_data() else { continue };
        let size = read.len() + data.len();
        if size > limits.body_bytes {
            return Err(too_large());
        }
        if size > SMALL_BYTES {
            share.get_or_insert_with(|| Share { in_use: in_use.clone(), bytes: 0 }).grow_to(size, limits)?;
        } else if read.is_empty() && size == declared {
            return Ok(Received { bytes: data, share: None, is_large: false });
        }
        let expected = if size > SMALL_BYTES { declared } else { declared.min(SMALL_BYTES) };
        read.reserve(expected.saturating_sub(read.len()));
        read.extend_from_slice(&data);
    }
    let is_large = share.is_some() && !is_ordinary(&read);
    if let Some(share) = &mut share {
        share.grow_to(if is_large { working_memory(&read) } else { read.len() * BODY_AND_REPLY }, limits)?;
    }
    Ok(Received { bytes: read.into(), share, is_large })
}

/// Whether a body has no more values than a small one can have maps, which cost the most. What only looks like a value,
/// inside a string, counts too: telling those apart is what makes `working_memory` slow.
fn is_ordinary(body: &[u8]) -> bool {
    const MOST_VALUES: usize = SMALL_BYTES / r#"{"":}"#.len();
    // A sum that fits a byte is made sixteen at a time.
    let values = |part: &[u8]| part.iter().map(|byte| u8::from(matches!(byte, b',' | b'[' | b'{'))).sum::<u8>();
    body.len() <= ORDINARY_BYTES && body.chunks(224).map(|part| usize::from(values(part))).sum::<usize>() <= MOST_VALUES
}

/// About the most memory that answering a review takes: the body, the reply, and several parsed copies of its largest
/// object. A parsed object is many times its JSON, by a factor that depends on its shape, so the shape is counted.
fn working_memory(body: &[u8]) -> usize {
    const MAP_BYTES: usize = 700;
    const VALUE_BYTES: usize = 80;
    const COPIES: usize = 6;
    // A review holds its request, which holds objects: directly for admission, in a list for conversion.
    const OBJECT_DEPTH: usize = 3;
    let (mut largest, mut size, mut depth) = (0, 0, 0usize);
    let mut at = 0;
    while let Some(byte) = body.get(at) {
        at += 1;
        match byte {
            b'"' => {
                // Nothing beyond a malformed string is parsed.
                let Ok((end, surplus)) = end_of_string(body, at) else { break };
                (size, at) = (size + (end - at - surplus), end + 1);
            }
            b'{' if body.get(at) == Some(&b'}') => at += 1,
            b'{' => (size, depth) = (size + MAP_BYTES, depth + 1),
            b'}' => {
                depth = depth.saturating_sub(1);
                if depth < OBJECT_DEPTH {
                    (largest, size) = (largest.max(size), 0);
                }
            }
            b',' | b'[' => size += VALUE_BYTES,
            _ => {}
        }
    }
    body.len() * BODY_AND_REPLY + largest.max(size) * COPIES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_that_passes_for_ordinary_takes_about_as_much_memory_as_a_small_one_can() {
        let costliest_small = working_memory(r#"{"":"#.repeat(SMALL_BYTES / 5).as_bytes());
        for piece in [r#"{"":"#, "[", "0,", r#"{"a":[0,0]},"#, r#""text""#] {
            let counts = Vec::from_iter(0..1_000_000 / piece.len());
            let most = counts.partition_point(|&count| is_ordinary(piece.repeat(count).as_bytes())) - 1;
            assert!(
                most > 3_000 && working_memory(piece.repeat(most).as_bytes()) <= costliest_small,
                "{most} of {piece}"
            );
        }
    }

    #[test]
    fn a_string_counts_by_its_text_and_not_by_what_that_looks_like() {
        let parsed = |json: &str| working_memory(json.as_bytes()) - 3 * json.len();
        assert_eq!(parsed(r#""{\"a\":[\u003c,\\""#), parsed(r#""123456789""#));
        assert!(parsed(r#"["\\",{"a":1}]"#) > 100 * parsed(r#""\\""#));
    }
}
