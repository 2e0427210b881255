//! What a change of the CRD can do to an object.

use crdhook_schema::write::metadata::ANNOTATION_LIMIT;

use crate::cluster::definition::DROPPED;

/// Its message follows an object's name. Paths have `[*]` for any item.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(in crate::cluster) enum Harm {
    /// No version would show the value any more, or this one would not although it keeps the field.
    #[error("would lose {path} of {version}")]
    Lost { version: String, path: String },
    /// The same, but only if etcd still holds the object in this version, which is no longer the stored one.
    #[error("would lose {path} if it is stored in {version}")]
    LostUnlessMigrated { version: String, path: String },
    #[error("would not fit the type of {path} in {version}")]
    Mistyped { version: String, path: String },
    /// A `managedFields` entry in a version that goes makes every server-side apply fail.
    #[error("has the manager {manager:?} in {version}, which goes")]
    Managed { version: String, manager: String },
    #[error("does not fit {version}, where it needs over {ANNOTATION_LIMIT} bytes of annotations")]
    Oversized { version: String },
    #[error("makes the mapping to {version} panic")]
    Panics { version: String },
}

impl Harm {
    pub fn lost_path(&self) -> Option<&str> {
        match self {
            Self::Lost { path, .. } | Self::LostUnlessMigrated { path, .. } => Some(path),
            _ => None,
        }
    }

    pub fn advice(&self) -> String {
        match self {
            Self::Lost { .. } => {
                format!("keep each field, or to lose its values list its path in the CRD's annotation {DROPPED}")
            }
            Self::LostUnlessMigrated { version, .. } => {
                format!("first run `migrate` with the release that is live, so that no object is stored in {version}")
            }
            Self::Mistyped { .. } => "clear or mend each value, or give the new type to a new version".into(),
            Self::Managed { version, .. } => format!("first run `migrate --retire {version}`"),
            Self::Oversized { .. } | Self::Panics { .. } => "shrink or delete each, in a version that it fits".into(),
        }
    }
}

/// `spec.ports[name=web].protocol` becomes `spec.ports[*].protocol`.
pub(in crate::cluster) fn any_item(path: &str) -> String {
    let mut parts = path.split('[');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |path, part| format!("{path}[*]{}", part.rsplit_once(']').map_or("", |(_, rest)| rest)))
}
