//! The ConversionReview protocol.

use std::borrow::Cow;
use std::mem::take;

use crdhook_schema::message::clip;
use crdhook_schema::panics::{self, Panic};
use crdhook_schema::scanner::{Malformed, Scanner};
use crdhook_schema::write::metadata::annotation_bytes;
use serde_json::{Value, json};

use super::object::Object;
use super::wire::{self, NotAReview, Unreadable, write_json};
use crate::Webhook;
use crate::conversion::Purpose;
use crate::sabotage::Step;

const ENVELOPE: [&str; 2] = ["apiextensions.k8s.io/v1", "ConversionReview"];
const OPENING: &[u8] = br#"{"kind":"ConversionReview","response":{"result":"#;
/// All that the API server reads of a reply's metadata, beside the annotations. It takes the rest from the object that it
/// sent, so `managedFields` would only cost it the time to decode them.
const METADATA_IN_REPLY: [&str; 4] = ["name", "namespace", "uid", "labels"];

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

struct Failure {
    reason: String,
    panic: Option<Panic>,
}

/// A reply that is written an object at a time, so that memory does not grow with the list.
struct Reply<'a, F> {
    webhooks: &'a [Webhook],
    is_from_api_server: bool,
    observe: F,
    body: Vec<u8>,
    objects: usize,
    failure: Option<Failure>,
}

