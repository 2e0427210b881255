//! Which versions a migration moves things out of, and what it may give up on the way.

use std::collections::BTreeSet;

use crdhook_core::conversion::release_order;
use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::{Crd, FieldPath, Version};

use super::translator::Translator;
use super::{Event, Migration};
use crate::cluster::upgrade::standing::{Standing, Versions};
use crate::cluster::{Api, ClusterError};

pub(super) struct Plan<'a> {
    pub migration: &'a Migration<'a>,
    pub api: &'a Api,
    pub crd: &'a Crd,
    pub versions: Versions,
    pub translator: Translator<'a>,
    /// The fields whose values may be lost, and those whose managers may.
    pub dropped: Vec<FieldPath>,
    pub disowned: Vec<FieldPath>,
    /// The migration's own, except in a rehearsal.
    pub dry_run: bool,
    pub report: &'a (dyn Fn(Event<'_>) + Sync),
}

impl Plan<'_> {
    pub fn target(&self) -> &Version {
        self.translator.target
    }

    /// Whether what names this apiVersion is to be moved.
    pub fn is_old(&self, api_version: &str) -> bool {
        let Some((_, name)) =
            api_version.split_once('/').filter(|(group, name)| *group == self.crd.group && *name != self.target().name)
        else {
            return false;
        };
        let is_older =
            release_order(name).zip(release_order(&self.target().name)).is_some_and(|(own, target)| own < target);
        self.must_move(name)
            || (self.migration.looks_ahead && (is_older || self.versions.standing(name) == Standing::Deprecated))
    }

    pub fn is_dropped(&self, path: &FieldPath) -> bool {
        self.dropped.iter().any(|dropped| dropped.covers(path))
    }

    /// Whether `what` can move although these fields of it have no counterpart. `flag` would allow that.
    ///
    /// If not, that is an error where the version cannot be used any more. Otherwise it stays, and is reported.
    pub fn may_move(
        &self,
        what: &str,
        api_version: &str,
        lost: &[FieldPath],
        flag: &str,
    ) -> Result<bool, ClusterError> {
        let is_given_up = |path: &&FieldPath| {
            self.is_dropped(path) || (flag == "--disown" && self.disowned.iter().any(|it| it.covers(path)))
        };
        let lost = BTreeSet::from_iter(lost.iter().filter(|path| !is_given_up(path)).map(ToString::to_string));
        if lost.is_empty() {
            return Ok(true);
        }
        let name = version_name(api_version);
        let flags = Vec::from_iter(lost.iter().map(|path| format!("{flag} '{path}'"))).join(" ");
        let (fields, why) = (Vec::from_iter(lost).join(", "), self.translator.why_not(name));
        let message = format!("{what} cannot leave {name} with {fields}: {why}");
        let advice = format!("to go on without, pass {flags}");
        if self.must_move(name) {
            return Err(ClusterError::State(format!("{message}; {advice}")));
        }
        (self.report)(Event::Left(
            &Finding::about(&self.crd.name, what, Verdict::Warning, message).with_advice(advice),
        ));
        Ok(false)
    }

    /// A move, in words.
    pub fn moving(&self, what: &str, api_version: &str) -> String {
        moving(what, api_version, &self.target().name)
    }

    pub fn tell(&self, change: &str, undo: Option<&str>) {
        (self.report)(Event::Moved { change, undo });
    }

    fn must_move(&self, version: &str) -> bool {
        self.migration.retire.contains(version) || self.versions.standing(version) >= Standing::Unserved
    }
}

pub(super) fn moving(what: &str, from: &str, to: &str) -> String {
    format!("{what} from {} to {}", version_name(from), version_name(to))
}

fn version_name(api_version: &str) -> &str {
    api_version.rsplit('/').next().unwrap_or_default()
}
