//! An author's typed functions, wrapped to work on JSON.

use std::any::Any;

use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Context, Report, Request, reading};
use crate::conversion::merge;
use crate::decode::{self, Decoded, Filler};
use crate::schema::Version;

/// Returns the object with its defaults, or `None` to leave it as it is.
type Defaulter = Box<dyn Fn(&Version, &Request) -> Option<Value> + Send + Sync>;
/// Reports at once, or returns a future with the rest of its report.
type Validator = Box<dyn Fn(&Version, &Request, &mut Report) -> Option<BoxFuture<'static, Report>> + Send + Sync>;

/// Everything that is registered for one version.
#[derive(Default)]
pub(crate) struct Handlers {
    pub defaulters: Vec<Defaulter>,
    pub validators: Vec<Validator>,
    pub delete_validators: Vec<Validator>,
    /// The fields of each of `validators`' types, where known.
    validated_fields: Vec<Option<&'static [&'static str]>>,
}

impl Handlers {
    pub fn add_validator<T: DeserializeOwned>(&mut self, validator: Validator) {
        self.validators.push(validator);
        self.validated_fields.push(reading::fields_of::<T>());
    }

    /// Whether a validator of writes may look at this top-level field.
    pub fn validators_read(&self, field: &str) -> bool {
        self.validated_fields.iter().any(|fields| fields.is_none_or(|fields| fields.contains(&field)))
    }

    pub fn defaulter<T>(function: impl Fn(&mut T, &Context<T>) + Send + Sync + 'static) -> Defaulter
    where
        T: Serialize + DeserializeOwned + 'static,
    {
        Box::new(move |version, request| {
            // A mistyped object passes unchanged: the schema's message is the better one, and comes next.
            let mut typed = Some(read::<T>(version, request.object)).filter(|it| it.faults.is_empty())?.typed?;
            // JSON drops and respells nothing, so it is its own result.
            let is_json = (&typed as &dyn Any).is::<Value>();
            let before = (!is_json).then(|| decode::encode(&version.schema, &typed));
            function(&mut typed, &context(version, request));
            let Some(before) = before else {
                return (&mut typed as &mut dyn Any).downcast_mut().map(Value::take).filter(|it| it != request.object);
            };
            let after = decode::encode(&version.schema, &typed);
            if after == before {
                return None;
            }
            // Only what the function changed is carried over, so fields that `T` drops or respells stay as sent.
            merge(Some(&version.schema), Some(request.object), Some(&before), Some(&after))
        })
    }

    pub fn validator<T: DeserializeOwned + 'static>(
        function: impl Fn(&T, &Context<T>, &mut Report) + Send + Sync + 'static,
    ) -> Validator {
        Box::new(move |version, request, report| {
            function(&read_reporting(version, request, report)?, &context(version, request), report);
            None
        })
    }

    pub fn async_validator<T: DeserializeOwned + 'static, F: Future<Output = Report> + Send + 'static>(
        function: impl Fn(T, Context<T>) -> F + Send + Sync + 'static,
    ) -> Validator {
        Box::new(move |version, request, report| {
            Some(Box::pin(function(read_reporting(version, request, report)?, context(version, request))))
        })
    }
}

fn read<T: DeserializeOwned + 'static>(version: &Version, object: &Value) -> Decoded<T> {
    decode::lenient(&version.schema, object, Filler::Low)
}

/// What does not fit `T` is a fault, and the rest is still validated. It is no reason to refuse a deletion.
fn read_reporting<T: DeserializeOwned + 'static>(
    version: &Version,
    request: &Request,
    report: &mut Report,
) -> Option<T> {
    let Decoded { typed, mut faults } = read(version, request.object);
    if !request.deleting {
        // Each validator decodes the object for itself.
        faults.retain(|fault| report.faults.iter().all(|earlier| earlier.path != fault.path));
        report.faults.extend(faults);
    }
    typed
}

fn context<T: DeserializeOwned + 'static>(version: &Version, request: &Request) -> Context<T> {
    Context::new(request, &version.api_version, request.old.and_then(|old| read(version, old).typed))
}
