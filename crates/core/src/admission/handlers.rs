//! An author's typed functions, wrapped to work on JSON.

use std::any::Any;

use crdhook_schema::{FieldPath, Version};
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Context, Report, Request};
use crate::conversion::merge;
use crate::decode::{self, Decoded, Expected, Extent, Filler, Ignored};

/// Returns the object with its defaults, or `None` to leave it as it is.
type Defaulter = Function<dyn Fn(&Version, &Request) -> Option<Value> + Send + Sync>;
/// Reports at once, or returns a future with the rest of its report.
type Validator = Function<dyn Fn(&Version, &Request, &mut Report) -> Option<BoxFuture<'static, Report>> + Send + Sync>;

/// Everything that is registered for one version.
#[derive(Default)]
pub(crate) struct Handlers {
    pub defaulters: Vec<Defaulter>,
    pub validators: Vec<Validator>,
    pub delete_validators: Vec<Validator>,
}

pub(crate) struct Function<F: ?Sized> {
    pub call: Box<F>,
    pub reads: Reads,
}

/// What a function may look at.
pub(crate) struct Reads {
    /// The metadata that the API server fills in.
    pub metadata: bool,
    pub status: bool,
    pub annotations: bool,
    /// All that it reads or writes, if it has said so.
    fields: Option<Vec<FieldPath>>,
    ignored: Ignored,
}

impl Reads {
    fn of<T: DeserializeOwned>(extent: Extent) -> Self {
        let expected = decode::expected_at::<T>(&[]);
        let has = |field| match &expected {
            Some(Expected::Struct(fields)) => fields.contains(&field),
            _ => true,
        };
        let [metadata, status] = ["metadata", "status"].map(|field| extent == Extent::Whole && has(field));
        let annotations = extent != Extent::Content && has("metadata");
        Self { metadata, status, annotations, fields: None, ignored: Ignored::default() }
    }

    pub fn only(fields: Vec<FieldPath>) -> Self {
        let reads = |path: &str| fields.iter().any(|field| field.overlaps(&path.into()));
        let [metadata, status, annotations] = ["metadata", "status", "metadata.annotations"].map(reads);
        Self { metadata, status, annotations, fields: Some(fields), ignored: Ignored::default() }
    }

    pub fn includes(&self, field: &FieldPath) -> bool {
        !self.ignored.covers(field)
            && self.fields.as_ref().is_none_or(|fields| fields.iter().any(|read| read.overlaps(field)))
    }
}

impl Defaulter {
    pub fn ignoring(self, ignored: &Ignored) -> Self {
        let (inner, reads, ignored) = (self.call, Reads { ignored: ignored.clone(), ..self.reads }, ignored.clone());
        let call = move |version: &Version, request: &Request| {
            with_emptied(&ignored, request, |request| inner(version, request))
                .map(|it| ignored.copied(request.object, it))
        };
        Self { call: Box::new(call), reads }
    }
}

impl Validator {
    pub fn ignoring(self, ignored: &Ignored) -> Self {
        let (inner, reads, ignored) = (self.call, Reads { ignored: ignored.clone(), ..self.reads }, ignored.clone());
        let call = move |version: &Version, request: &Request, report: &mut Report| {
            with_emptied(&ignored, request, |request| inner(version, request, report))
        };
        Self { call: Box::new(call), reads }
    }
}

fn with_emptied<R>(ignored: &Ignored, request: &Request, call: impl FnOnce(&Request) -> R) -> R {
    if ignored.is_empty() {
        return call(request);
    }
    let (object, old) = (ignored.emptied(request.object), request.old.map(|old| ignored.emptied(old)));
    call(&Request { object: &object, old: old.as_ref(), ..*request })
}

impl Handlers {
    pub fn validates_status(&self) -> bool {
        self.validators.iter().any(|validator| validator.reads.status)
    }

