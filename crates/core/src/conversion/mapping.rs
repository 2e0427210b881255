use crdhook_schema::FieldPath;
use serde_json::Value;

use crate::conversion::UnusedRule;

/// The plain mapping between two neighbouring versions, on whole objects as JSON.
///
/// A mapping may drop anything, and must accept objects with missing or mistyped fields. It has to be a pure
/// function. Of the metadata it sees the name, namespace, labels and annotations, and may change the last two; a
/// result with no `metadata.name` leaves the metadata as it was. `apiVersion` and `kind` are set for it, and fields
/// that the target schema lacks are pruned.
///
/// Typed code uses [`Builder::convert`](crate::Builder::convert) instead.
///
/// ```
/// # use crdhook_core as crdhook;
/// use serde_json::{Value, json};
///
/// struct Rename;
/// impl crdhook::conversion::Mapping for Rename {
///     fn forward(&self, older: &Value) -> Value {
///         json!({"spec": {"text": older["spec"]["message"]}})
///     }
///     fn backward(&self, newer: &Value) -> Value {
///         json!({"spec": {"message": newer["spec"]["text"]}})
///     }
/// }
/// ```
pub trait Mapping: Send + Sync {
    /// Maps an object of the older version to the newer.
    fn forward(&self, older: &Value) -> Value;
    /// Maps an object of the newer version to the older.
    fn backward(&self, newer: &Value) -> Value;

    /// Whether both directions would only copy `metadata` and `status`, and read neither them nor `apiVersion` and
    /// `kind`. The mapping may then be given objects without these four, which spares parsing and copying them.
    fn ignores_metadata_and_status(&self) -> bool {
        false
    }

    /// What a round trip has to keep of `object`, if the mapping gives some of it up on purpose. `returned` is what the
    /// plain mapping brings back, there and back; `forward` says that `object` is of the older version.
    fn without_unsaved(&self, _object: &Value, _returned: &Value, _forward: bool) -> Option<Value> {
        None
    }

    /// The fields, of either version, that [`without_unsaved`](Self::without_unsaved) gives up. The key `*` stands for
    /// any item or entry. `verify` makes a note of what happens to them, and not a failure.
    fn unsaved(&self) -> Vec<FieldPath> {
        Vec::new()
    }

    /// The rules of the mapping that no object has met since it was made, if it consists of rules.
    fn unused_rules(&self) -> Vec<UnusedRule> {
        Vec::new()
    }

    /// The fields, of either version, that the mapping moves, changes, makes up or bases a decision on. It only copies
    /// or drops the others. `None` means that it may do anything to any field.
    ///
    /// Server-side apply needs an extra annotation for each of these while it prunes, so naming them makes it cheaper.
    /// A field that is left out wrongly may be pruned wrongly, which `verify` finds.
    fn rewrites(&self) -> Option<Vec<FieldPath>> {
        None
    }

    /// Every field, of either version, that the mapping reads or writes, if it copies all the others that both versions
    /// have. It may then be given objects with a placeholder for each of those, which spares parsing them, and without
    /// `apiVersion`, `kind` and `metadata` unless it lists something of those.
    fn touches(&self) -> Option<Vec<FieldPath>> {
        None
    }

    /// Values that the mapping treats specially, for `verify` to put into the objects that it generates.
    fn constants(&self) -> Vec<Value> {
        Vec::new()
    }
}
