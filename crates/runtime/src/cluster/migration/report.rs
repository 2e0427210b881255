//! What a migration tells its caller.

use crdhook_core::finding::Finding;

use super::Dependent;
use crate::cluster::ClusterError;

/// A step in a [`Migration`](super::Migration).
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Something still depends on a version that is to be retired. These come first, before anything is changed.
    InUse {
        /// The version.
        version: &'a str,
        /// What depends on it.
        by: &'a Dependent,
    },
    /// It waits, because an API server has not taken up the CRD yet.
    Waiting {
        /// What that server still does.
        reason: &'a str,
    },
    /// It goes on from where an earlier run stopped.
    Resumed {
        /// How many objects that run rewrote.
        done: u64,
    },
    /// It has gone through a page of objects.
    Page {
        /// How many of them it rewrote.
        rewritten: u64,
        /// How many it has rewritten in all.
        done: u64,
        /// How many are left, if the API server says.
        remaining: Option<u64>,
    },
    /// Something has been moved to the stored version, or in a dry run would be.
    Moved {
        /// What, from which version to which.
        change: &'a str,
        /// For a Helm record, the command that puts the old one back.
        undo: Option<&'a str>,
    },
    /// The CRD has been changed, or in a dry run would be.
    ChangedCrd {
        /// How.
        change: &'a str,
    },
    /// Something that names an old version stays as it is, or could not be looked at.
    Left(&'a Finding),
    /// An object or a Helm record could not be rewritten.
    Failed {
        /// Its namespace and name.
        object: &'a str,
        /// Why not.
        error: &'a ClusterError,
    },
}

/// How a [`Migration`](super::Migration) ended.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// There was nothing to do.
    #[non_exhaustive]
    AlreadyDone {
        /// The version that every object is stored in.
        storage: String,
    },
    /// Every object was rewritten, or in a dry run could be.
    #[non_exhaustive]
    Done {
        /// The version that every object is stored in.
        storage: String,
        /// How many objects there are.
        objects: u64,
        /// The versions that were retired.
        removed: Vec<String>,
        /// Retired versions that whoever installs the CRD has yet to remove from it.
        left_to_remove: Vec<String>,
    },
    /// The objects were stored as they should be, and what named an old version has been moved.
    #[non_exhaustive]
    Mended {
        /// How many objects and Helm records were written.
        mended: u64,
    },
    /// Some Helm records or owner references could not be mended, so the CRD stays as it was.
    #[non_exhaustive]
    ReferencesLeft {
        /// How many.
        failed: u64,
    },
    /// Some objects could not be rewritten, so `storedVersions` stays as it was.
    #[non_exhaustive]
    Incomplete {
        /// How many could not.
        failed: u64,
        /// How many were.
        objects: u64,
    },
}
