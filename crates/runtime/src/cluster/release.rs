//! One webhook beside its live CRD: what it may change there, and what its hooks must cover meanwhile. No I/O.

use std::collections::BTreeSet;

use crdhook_core::{Hook, Role, Webhook};
use serde_json::Value;
use time::OffsetDateTime;

use super::definition::{self, CONVERSION_CONFIG};
use super::{Endpoint, Ownership, difference, endpoint, sightings};
use crate::server::unwired::Unwired;

pub(super) struct Release {
    pub webhook: Webhook,
    pub live: Option<Value>,
    /// The CRD with this release's versions, if those are ours to write and may replace the live ones.
    pub upgraded: Option<Value>,
    /// Why they may not.
    pub declined: Option<String>,
    ownership: Ownership,
}

impl Release {
    pub fn new(webhook: Webhook, live: Option<Value>, ownership: Ownership) -> Self {
        let upgrade = (ownership == Ownership::All && !webhook.crd().is_foreign()).then(|| match &live {
            None => Ok(definition::manifest(&webhook, None, &definition::retired(&webhook.crd().manifest))),
            Some(live) => definition::upgraded(live, &webhook),
        });
        let (upgraded, declined) = match upgrade {
            Some(Ok(upgraded)) => (Some(upgraded), None),
            other => (None, other.and_then(Result::err)),
        };
        Self { webhook, live, upgraded, declined, ownership }
    }

    pub fn name(&self) -> &str {
        &self.webhook.crd().name
    }

    /// Why calls would fail if this release answered them. With `has_rollout`, other pods answer beside it for a while
    /// before the CRD changes; without, a version that it is about to remove does not count.
    pub fn unconvertible(&self, has_rollout: bool) -> Option<String> {
        let live = self.live.as_ref()?;
        let is_leaving = |name: &str| {
            let is_used = definition::stored_versions(live).contains(&name)
                || (has_rollout && definition::served(live).contains(name));
            !is_used && self.upgraded.as_ref().is_some_and(|next| definition::version(next, name).is_none())
        };
        let is_unknown = |name: &String| self.webhook.crd().version(name).is_none() && !is_leaving(name);
        let unknown = Vec::from_iter(definition::names(live).into_iter().filter(is_unknown)).join(", ");
        let is_converted = self.webhook.converts() || live.pointer(CONVERSION_CONFIG).is_some();
        (is_converted && !unknown.is_empty())
            .then(|| format!("the live CRD has {unknown}, which this release cannot convert"))
    }

    /// The versions that the upgrade starts to serve or to store.
    pub fn arriving(&self) -> BTreeSet<String> {
        let (Some(live), Some(next)) = (&self.live, &self.upgraded) else { return BTreeSet::new() };
        let mut arriving = &definition::served(next) - &definition::served(live);
        arriving
            .extend(Some(definition::storage(next)).filter(|name| *name != definition::storage(live)).map(Into::into));
        arriving
    }

    /// Whether no object will be read or stored in this version again.
    pub fn has_retired(&self, version: &str) -> bool {
        let Some(live) = &self.live else { return false };
        let is_absent = |crd: &Value| definition::version(crd, version).is_none();
        (is_absent(live) && self.upgraded.as_ref().is_none_or(is_absent))
            || (definition::retired(live).contains(version) && !definition::served(live).contains(version))
    }

    /// How the live CRD is converted, if it needs us and does not call us.
    pub fn unwired(&self, ours: &Endpoint) -> Option<Unwired> {
        let live =
            self.live.as_ref().filter(|live| self.webhook.converts() && definition::versions(live).count() > 1)?;
        if let Some(config) = live.pointer(CONVERSION_CONFIG) {
            return (!ours.is_target_of(config)).then(|| Unwired::Elsewhere(endpoint::destination(config)));
        }
        let hidden = definition::served(live).into_iter().filter_map(|name| {
            let shown = definition::version(live, &name)?;
            let mut stored = definition::stored_versions(live).into_iter();
            let field =
                stored.find_map(|stored| difference::lost_field_of(definition::version(live, stored)?, shown))?;
            Some((name, field))
        });
        Some(Unwired::Copied { hidden: hidden.collect() })
    }

    /// Whether the API server should send each object as the client wrote it, since converting it may lose or fail.
    pub fn distrusts_conversion(&self, ours: &Endpoint) -> bool {
        let now = OffsetDateTime::now_utc().unix_timestamp();
        self.unwired(ours).is_some() || self.live.as_ref().is_some_and(|live| sightings::has_oversized(live, now))
    }

    /// The hooks to register: the webhook's own, with a guard for exactly the versions that are or will be served.
    pub fn hooks(&self) -> Vec<Hook> {
        let (own, served) = (self.webhook.hooks(), self.served());
        let is_guarded = |name: &str| own.iter().any(|hook| hook.role == Role::Mutate && hook.version == name);
        let versions = self.webhook.crd().versions.iter();
        let unguarded = versions.filter(|version| served.contains(&version.name) && !is_guarded(&version.name));
        let guards =
            unguarded.filter(|_| self.webhook.converts()).map(|version| self.webhook.hook_in(Role::Mutate, version));
        guards.chain(own.iter().filter(|hook| !hook.exact || served.contains(&hook.version)).cloned()).collect()
    }

    /// The versions in which the API server is to send objects to this hook.
    ///
    /// A rule that names a version matches nothing while the CRD lacks it. So unless the hook's version is served both
    /// now and next, it takes every version, and the server converts.
    pub fn versions_for(&self, hook: &Hook, distrusts_conversion: bool) -> BTreeSet<String> {
        let stays = [&self.live, &self.upgraded]
            .into_iter()
            .flatten()
            .all(|crd| definition::served(crd).contains(&hook.version));
        let served = self.served();
        if hook.exact || served.is_empty() || (stays && !distrusts_conversion) {
            [hook.version.clone()].into()
        } else {
            served
        }
    }

    /// The versions that are served now or may be next, of those that the webhook knows.
    fn served(&self) -> BTreeSet<String> {
        let crd = self.webhook.crd();
        let mut served =
            BTreeSet::from_iter([&self.live, &self.upgraded].into_iter().flatten().flat_map(definition::served));
        // Whoever else installs the CRD may apply this release's at any moment.
        if self.ownership != Ownership::All || served.is_empty() {
            let retired = self.live.iter().flat_map(definition::retired).collect::<BTreeSet<_>>();
            let own = crd.versions.iter().filter(|version| version.served && !retired.contains(&version.name));
            served.extend(own.map(|version| version.name.clone()));
        }
        served.retain(|name| crd.version(name).is_some());
        served
    }
}

/// What to do about [`Release::unconvertible`].
pub(super) const ROLL_FORWARD: &str =
    "roll forward to a release that has it; if it is meant to go, first run `migrate --retire` for it";
