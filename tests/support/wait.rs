//! Waiting by polling.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Polls until `check` gives `Ok`. After two minutes it panics with `what` and the last error.
///
/// `eventually("the pod", async || pods.get("one").await).await`
pub async fn eventually<T, E: Debug>(what: &str, check: impl AsyncFnMut() -> Result<T, E>) -> T {
    eventually_within(Duration::from_secs(120), what, check).await
}

/// [`eventually`] with another deadline.
pub async fn eventually_within<T, E: Debug>(
    limit: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> Result<T, E>,
) -> T {
    let start = Instant::now();
    loop {
        match check().await {
            Ok(value) => return value,
            Err(error) if start.elapsed() > limit => panic!("waited {limit:?} for {what}; last saw: {error:#?}"),
            Err(_) => {}
        }
        let pause = (start.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_millis(400));
        tokio::time::sleep(pause).await;
    }
}

/// Polls until `read` gives what is expected.
pub async fn becomes<T: PartialEq + Debug>(expected: T, mut read: impl AsyncFnMut() -> T) {
    eventually(&format!("{expected:?}"), async || {
        Some(read().await).filter(|now| *now != expected).map_or(Ok(()), Err)
    })
    .await;
}
