//! Going on after a panic. The author's mappings run on whatever objects a cluster holds, and may panic on any.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crdhook_core::Webhook;
use serde_json::Value;

/// `None` if the work panics.
pub(crate) fn unless_panics<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// The object in another version; `None` if the conversion fails or panics.
pub(crate) fn try_convert(webhook: &Webhook, object: &Value, version: &str) -> Option<Value> {
    unless_panics(|| webhook.convert(object.clone(), version).ok())?
}

/// Locks a mutex, even if its last holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
