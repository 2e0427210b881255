//! What the two kinds of review have in common: the envelope, and the ways in which a body can be unreadable.

use std::borrow::Cow;

use crdhook_schema::escapes::write_string;
use crdhook_schema::message::clip;
use crdhook_schema::scanner::{Malformed, Scanner};
use serde::Serialize;

/// A request's body is not the review that its route takes.
#[derive(Debug, thiserror::Error)]
#[error("the body is not {expected}: {problem}")]
pub struct NotAReview {
    pub(crate) expected: &'static str,
    #[source]
    pub(crate) problem: Unreadable,
}

/// Why a body cannot be read as a review.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    /// serde quotes the offending value, however long it is.
    #[error("{}", clip(&.0.to_string(), 300))]
    Mistyped(#[from] serde_json::Error),
    #[error("its apiVersion is {:?} and its kind {:?}", clip(api_version, 100), clip(kind, 100))]
    OtherKind { api_version: String, kind: String },
    #[error(transparent)]
    Text(#[from] simdutf8::compat::Utf8Error),
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("an object, its metadata or its managedFields are of the wrong type")]
    NoObject,
    #[error("it has more than one {0}")]
    Repeated(&'static str),
}

/// Reads a review, and returns its `apiVersion` and what `request` makes of its request. That is called once, and only
/// for a review of the `expected` `apiVersion` and `kind`. `v1beta1` has the same fields as `v1`, and is accepted too.
pub(super) fn open<'a, R>(
    body: &'a [u8],
    expected: [&str; 2],
    mut request: impl FnMut(&mut Scanner<'a>) -> Result<R, Unreadable>,
) -> Result<(Cow<'a, str>, R), Unreadable> {
    let mut scanner = Scanner::new(simdutf8::compat::from_utf8(body)?);
    let (mut api_version, mut kind) = (Cow::default(), Cow::default());
    let is_expected =
        |api_version: &str, kind: &str| [api_version.strip_suffix("beta1").unwrap_or(api_version), kind] == expected;
    let (mut read, mut postponed) = (None, None);
    scanner.fields(|scanner, name| {
        match &*name {
            "apiVersion" => api_version = scanner.string()?,
            "kind" => kind = scanner.string()?,
            "request" if read.is_some() || postponed.is_some() => return Err(Unreadable::Repeated("request")),
            // The API server sends the other two first, so that no byte has to be scanned twice.
            "request" if is_expected(&api_version, &kind) => read = scanner.optional(&mut request)?,
            "request" => postponed = Some((*scanner, scanner.skip()?).0),
            _ => _ = scanner.skip()?,
        }
        Ok(())
    })?;
    scanner.finish()?;
    if !is_expected(&api_version, &kind) {
        return Err(Unreadable::OtherKind { api_version: api_version.into(), kind: kind.into() });
    }
    if let Some(mut scanner) = postponed {
        read = scanner.optional(request)?;
    }
    Ok((api_version, read.ok_or(Unreadable::Missing("request"))?))
}

/// Appends a value's JSON.
pub(crate) fn write_json(body: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(body, value).expect("JSON values always serialise, and memory cannot fail to be written");
}

/// A JSON object that is being written. Dropping this closes it.
pub(super) struct Fields<'b> {
    body: &'b mut Vec<u8>,
    start: usize,
}

impl<'b> Fields<'b> {
    pub fn open(body: &'b mut Vec<u8>) -> Self {
        body.push(b'{');
        Self { start: body.len(), body }
    }

    /// Begins a field, and returns where its value goes.
    pub fn key(&mut self, name: &str) -> &mut Vec<u8> {
        if self.body.len() > self.start {
            self.body.push(b',');
        }
        write_string(self.body, name);
        self.body.push(b':');
        self.body
    }
}

impl Drop for Fields<'_> {
    fn drop(&mut self) {
        self.body.push(b'}');
    }
}
