//! What a scenario runs against.

use crdhook_schema::Version;
use serde_json::Value;

/// An API server with one CRD: the [model](crate::apiserver::ApiServer), or a real one.
pub trait Backend {
    /// Makes one request.
    fn send(&mut self, request: &Request) -> Result<Reply, Rejection>;

    /// The name of the version that it stores objects in.
    fn stored_version(&self) -> &str;

    /// How a new object with just this content would read in `version`. `None` if that cannot be found out.
    fn fresh_view(&mut self, object: &Value, version: &Version) -> Option<Value>;

    /// The object with the defaults that its schema and webhooks would give it, if it were created.
    fn defaulted(&mut self, object: &Value) -> Option<Value>;

    /// Whether somebody else's webhook converts, so that zero values may come and go.
    fn may_have_go_types(&self) -> bool {
        false
    }
}

/// One call to an API server.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// What to do.
    pub verb: Verb,
    /// Such as `v1`.
    pub version: &'a str,
    /// The object's name.
    pub name: &'a str,
    /// Whether it goes to `/status`.
    pub status: bool,
    /// The field manager.
    pub manager: &'a str,
    /// Whether an apply takes over fields that others own.
    pub force: bool,
    /// The user to act as, with `username` and `groups`.
    pub user: Option<&'a Value>,
    /// An object, a patch, or a number of replicas.
    pub body: &'a Value,
}

/// What a [`Request`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Verb {
    Get,
    Create,
    /// A JSON merge patch, or a JSON patch if the body is a list.
    Patch,
    Replace,
    /// Server-side apply.
    Apply,
    Scale,
    Delete,
}

/// The answer to a request that succeeded.
#[derive(Clone, Debug)]
pub struct Reply {
    /// The object, in the request's version.
    pub object: Value,
    /// What kubectl would print as warnings.
    pub warnings: Vec<String>,
}

/// How the API server begins its answer to an apply that does not fit the schema. It calls no webhook, yet says 500.
pub(crate) const BAD_MANIFEST: &str = "failed to create typed patch object";

/// The answer to a request that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejection {
    /// The HTTP status.
    pub code: u16,
    /// The API server's words.
    pub message: String,
}

impl<'a> Request<'a> {
    /// A request with no body.
    pub fn new(verb: Verb, version: &'a str, name: &'a str) -> Self {
        Self { verb, version, name, status: false, manager: "crdhook", force: false, user: None, body: &Value::Null }
    }

    /// Empty for the main resource.
    pub fn subresource(&self) -> &'static str {
        match self.verb {
            Verb::Scale => "scale",
            _ if self.status => "status",
            _ => "",
        }
    }

    /// The media type of its body.
    pub fn content_type(&self) -> &'static str {
        match self.verb {
            Verb::Apply => "application/apply-patch+yaml",
            Verb::Patch if self.body.is_array() => "application/json-patch+json",
            Verb::Patch | Verb::Scale => "application/merge-patch+json",
            _ => "application/json",
        }
    }
}

impl Rejection {
    /// A failure with this HTTP status.
    pub fn new(code: u16, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// Whether the API server or a webhook failed, as opposed to refusing the request.
    pub(crate) fn is_server_failure(&self) -> bool {
        self.code >= 500 && !self.message.starts_with(BAD_MANIFEST)
    }
}
