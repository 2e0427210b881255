//! Which parts of a review's objects have to be parsed. Validators often read the spec alone, which is the least of it.

use serde::de::value::Error;
use serde::de::{DeserializeOwned, Error as _, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use crate::schema::Version;
use crate::wire::Object;
use crate::{Hook, Role, Webhook};

/// The metadata that validation itself, mappings or a CRD's schema may look at.
const ALWAYS_READ: [&str; 6] = ["name", "generateName", "namespace", "labels", "finalizers", "ownerReferences"];

/// Parses an object and its old self as far as the hook needs. `managedFields` always stays raw.
pub(super) fn parse_what_is_read(
    webhook: &Webhook,
    hook: &Hook,
    deleting: bool,
    objects: [Option<&mut Object>; 2],
) -> serde_json::Result<()> {
    let validates_write = hook.role == Role::Validate && !deleting;
    let version = webhook.converter().version_index(&hook.version).ok().filter(|_| validates_write);
    let handlers = version.map(|version| webhook.handlers(version));
    let reads = |field| handlers.is_none_or(|handlers| handlers.validators_read(field));
    // The faults of an unchanged status would all be ratcheted.
    let status_matters = !matches!(&objects, [Some(new), Some(old)] if new.raw_status() == old.raw_status())
        || reads("status")
        || (webhook.converts() && !webhook.converter().is_bare())
        || webhook.crd().versions.iter().any(ties_status_to_the_rest);
    let all_metadata = reads("metadata");
    for object in objects.into_iter().flatten() {
        object
            .parse_metadata(|name| if all_metadata { name != "managedFields" } else { ALWAYS_READ.contains(&name) })?;
        if status_matters {
            object.parse_status()?;
        }
    }
    Ok(())
}

fn ties_status_to_the_rest(version: &Version) -> bool {
    !version.schema.keywords.is_empty() || version.schema.required.iter().any(|name| name == "status")
}

/// The names of a struct's fields; `None` for any other type, which may read anything.
pub(super) fn fields_of<T: DeserializeOwned>() -> Option<&'static [&'static str]> {
    let mut fields = None;
    let _ = T::deserialize(Probe(&mut fields));
    fields
}

/// Notes what it is asked for, and gives nothing.
struct Probe<'a>(&'a mut Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("only a probe"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = Some(fields);
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map enum identifier ignored_any
    }
}
