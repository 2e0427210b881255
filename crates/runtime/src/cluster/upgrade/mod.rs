//! The places in a cluster where a CRD's version lives on, and what breaks in each once the version goes.
//!
//! One scan finds them. `doctor` reports it, [`try_release`] holds it against the next release, and a migration mends it.

pub(super) mod helm;
pub(super) mod mentions;
mod next;
pub(super) mod scan;
pub(super) mod standing;

use crdhook_core::Webhook;
use kube::Client;

pub use self::mentions::Mentions;
pub use self::next::try_release;
pub use self::scan::Progress;
use super::api::{Pages, text};
use super::{Api, ClusterError, definition};

/// The names of the cluster's CRDs: all, or those that `only` names by themselves or by their group. Also gives each
/// entry of `only` that names none.
pub async fn select(client: &Client, only: &[String]) -> Result<(Vec<String>, Vec<String>), ClusterError> {
    let (api, mut names, mut groups) = (Api::new(client.clone()), Vec::new(), Vec::new());
    // Asking by name needs no right to list.
    for wanted in only {
        let is_name = crdhook_schema::names::dns_subdomain(wanted).is_ok()
            && api.get_opt(&definition::path(wanted)).await?.is_some();
        if is_name { &mut names } else { &mut groups }.push(wanted.clone());
    }
    if only.is_empty() || !groups.is_empty() {
        let mut all = Pages::of_metadata(&api, definition::path("").trim_end_matches('/').into());
        while let Some(crd) = all.next().await? {
            let name = text(&crd["metadata"]["name"]);
            if only.is_empty() || groups.iter().any(|group| is_named_by(name, group)) {
                names.push(name.into());
            }
        }
    }
    groups.retain(|group| !names.iter().any(|name| is_named_by(name, group)));
    names.sort();
    names.dedup();
    Ok((names, groups))
}

/// Whether `wanted` is this CRD's name or its group.
pub fn is_named_by(crd: &str, wanted: &str) -> bool {
    crd == wanted || crd.split_once('.').is_some_and(|(_, group)| group == wanted)
}

/// An installed CRD as a webhook with no rules, for a [`Migration`](super::migration::Migration) of it.
pub async fn without_rules(client: &Client, name: &str) -> Result<Webhook, ClusterError> {
    let crd = definition::required(&Api::new(client.clone()), name).await?;
    crdhook_core::build_unassessed(Webhook::builder(crd)).map_err(|error| ClusterError::State(error.to_string()))
}
