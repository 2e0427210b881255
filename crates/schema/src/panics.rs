//! Going on after a panic. The author's functions run on whatever objects a cluster holds, and may panic on any.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A panic's message, which may quote an object.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a mapping panicked: {message}")]
pub struct Panic {
    pub message: String,
}

impl From<Box<dyn Any + Send>> for Panic {
    fn from(payload: Box<dyn Any + Send>) -> Self {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let message = owned.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self { message: crate::message::clip(message, 500).into() }
    }
}

pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    Ok(catch_unwind(AssertUnwindSafe(work))?)
}
