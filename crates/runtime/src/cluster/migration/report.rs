//! What a migration tells its caller.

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
    /// An object could not be rewritten.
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
    /// Some objects could not be rewritten, so `storedVersions` stays as it was.
    #[non_exhaustive]
    Incomplete {
        /// How many could not.
        failed: u64,
        /// How many were.
        objects: u64,
    },
}
