//! Which hooks answer an admission call, given how the CRD stands in the cluster.

use crdhook_core::review::admission::{self, ObjectReader, Verdict};
use crdhook_core::{Hook, NotAReview, Role, Webhook};
use crdhook_schema::FaultKind;

use super::live::{Installation, Live};
use super::relay::{Answer, Review};
use super::retired;
use super::selection::{self, Selected};

/// An admission route: a role in one version.
pub(super) struct Target {
    pub webhook: Webhook,
    pub hook: Hook,
    /// Whether this release's files register nothing here. The live CRD or an earlier release may.
    pub is_spare: bool,
}

impl Target {
    /// A route for each role in each version of the CRD.
    pub fn all(webhook: &Webhook) -> impl Iterator<Item = Self> {
        let versions = webhook.crd().versions.iter();
        let spare =
            versions.flat_map(|version| [Role::Mutate, Role::Validate].map(|role| webhook.hook_in(role, version)));
        let hooks = webhook.hooks().iter().map(|hook| (hook.clone(), false)).chain(spare.map(|hook| (hook, true)));
        hooks.map(|(hook, is_spare)| Self { webhook: webhook.clone(), hook, is_spare })
    }

    pub async fn answer(
        &self,
        body: &[u8],
        live: &Live,
        reader: Option<&dyn ObjectReader>,
    ) -> Result<Answer, NotAReview> {
        let Some(selection) = live.selection() else { return self.answer_for_all(body, live, reader).await };
        if selection::is_for_the_guard_only(body) {
            let guard =
                Self { webhook: self.webhook.clone(), hook: self.hook.guarding_only(), is_spare: self.is_spare };
            return guard.answer_for_all(body, live, reader).await;
        }
        let selected = reader.filter(|_| self.hook.role == Role::Validate).map(|reader| Selected(reader, selection));
        self.answer_for_all(body, live, selected.as_ref().map(|reader| reader as _).or(reader)).await
    }

    async fn answer_for_all(
        &self,
        body: &[u8],
        live: &Live,
        reader: Option<&dyn ObjectReader>,
    ) -> Result<Answer, NotAReview> {
        let installation = live.installation(&self.webhook.crd().name);
        let guarded = installation.as_deref().filter(|_| self.hook.role == Role::Mutate);
        if let Some(refusal) = guarded.and_then(|installation| self.refuse_loss(body, installation)) {
            // Its client still uses this version, and will try again.
            let reviewed = admission::review(&self.webhook, &self.hook.guarding_only(), body).await?;
            live.saw_writer(&self.webhook.crd().name, &self.hook, &reviewed);
            return Ok(refusal);
        }
        let amended = guarded.and_then(|installation| self.release_retired(body, installation));
        let stands_in_for = |other: &&Hook| {
            let is_uncalled = installation.as_ref().is_some_and(|known| known.unregistered.contains(&other.name));
            (self.is_spare || is_uncalled)
                && !self.hook.guards_only()
                && other.role == self.hook.role
                && !other.exact
                && other.path != self.hook.path
        };
        let others = Vec::from_iter(self.webhook.hooks().iter().filter(stands_in_for));
        let own = async || {
            let reviewed = admission::review_with(&self.webhook, &self.hook, body, reader).await?;
            live.saw_review(&self.webhook.crd().name, &self.hook, &reviewed);
            Ok((reviewed.body, reviewed.verdict))
        };
        if others.is_empty() && !self.is_spare && amended.is_none() {
            let answer = own().await?;
            // Registration may have asked for objects in other versions, which the hook alone takes for malformed.
            if answer.1 != Verdict::Malformed || installation.is_none() {
                return Ok(answer);
            }
        }
        let Some(review) = amended.or_else(|| Review::parse(body)) else { return own().await };
        let has_work = !self.is_spare || self.hook.role == Role::Mutate;
        let hooks = Vec::from_iter(has_work.then_some(&self.hook).into_iter().chain(others));
        review.relay(&self.webhook, &hooks, live, reader).await
    }

    /// The review as the guard should see it, if the update removes annotations that no version needs any more.
    fn release_retired(&self, body: &[u8], installation: &Installation) -> Option<Review> {
        let mut review = retired::may_be_in(body, &installation.retired).then(|| Review::parse(body))??;
        let (object, old) = (&review.request()["object"], &review.request()["oldObject"]);
        let old = retired::released(&self.webhook, &installation.retired, object, old)?;
        review.set_old_object(old);
        Some(review)
    }

    fn refuse_loss(&self, body: &[u8], installation: &Installation) -> Option<Answer> {
        let Installation { other_conversion, objection, storage, .. } = installation;
        let review = (other_conversion.is_some() || objection.is_some()).then(|| Review::parse(body))??;
        let (object, old) = (&review.request()["object"], &review.request()["oldObject"]);
        let other_conversion =
            other_conversion.as_ref().and_then(|it| it.objection(&self.webhook, storage, object, old.is_object()));
        let objection = other_conversion.or_else(|| objection.as_ref()?(object, old))?;
        Some(review.deny(Verdict::Denied(FaultKind::Forbidden), 403, "Forbidden", &objection))
    }
}
