//! Going on after one of the author's mappings has panicked.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crdhook_core::Webhook;
use crdhook_schema::panics;
use serde_json::Value;

/// The object in another version; `None` if the conversion fails or panics.
pub(crate) fn try_convert(webhook: &Webhook, object: &Value, version: &str) -> Option<Value> {
    panics::catch(|| webhook.convert(object.clone(), version)).ok()?.ok()
}

/// Locks a mutex, even if its last holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
