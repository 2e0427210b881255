//! One webhook beside its live CRD: what it may change there, and what its hooks must cover meanwhile. No I/O.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use chrono::Utc;
use crdhook_core::conversion::Converter;
use crdhook_core::{Hook, Role, Webhook};
use crdhook_schema::Crd;
use serde_json::Value;

use super::api::text;
use super::definition::{self, CONVERSION_CONFIG, Declined, REVISION};
use super::trial::Change;
use super::{Endpoint, Ownership, difference, endpoint, traffic};
use crate::server::other_conversion::OtherConversion;

pub(super) struct Release {
    /// As it was built, for the CRD in its own files.
    pub webhook: Webhook,
    /// The same on the live CRD's schemas. This one answers calls.
    pub serving: Webhook,
    pub live: Option<Value>,
    /// The CRD with this release's versions, if those are ours to write and may replace the live ones.
    pub upgraded: Option<Value>,
    /// Why they may not.
    pub declined: Option<Declined>,
    ownership: Ownership,
    risky_change: OnceLock<Option<Arc<Change>>>,
}

/// Why a release must not answer calls.
#[derive(Debug, thiserror::Error)]
#[error("{reason}; {advice}")]
pub(super) struct Unconvertible {
    pub reason: String,
    pub advice: String,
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
        let parsed = live.as_ref().and_then(|live| Crd::new(live).ok());
        let serving = parsed.map_or_else(|| webhook.clone(), |live| webhook.for_live_crd(&live));
        Self { webhook, serving, live, upgraded, declined, ownership, risky_change: OnceLock::new() }
    }

    pub fn name(&self) -> &str {
        &self.webhook.crd().name
    }

    /// Its change of the CRD, unless that is plainly harmless. Finding out parses both CRDs, so it is done once.
    pub fn risky_change(&self) -> Option<&Arc<Change>> {
        let change = || Change::new(&self.webhook, self.live.as_ref()?, self.upgraded.as_ref()?);
        self.risky_change.get_or_init(|| change().filter(|it| !it.is_harmless()).map(Arc::new)).as_ref()
    }

    /// Why this release must not answer calls, with what to do. With `has_rollout`, other pods answer beside it for a
    /// while before the CRD changes; without, a version that it is about to remove does not count.
    pub fn unconvertible(&self, has_rollout: bool) -> Option<Unconvertible> {
        let live = self.live.as_ref()?;
        let is_leaving = |name: &str| {
            let is_used = definition::stored_versions(live).contains(&name)
                || (has_rollout && definition::served(live).contains(name));
            !is_used && self.upgraded.as_ref().is_some_and(|next| definition::version(next, name).is_none())
        };
        // A CRD that someone else installs follows the webhook.
        let is_ahead = definition::revision(&self.webhook.crd().manifest) > definition::revision(live);
        let will_follow = self.upgraded.is_some() || (is_ahead && self.ownership != Ownership::All);
        self.unknown_versions(is_leaving).or_else(|| self.mismatch().filter(|_| !will_follow))
    }

    /// Why a release with no conversions must not answer, if the live CRD calls it to convert between versions that differ.
    /// Copying would prune fields, and hide what is saved.
    pub fn lacks_conversions(&self, ours: &Endpoint) -> Option<Unconvertible> {
        let live = self.live.as_ref().filter(|_| !self.webhook.converts())?;
        live.pointer(CONVERSION_CONFIG).filter(|config| ours.is_target_of(config))?;
        let (served, stored) = (definition::served(live), definition::stored_versions(live));
        let is_used = |name: &str| {
            self.webhook.crd().version(name).is_some() && (served.contains(name) || stored.contains(&name))
        };
        let used = || definition::versions(live).filter(|version| is_used(text(&version["name"])));
        let (field, lacking) = used().find_map(|other| {
            used().find_map(|version| difference::lost_field_of(version, other)).zip(other["name"].as_str())
        })?;
        Some(Unconvertible {
            reason: format!("this release has no conversions, and the live CRD's {lacking} has no place for {field}"),
            advice: "keep the conversions, even with no rules, until a release has made the live versions equal".into(),
        })
    }

    /// Whether it can answer for the live CRD for good, as it must while its change is held back.
    pub fn can_serve_live_crd(&self) -> bool {
        self.unknown_versions(|_| false).is_none() && self.mismatch().is_none()
    }

    fn unknown_versions(&self, is_leaving: impl Fn(&str) -> bool) -> Option<Unconvertible> {
        let live = self.live.as_ref()?;
        let (known, unknown): (Vec<_>, Vec<_>) =
            definition::names(live).into_iter().partition(|name| self.webhook.crd().version(name).is_some());
        let unknown = Vec::from_iter(unknown.into_iter().filter(|name| !is_leaving(name))).join(", ");
        let is_converted = self.webhook.converts() || live.pointer(CONVERSION_CONFIG).is_some();
        ((is_converted || known.is_empty()) && !unknown.is_empty()).then(|| Unconvertible {
            reason: format!("the live CRD has {unknown}, which this release cannot convert"),
            advice: "roll forward to a release that has it; if it is meant to go, first run `migrate --retire` for it"
                .into(),
        })
    }

    /// Why the mappings cannot run on the live schemas, if a field has been renamed or retyped since they were written.
    /// Its value would be saved, but a version would no longer show it. A field that one side merely lacks is no fault.
    fn mismatch(&self) -> Option<Unconvertible> {
        let live = self.live.as_ref().filter(|_| self.webhook.converts())?;
        let problem = definition::versions(&self.webhook.crd().manifest).find_map(|own| {
            let name = own["name"].as_str().filter(|name| !self.has_retired(name))?;
            let live = definition::version(live, name)?;
            // A type that has only been widened still takes what the mappings give it.
            if let Some(field) = difference::retyped_field_of(own, live) {
                return Some(format!("{field} of {name} has another type there"));
            }
            let instead = difference::lost_field_of(live, own)?;
            let is_mapped = |field: &String| Converter::of(&self.webhook).may_rewrite(name, &field.as_str().into());
            let missing = difference::lost_fields_of(own, live).into_iter().find(is_mapped)?;
            Some(format!("its {name} has no {missing}, which they map, and has {instead}, which they do not know"))
        })?;
        let revision = definition::revision(live);
        Some(Unconvertible {
            reason: format!("this release's rules cannot run on the live CRD: {problem}"),
            advice: format!(
                "roll forward, or raise the annotation {REVISION} above {revision} to have the CRD changed"
            ),
        })
    }

    /// Whether no object will be read or stored in this version again.
    pub fn has_retired(&self, version: &str) -> bool {
        let Some(live) = &self.live else { return false };
        let is_absent = |crd: &Value| definition::version(crd, version).is_none();
        (is_absent(live) && self.upgraded.as_ref().is_none_or(is_absent))
            || (definition::retired(live).contains(version) && !definition::served(live).contains(version))
    }

    /// How the live CRD is converted, if it needs us and does not call us.
    pub fn other_conversion(&self, ours: &Endpoint) -> Option<OtherConversion> {
        let live =
            self.live.as_ref().filter(|live| self.webhook.converts() && definition::versions(live).count() > 1)?;
        if let Some(config) = live.pointer(CONVERSION_CONFIG) {
            return (!ours.is_target_of(config)).then(|| OtherConversion::OtherWebhook(endpoint::destination(config)));
        }
        let hidden = definition::served(live).into_iter().filter_map(|name| {
            let shown = definition::version(live, &name)?;
            let mut stored = definition::stored_versions(live).into_iter();
            let field =
                stored.find_map(|stored| difference::lost_field_of(definition::version(live, stored)?, shown))?;
            Some((name, field))
        });
        Some(OtherConversion::StrategyNone { hidden: hidden.collect() })
    }

    /// Whether the API server should send each object as the client wrote it, since converting it may lose or fail.
    pub fn distrusts_conversion(&self, ours: &Endpoint) -> bool {
        let now = Utc::now().timestamp();
        self.other_conversion(ours).is_some()
            || self.live.as_ref().is_some_and(|live| traffic::has_oversized(live, now))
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
