//! Calls that arrive together go through each stage together: all are read, then all reviewed, then all answered.
//!
//! The kernel's work on a socket pushes a review's code out of the processor's caches. Reviews that follow one another
//! directly find it still there.

use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

/// A call learns whether others are ready only by letting them go first, which may wake a thread for nothing. So while
/// calls come alone, only one in this many looks.
const LOOKS_EVERY: usize = 16;

pub(super) struct Cohorts {
    calls_alone: AtomicUsize,
    /// A review that takes this long is answered at once. Otherwise, in a queue of such, the first reply would be as late
    /// as the last, and every caller might give up.
    slow: Duration,
}

impl Default for Cohorts {
    fn default() -> Self {
        Self { calls_alone: 0.into(), slow: Duration::from_millis(1) }
    }
}

impl Cohorts {
    /// Runs a review beside those that are ready too. It waits for no call that has yet to arrive, and for no review that
    /// is itself waiting. `has_company` says whether another call is in flight.
    pub async fn run<F: Future>(&self, has_company: impl Fn() -> bool, review: impl FnOnce() -> F) -> F::Output {
        if self.calls_alone.fetch_add(1, Ordering::Relaxed).is_multiple_of(LOOKS_EVERY) || has_company() {
            let_others_go_first().await;
        }
        let started = Instant::now();
        let reply = review().await;
        if has_company() && started.elapsed() < self.slow {
            self.calls_alone.store(0, Ordering::Relaxed);
            let_others_go_first().await;
        }
        reply
    }
}

/// Goes to the back of the queue of ready tasks. tokio's `yield_now` also waits for a poll of the sockets, and so
/// saves less.
async fn let_others_go_first() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::future::{pending, ready};

    use futures::FutureExt;
    use futures::future::{join_all, select};

    use super::*;

    /// The order in which three calls that are ready at once pass their stages.
    async fn stages_of_three(cohorts: &Cohorts) -> String {
        let stages = RefCell::new(Vec::new());
        let count = |stage| stages.borrow().iter().filter(|it| **it == stage).count();
        let call = async |number| {
            stages.borrow_mut().push("read");
            let review = async || {
                stages.borrow_mut().push("review");
                number
            };
            let reply = cohorts.run(|| count("read") - count("answer") > 1, review).await;
            stages.borrow_mut().push("answer");
            reply
        };
        assert_eq!(join_all([1, 2, 3].map(call)).await, [1, 2, 3]);
        stages.take().join(" ")
    }

    #[tokio::test]
    async fn calls_that_arrive_together_pass_each_stage_together() {
        let cohorts = Cohorts { slow: Duration::MAX, ..Cohorts::default() };
        for _ in 0..3 {
            assert_eq!(stages_of_three(&cohorts).await, "read read read review review review answer answer answer");
        }
    }

    #[tokio::test]
    async fn a_slow_review_is_answered_at_once() {
        let cohorts = Cohorts { slow: Duration::ZERO, ..Cohorts::default() };
        assert_eq!(stages_of_three(&cohorts).await, "read read read review answer review answer review answer");
    }

    #[test]
    fn a_call_that_comes_alone_seldom_yields() {
        let cohorts = Cohorts::default();
        let yields = |_: &usize| cohorts.run(|| false, || ready(())).now_or_never().is_none();
        assert_eq!((0..10 * LOOKS_EVERY).filter(yields).count(), 10);
    }

    #[tokio::test]
    async fn a_review_that_waits_holds_up_no_other() {
        let cohorts = Cohorts::default();
        let (stuck, quick) = (cohorts.run(|| true, pending), cohorts.run(|| true, || ready("answered")));
        assert_eq!(select(Box::pin(stuck), Box::pin(quick)).await.factor_first().0, "answered");
    }
}
