//! What a change of the CRD can do to an object.

use std::fmt;

use crdhook_schema::write::metadata::ANNOTATION_LIMIT;

use crate::cluster::definition::DROPPED;

/// Paths have `[*]` for any item.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) enum Harm {
    /// No version would show the value any more, or this one would not although it keeps the field.
    Lost {
        version: String,
        path: String,
    },
    /// The same, but only if etcd still holds the object in this version, which is no longer the stored one.
    LostUnlessMigrated {
        version: String,
        path: String,
    },
    Mistyped {
        version: String,
        path: String,
    },
    /// A `managedFields` entry in a version that goes makes every server-side apply fail.
    Managed {
        version: String,
        manager: String,
    },
    Oversized {
        version: String,
    },
    Panics {
        version: String,
    },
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

/// Follows an object's name.
impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lost { version, path } => write!(f, "would lose {path} of {version}"),
            Self::LostUnlessMigrated { version, path } => write!(f, "would lose {path} if it is stored in {version}"),
            Self::Mistyped { version, path } => write!(f, "would not fit the type of {path} in {version}"),
            Self::Managed { version, manager } => write!(f, "has the manager {manager:?} in {version}, which goes"),
            Self::Oversized { version } => {
                write!(f, "does not fit {version}, where it needs over {ANNOTATION_LIMIT} bytes of annotations")
            }
            Self::Panics { version } => write!(f, "makes the mapping to {version} panic"),
        }
    }
}

/// `spec.ports[name=web].protocol` becomes `spec.ports[*].protocol`.
pub(in crate::cluster) fn any_item(path: &str) -> String {
    let mut parts = path.split('[');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |path, part| format!("{path}[*]{}", part.rsplit_once(']').map_or("", |(_, rest)| rest)))
}
