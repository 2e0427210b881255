//! What a write cannot keep, and what its client is told.

use crdhook_schema::FieldPath;

use crate::conversion::identities_line;

/// A field of another version that a write cannot keep.
pub(crate) struct Loss {
    pub version: String,
    pub path: String,
    pub reason: Reason,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Reason {
    /// Keeping it would change what the client wrote.
    Conflict,
    /// It is in an item of this list, and the edit leaves open which item that now is. The fields might identify one.
    AmbiguousItem { list: FieldPath, fields: Vec<String> },
    /// Apply has pruned a field that it had just set, and the value is gone.
    Pruned,
    /// Apply has dropped it, with too many others to find out which of them managers in another version own.
    Undecided,
    /// It is a new item, and the version tells items by this field, which the client's version cannot supply.
    MissingKey(String),
    /// It is saved in this annotation of a new object, and the object says otherwise.
    Contradicted(String),
    /// The running release knows neither it nor this field, which the write changes. A later one may map the two.
    Unmapped(String),
    /// It is absent, and saved data that is out of date would bring it back.
    Revived,
}

impl Loss {
    /// What is wrong, and what to do about it.
    pub fn explanation(&self) -> String {
        let Self { version, path, reason } = self;
        let loses = format!("this write would lose {path}, which only {version} shows");
        match reason {
            Reason::Conflict => format!("{loses}; make it in {version}"),
            Reason::AmbiguousItem { list, fields } => format!(
                "{loses}, since it is unclear which item is which; make it in {version}, or have the rules say what \
                 tells the items apart, as in `{}`",
                identities_line(version, list, fields)
            ),
            Reason::Pruned => {
                format!("apply would lose {path} on its way through {version}; apply in {version}, or patch")
            }
            Reason::Undecided => format!(
                "this apply drops {path} and too many other fields that managers in {version} may own; drop fewer at a time"
            ),
            Reason::MissingKey(key) => format!(
                "{version} is stored, and has no place for an item of {path} without `{key}`; make this write in \
                 {version}, or have the rules `fill` that key"
            ),
            Reason::Contradicted(key) => {
                format!("{loses}; create the object in {version}, or if that is meant remove the annotation {key}")
            }
            Reason::Unmapped(field) => format!(
                "this release of the webhook cannot tell whether {field} is {path} of {version}, which is saved on this \
                 object, so a later release could undo this write; roll forward first, or make it in {version}"
            ),
            Reason::Revived => format!("this write would lose its change to {path} in {version}; make it in {version}"),
        }
    }

    /// For a metric.
    pub fn label(&self) -> &'static str {
        match self.reason {
            Reason::Conflict | Reason::Contradicted(_) | Reason::Unmapped(_) | Reason::Revived => "Conflict",
            Reason::AmbiguousItem { .. } => "AmbiguousItem",
            Reason::Pruned | Reason::Undecided => "Pruned",
            Reason::MissingKey(_) => "MissingKey",
        }
    }
}
