//! Keeping a registration's selectors away from the guard, and applying them to writes to `/scale`.

use std::error::Error;

use crdhook_core::review::admission::ObjectReader;
use crdhook_schema::scanner::Scanner;
use futures::future::BoxFuture;
use serde_json::Value;

/// The version of AdmissionReview that the entries without selectors ask for, and that tells their calls apart. A route
/// of their own would be unknown to the replicas of an earlier release, in a rollback.
pub(crate) const GUARD_ONLY_REVIEW: &str = "v1beta1";

/// A registration's selectors. It tells whether the object selector takes an object.
pub(crate) type Selection = Box<dyn Fn(&Value) -> bool + Send + Sync>;

pub(super) fn is_for_the_guard_only(body: &[u8]) -> bool {
    // Most calls open with this, and need not be read to their end.
    if body.starts_with(br#"{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","#) {
        return false;
    }
    let api_version = str::from_utf8(body).ok().and_then(|text| Scanner::new(text).string_in("apiVersion").ok()?);
    api_version.is_some_and(|version| version.ends_with(GUARD_ONLY_REVIEW))
}

/// Finds only the objects that are selected. A Scale has no labels, so the API server cannot do that.
pub(super) struct Selected<'a>(pub &'a dyn ObjectReader, pub &'a Selection);

impl ObjectReader for Selected<'_> {
    fn get<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<Value>, Box<dyn Error + Send + Sync>>> {
        Box::pin(async { Ok(self.0.get(path).await?.filter(|object| self.1(object))) })
    }
}
