//! The ConversionReview protocol.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crdhook_schema::json::Text;
use crdhook_schema::message::{clip, panic_message};
use crdhook_schema::write::metadata::annotation_bytes;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::stream;
use super::wire::{self, NotAReview, Object, Unreadable, write_json};
use crate::Webhook;
use crate::conversion::Purpose;

const ENVELOPE: [&str; 2] = ["apiextensions.k8s.io/v1", "ConversionReview"];

/// The answer to a ConversionReview.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reviewed {
    /// The reply, to send with HTTP status 200 even if it tells of a failure.
    pub body: Vec<u8>,
    /// Why the review failed, without any of an object's content.
    pub failure: Option<String>,
    /// Whether that was a panic in a mapping.
    pub panicked: bool,
}

/// One object that [`review`] has converted.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Conversion<'a> {
    /// The CRD's name.
    pub crd: &'a str,
    /// The version that it came in.
    pub from: &'a str,
    /// The version that it left in.
    pub to: &'a str,
    /// The size of its saved annotations.
    pub saved_bytes: usize,
    /// The size of all its annotations. The API server refuses more than 256 KiB.
    pub annotation_bytes: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    #[serde(borrow, default)]
    api_version: Text<'a>,
    #[serde(borrow, default)]
    kind: Text<'a>,
    #[serde(borrow)]
    request: Option<Request<'a>>,
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    uid: Text<'a>,
    #[serde(borrow, rename = "desiredAPIVersion")]
    desired: Text<'a>,
    #[serde(borrow)]
    objects: Option<Vec<&'a RawValue>>,
}

struct Failure {
    reason: String,
    panic: Option<String>,
}

/// A reply that is written an object at a time.
struct Reply {
    body: Vec<u8>,
    objects: usize,
}

