//! The ConversionReview protocol.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::annotation_bytes;
use crate::Webhook;
use crate::wire::{self, NotAReview, Text, clip, write_json};

const API_VERSION: &str = "apiextensions.k8s.io/v1";

type Object<'a> = wire::Object<'a, false>;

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
struct Review<'a, O> {
    #[serde(borrow, default)]
    api_version: Text<'a>,
    #[serde(borrow, default)]
    kind: Text<'a>,
    #[serde(borrow)]
    request: Option<Request<'a, O>>,
}

#[derive(Deserialize)]
struct Request<'a, O> {
    #[serde(borrow)]
    uid: Text<'a>,
    #[serde(borrow, rename = "desiredAPIVersion")]
    desired: Text<'a>,
    objects: Option<Vec<O>>,
}

struct Failure {
    reason: String,
    panic: Option<String>,
}

/// Answers a ConversionReview for any of these CRDs, telling `observe` of each object.
pub fn review(webhooks: &[Webhook], body: &[u8], observe: impl FnMut(Conversion)) -> Result<Reviewed, NotAReview> {
    // The API server sends one object a call, which is quickest read in one pass. A long list is read an object at a
    // time, so that memory does not grow with it.
    const ONE_PASS_BYTES: usize = 16 * 1024;
    let refuse = |problem| NotAReview { expected: "a ConversionReview of apiextensions.k8s.io/v1", problem };
    let text = str::from_utf8(body).map_err(|error| refuse(error.to_string()))?;
    if text.len() <= ONE_PASS_BYTES
        && let Ok(request) = open::<Object>(text)
    {
        return Ok(answer(webhooks, request, Ok, text.len(), observe));
    }
    Ok(answer(webhooks, open::<&RawValue>(text).map_err(refuse)?, Object::parse, text.len(), observe))
}

fn open<'a, O: Deserialize<'a>>(text: &'a str) -> Result<Request<'a, O>, String> {
    let review: Review<O> = serde_json::from_str(text).map_err(|error| clip(&error.to_string(), 300).into_owned())?;
    wire::expect_envelope(&review.api_version, &review.kind, [API_VERSION, "ConversionReview"])?;
    review.request.ok_or_else(|| "it has no request".into())
}

fn answer<'a, O>(
    webhooks: &[Webhook],
    request: Request<'a, O>,
    parse: impl Fn(O) -> serde_json::Result<Object<'a>>,
    size: usize,
    mut observe: impl FnMut(Conversion),
) -> Reviewed {
    let mut body = Vec::with_capacity(size + size / 2 + 1024);
    body.extend(br#"{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview","response":{"uid":"#);
    write_json(&mut body, &request.uid.0);
    let opening = body.len();
    body.extend(br#","result":{"status":"Success"},"convertedObjects":["#);
    for (index, object) in request.objects.into_iter().flatten().enumerate() {
        let unreadable = |error| Failure { reason: format!("object {index} cannot be read: {error}"), panic: None };
        match parse(object)
            .map_err(unreadable)
            .and_then(|object| convert(webhooks, object, &request.desired.0, &mut observe))
        {
            Ok(converted) => {
                body.extend((index > 0).then_some(b','));
                write_json(&mut body, &converted);
            }
            Err(Failure { reason, panic }) => {
                let message = panic.as_ref().map_or(reason.clone(), |panic| format!("{reason}: {panic}"));
                body.truncate(opening);
                body.extend(br#","result":"#);
                write_json(&mut body, &json!({"status": "Failure", "message": message}));
                body.extend(b"}}");
                return Reviewed { body, failure: Some(reason), panicked: panic.is_some() };
            }
        }
    }
    body.extend(b"]}}");
    Reviewed { body, failure: None, panicked: false }
}

fn convert<'a>(
    webhooks: &[Webhook],
    mut object: Object<'a>,
    desired: &str,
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
    let purpose = converter.purpose(object.raw("managedFields"), from, to);
    if !converter.is_bare() {
        object.parse_visible().map_err(|error| fail(&error.to_string()))?;
    }

    let value = object.value.take();
    object.value = catch_unwind(AssertUnwindSafe(|| converter.convert(value, from, to, purpose))).map_err(|panic| {
        Failure { panic: Some(clip(wire::panic_message(&*panic), 500).into()), ..fail("the mapping panicked") }
    })?;
    let annotations = object.value["metadata"]["annotations"].as_object().into_iter().flatten();
    let saved = annotations.filter(|(key, _)| converter.is_saved_key(key));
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