/// Answers a ConversionReview for any of these CRDs, telling `observe` of each object.
pub fn review(webhooks: &[Webhook], body: &[u8], observe: impl FnMut(Conversion)) -> Result<Reviewed, NotAReview> {
    // The API server ends each review with an empty response, which a person or a test has no reason to send.
    let is_from_api_server = body.trim_ascii_end().ends_with(br#""convertedObjects":null,"result":{"metadata":{}}}}"#);
    let mut reply = Vec::with_capacity(body.len() + body.len() / 2 + 1024);
    reply.extend(OPENING);
    reply.extend(br#"{"status":"Success"},"convertedObjects":["#);
    let mut reply = Reply { webhooks, is_from_api_server, observe, body: reply, objects: 0, failure: None };
    match wire::open(body, ENVELOPE, |request| reply.answer(request)) {
        Ok((api_version, uid)) => Ok(reply.finish(&api_version, &uid)),
        Err(problem) => Err(NotAReview { expected: "a ConversionReview of apiextensions.k8s.io/v1", problem }),
    }
}

impl<'a, F: FnMut(Conversion)> Reply<'a, F> {
    /// Converts a request's objects, and returns its uid.
    fn answer(&mut self, request: &mut Scanner<'a>) -> Result<Cow<'a, str>, Unreadable> {
        let (mut uid, mut desired, mut postponed, mut is_listed) = (None, None, None, false);
        request.fields(|scanner, name| {
            match (&*name, &desired) {
                ("uid", _) => uid = Some(scanner.string()?),
                ("desiredAPIVersion", None) => desired = Some(scanner.string()?),
                ("desiredAPIVersion", _) => return Err(Unreadable::Repeated("desiredAPIVersion")),
                ("objects", _) if std::mem::replace(&mut is_listed, true) => {
                    return Err(Unreadable::Repeated("list of objects"));
                }
                ("objects", Some(desired)) => self.convert_all(scanner, desired)?,
                ("objects", None) => postponed = Some((*scanner, scanner.skip()?).0),
                _ => _ = scanner.skip()?,
            }
            Ok(())
        })?;
        let (uid, desired) =
            (uid.ok_or(Unreadable::Missing("uid"))?, desired.ok_or(Unreadable::Missing("desiredAPIVersion"))?);
        postponed.map_or(Ok(()), |mut objects| self.convert_all(&mut objects, &desired))?;
        Ok(uid)
    }

    fn convert_all(&mut self, objects: &mut Scanner<'a>, desired: &str) -> Result<(), Malformed> {
        let each = |scanner: &mut Scanner<'a>| {
            let start = *scanner;
            if self.failure.is_none() {
                self.failure = scanner.as_root(|scanner| self.push(scanner, desired)).err();
            }
            if self.failure.is_some() {
                *scanner = start;
                scanner.skip()?;
            }
            Ok(())
        };
        objects.optional(|objects| objects.items(each)).map(drop)
    }

    fn push(&mut self, scanner: &mut Scanner<'a>, desired: &str) -> Result<(), Failure> {
        let mut start = *scanner;
        let (mut object, mut conversion) = self.convert(scanner, desired, Step::SkipCommonSubtrees.is_on())?;
        // Saved data can replace all that is around a subtree.
        if !object.has_placeholders_in(&object.value) {
            (object, conversion) = self.convert(&mut start, desired, false)?;
        }
        (self.observe)(conversion);
        if self.is_from_api_server {
            object.drop_metadata_but(&METADATA_IN_REPLY);
        }
        self.body.extend((self.objects > 0).then_some(b','));
        object.write(&mut self.body);
        self.objects += 1;
        Ok(())
    }

    /// Reads and converts one object. With `skips`, what the versions have in common and no mapping reads stays unread.
    fn convert(
        &self,
        scanner: &mut Scanner<'a>,
        desired: &str,
        skips: bool,
    ) -> Result<(Object<'a>, Conversion<'a>), Failure> {
        let webhook_for = |object: &Value| self.webhooks.iter().find(|webhook| webhook.crd().defines(object));
        let common = |webhook: &'a Webhook, field: &str| webhook.converter().common.property(field).filter(|_| skips);
        // The API server sorts an object's fields, so `apiVersion` and `kind` come before `spec`.
        let read = Object::read(scanner, None, |scanner, field, object, _| {
            object.parse_around(scanner, webhook_for(&object.value).and_then(|it| common(it, field)), |_| true)
        });
        let unreadable =
            |error| Failure { reason: format!("object {} cannot be read: {error}", self.objects), panic: None };
        let mut object = read.map_err(unreadable)?;
        let names = [object.raw("namespace"), object.raw("name")];
        let fail = |reason: &str| Failure {
            reason: format!("cannot convert {}: {}", describe(names), clip(reason, 500)),
            panic: None,
        };
        let Some(webhook) = webhook_for(&object.value) else {
            let (kind, version) = (&object.value["kind"], &object.value["apiVersion"]);
            return Err(fail(&format!("this webhook does not serve kind {kind} of {version}")));
        };
        let (converter, crd) = (webhook.converter().widened_by(object.raw_annotations.keys()), webhook.crd());
        let from = converter.version_of(&object.value).map_err(|error| fail(&error.to_string()))?;
        let to = converter.version_index(desired).map_err(|error| fail(&error.to_string()))?;
        let [in_cluster, mid_write] = ["uid", "resourceVersion"].map(|field| object.raw(field).is_some());
        let purpose = match object.managed_fields {
            None if self.is_from_api_server && !in_cluster => Purpose::STRIPPED,
            _ => Purpose { in_cluster, ..Purpose::of(object.entries(), mid_write, &crd.versions[to].api_version) },
        };
        let unparsed = |error: Malformed| fail(&error.to_string());
        object.saved = object.raw_annotations.take_saved(&converter).map_err(unparsed)?;
        if converter.mapped.includes("metadata") || !skips {
            object.parse_annotations().map_err(unparsed)?;
        }
        if converter.mapped.includes("metadata") {
            object.parse_metadata(|name| matches!(name, "name" | "namespace" | "labels")).map_err(unparsed)?;
        }
        if converter.mapped.includes("status") {
            object.parse_status(common(webhook, "status")).map_err(unparsed)?;
        }
        object.parse_where_saved(&converter);

        let (apart, managers) = ((object.value.take(), take(&mut object.saved)), object.entries());
        let unseen_bytes = object.raw_annotations.bytes();
        let convert = || converter.convert_for(purpose, managers, apart, unseen_bytes, [from, to]);
        (object.value, object.saved) =
            panics::catch(convert).map_err(|panic| Failure { panic: Some(panic), ..fail("the mapping panicked") })?;
        // Apply may strip an object of all its metadata, yet the API server takes no reply without any.
        let saved_bytes = object.saved.bytes();
        if object.value.get("metadata").is_none_or(|metadata| saved_bytes > 0 && !metadata.is_object()) {
            object.value["metadata"] = json!({});
        }
        let conversion = Conversion {
            crd: &crd.name,
            from: &crd.versions[from].name,
            to: &crd.versions[to].name,
            saved_bytes,
            annotation_bytes: annotation_bytes(&object.value) + unseen_bytes + saved_bytes,
        };
        Ok((object, conversion))
    }

    fn finish(self, api_version: &str, uid: &str) -> Reviewed {
        let Self { mut body, failure, .. } = self;
        match &failure {
            None => body.push(b']'),
            Some(Failure { reason, panic }) => {
                let message = panic.as_ref().map_or(reason.clone(), |panic| format!("{reason}: {}", panic.message));
                body.truncate(OPENING.len());
                write_json(&mut body, &json!({"status": "Failure", "message": message}));
            }
        }
        body.extend(br#","uid":"#);
        write_json(&mut body, uid);
        body.extend(br#"},"apiVersion":"#);
        write_json(&mut body, api_version);
        body.push(b'}');
        let panicked = failure.as_ref().is_some_and(|failure| failure.panic.is_some());
        Reviewed { body, failure: failure.map(|failure| failure.reason), panicked }
    }
}

fn describe(names: [Option<&str>; 2]) -> String {
    let text = |raw: Option<&str>| Some(clip(&Scanner::new(raw?).string().ok()?, 253).into_owned());
    match names.map(text) {
        [Some(namespace), Some(name)] => format!("{namespace}/{name}"),
        [None, Some(name)] => name,
        [_, None] => "an object with no name".into(),
    }
}