    pub fn defaulter<T>(extent: Extent, function: impl Fn(&mut T, &Context<T>) + Send + Sync + 'static) -> Defaulter
    where
        T: Serialize + DeserializeOwned + 'static,
    {
        let call = move |version: &Version, request: &Request| {
            // A mistyped object passes unchanged: the schema's message is the better one, and comes next.
            let mut typed = Some(read::<T>(version, request.object, extent)).filter(|it| it.faults.is_empty())?.typed?;
            let (schema, context) = (&version.schema, context(version, request, extent));
            // JSON drops and respells nothing, so it is its own result.
            if extent == Extent::Whole && (&typed as &dyn Any).is::<Value>() {
                function(&mut typed, &context);
                return (&mut typed as &mut dyn Any).downcast_mut().map(Value::take).filter(|it| it != request.object);
            }
            let [before, after] = if request.old.is_none() {
                let before = decode::encode(schema, &typed);
                function(&mut typed, &context);
                [before, decode::encode(schema, &typed)]
            } else {
                // Most updates need no default, and text is much quicker to write and compare than a `Value`.
                let before = serde_json::to_string(&typed).ok()?;
                function(&mut typed, &context);
                let after = serde_json::to_string(&typed).ok().filter(|after| *after != before)?;
                [before, after].map(|text| decode::from_encoded(schema, &text))
            };
            // What cannot be serialised is encoded as `null`.
            if before == after || before.is_null() || after.is_null() {
                return None;
            }
            // Only what the function changed is carried over, so fields that `T` drops or respells stay as sent.
            merge(Some(schema), Some(request.object), Some(&before), Some(&after))
        };
        Function { call: Box::new(call), reads: Reads::of::<T>(extent) }
    }

    pub fn validator<T: DeserializeOwned + 'static>(
        extent: Extent,
        function: impl Fn(&T, &Context<T>, &mut Report) + Send + Sync + 'static,
    ) -> Validator {
        let call = move |version: &Version, request: &Request, report: &mut Report| {
            function(&read_reporting(version, request, extent, report)?, &context(version, request, extent), report);
            None
        };
        Function { call: Box::new(call), reads: Reads::of::<T>(extent) }
    }

    /// One that has said what it `reads`, and so can be lent the objects as they are.
    pub fn json_validator(
        reads: Reads,
        function: impl Fn(&Value, &Context<&Value>, &mut Report) + Send + Sync + 'static,
    ) -> Validator {
        let call = move |version: &Version, request: &Request, report: &mut Report| {
            function(request.object, &Context::of(request, &version.api_version, request.old), report);
            None
        };
        Function { call: Box::new(call), reads }
    }

    pub fn async_validator<T: DeserializeOwned + 'static, F: Future<Output = Report> + Send + 'static>(
        extent: Extent,
        function: impl Fn(T, Context<T>) -> F + Send + Sync + 'static,
    ) -> Validator {
        let call = move |version: &Version, request: &Request, report: &mut Report| {
            let pending =
                function(read_reporting(version, request, extent, report)?, context(version, request, extent));
            Some(Box::pin(pending) as BoxFuture<'static, Report>)
        };
        Function { call: Box::new(call), reads: Reads::of::<T>(extent) }
    }
}

fn read<T: DeserializeOwned + 'static>(version: &Version, object: &Value, extent: Extent) -> Decoded<T> {
    decode::lenient(&version.schema, object, extent, Filler::Low)
}

/// What does not fit `T` is a fault, and the rest is still validated. It is no reason to refuse a deletion.
fn read_reporting<T: DeserializeOwned + 'static>(
    version: &Version,
    request: &Request,
    extent: Extent,
    report: &mut Report,
) -> Option<T> {
    let Decoded { typed, mut faults, .. } = read(version, request.object, extent);
    if !request.deleting {
        // Each validator decodes the object for itself.
        faults.retain(|fault| report.faults.iter().all(|earlier| earlier.path != fault.path));
        report.faults.extend(faults);
    }
    typed
}

fn context<T: DeserializeOwned + 'static>(version: &Version, request: &Request, extent: Extent) -> Context<T> {
    Context::of(request, &version.api_version, request.old.and_then(|old| read(version, old, extent).typed))
}