/// Answers a ConversionReview for any of these CRDs, telling `observe` of each object.
pub fn review(webhooks: &[Webhook], body: &[u8], mut observe: impl FnMut(Conversion)) -> Result<Reviewed, NotAReview> {
    let refuse = |problem| NotAReview { expected: "a ConversionReview of apiextensions.k8s.io/v1", problem };
    let text = str::from_utf8(body).map_err(|error| refuse(error.into()))?;
    let mut reply = Reply::new(text.len());
    let mut failure = None;
    // The API server ends each review with an empty response, which a person or a test has no reason to send.
    let is_from_api_server = text.trim_end().ends_with(r#""convertedObjects":null,"result":{"metadata":{}}}}"#);
    let streamed = stream::read(text, ENVELOPE, |desired, object| {
        let converted = convert(webhooks, object, desired, is_from_api_server, &mut observe)
            .map_err(|failed| failure = Some(failed));
        converted.map(|converted| reply.push(&converted)).ok()
    });
    if let Some(uid) = streamed {
        return Ok(reply.finish(ENVELOPE[0], &uid, None));
    }

    // Reading the envelope first finds the uid and the exact fault. The objects that were streamed are done.
    let (Text(api_version), Request { uid, desired, objects }) = open(text).map_err(refuse)?;
    if failure.is_some() {
        return Ok(reply.finish(&api_version, &uid, failure));
    }
    let outcome = objects.into_iter().flatten().enumerate().skip(reply.objects).try_for_each(|(index, raw)| {
        let unreadable = |error| Failure { reason: format!("object {index} cannot be read: {error}"), panic: None };
        reply.push(&convert(
            webhooks,
            Object::parse(raw).map_err(unreadable)?,
            &desired.0,
            is_from_api_server,
            &mut observe,
        )?);
        Ok(())
    });
    Ok(reply.finish(&api_version, &uid, outcome.err()))
}

fn open(text: &str) -> Result<(Text<'_>, Request<'_>), Unreadable> {
    let review: Review = serde_json::from_str(text)?;
    wire::expect_envelope(&review.api_version, &review.kind, ENVELOPE)?;
    Ok((review.api_version, review.request.ok_or(Unreadable::NoRequest)?))
}

impl Reply {
    const OPENING: &[u8] = br#"{"kind":"ConversionReview","response":{"result":"#;

    fn new(request_bytes: usize) -> Self {
        let mut body = Vec::with_capacity(request_bytes + request_bytes / 2 + 1024);
        body.extend(Self::OPENING);
        body.extend(br#"{"status":"Success"},"convertedObjects":["#);
        Self { body, objects: 0 }
    }

    fn push(&mut self, object: &Object) {
        self.body.extend((self.objects > 0).then_some(b','));
        write_json(&mut self.body, object);
        self.objects += 1;
    }

    fn finish(self, api_version: &str, uid: &Text, failure: Option<Failure>) -> Reviewed {
        let mut body = self.body;
        match &failure {
            None => body.push(b']'),
            Some(Failure { reason, panic }) => {
                let message = panic.as_ref().map_or(reason.clone(), |panic| format!("{reason}: {panic}"));
                body.truncate(Self::OPENING.len());
                write_json(&mut body, &json!({"status": "Failure", "message": message}));
            }
        }
        body.extend(br#","uid":"#);
        write_json(&mut body, &uid.0);
        body.extend(br#"},"apiVersion":"#);
        write_json(&mut body, api_version);
        body.push(b'}');
        let panicked = failure.as_ref().is_some_and(|failure| failure.panic.is_some());
        Reviewed { body, failure: failure.map(|failure| failure.reason), panicked }
    }
}

fn convert<'a>(
    webhooks: &[Webhook],
    mut object: Object<'a>,
    desired: &str,
    is_from_api_server: bool,
    observe: &mut impl FnMut(Conversion),
) -> Result<Object<'a>, Failure> {
    let names = [object.raw("namespace"), object.raw("name")];
    let fail = |reason: &str| Failure {
        reason: format!("cannot convert {}: {}", describe(names), clip(reason, 500)),
        panic: None,
    };
    let Some(webhook) = webhooks.iter().find(|webhook| webhook.crd().defines(&object.value)) else {
        let (kind, version) = (&object.value["kind"], &object.value["apiVersion"]);
        return Err(fail(&format!("this webhook does not serve kind {kind} of {version}")));
    };
    let (converter, crd) = (webhook.converter(), webhook.crd());
    let from = converter.version_of(&object.value).map_err(|error| fail(&error.to_string()))?;
    let to = converter.version_index(desired).map_err(|error| fail(&error.to_string()))?;
    let [in_cluster, mid_write] = ["uid", "resourceVersion"].map(|field| object.raw(field).is_some());
    let purpose = match object.managed_fields {
        None if is_from_api_server && !in_cluster => Purpose::STRIPPED,
        _ => Purpose { in_cluster, ..Purpose::of(object.entries(), mid_write, &crd.versions[to].api_version) },
    };
    if !converter.is_spec_only() {
        let visible = |name: &str| matches!(name, "name" | "namespace" | "labels");
        object
            .parse_metadata(visible)
            .and_then(|()| object.parse_status())
            .map_err(|error| fail(&error.to_string()))?;
    }

    let (value, managers) = (object.value.take(), object.managed_fields.as_deref().unwrap_or_default());
    object.value =
        catch_unwind(AssertUnwindSafe(|| converter.convert_for(purpose, managers, value, from, to))).map_err(
            |panic| Failure { panic: Some(clip(panic_message(&*panic), 500).into()), ..fail("the mapping panicked") },
        )?;
    // Apply may strip an object of all its metadata, yet the API server takes no reply without any.
    if let Some(fields) = object.value.as_object_mut().filter(|fields| !fields.contains_key("metadata")) {
        fields.insert("metadata".into(), json!({}));
    }
    let saved = converter.saved_entries(&object.value);
    observe(Conversion {
        crd: &crd.name,
        from: &crd.versions[from].name,
        to: &crd.versions[to].name,
        saved_bytes: saved.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum(),
        annotation_bytes: annotation_bytes(&object.value),
    });
    Ok(object)
}

fn describe(names: [Option<&RawValue>; 2]) -> String {
    let text = |raw: Option<&RawValue>| Some(clip(&serde_json::from_str::<String>(raw?.get()).ok()?, 253).into_owned());
    match names.map(text) {
        [Some(namespace), Some(name)] => format!("{namespace}/{name}"),
        [None, Some(name)] => name,
        [_, None] => "an object with no name".into(),
    }
}
