//! Examines a live installation, changing nothing, and says what to do about each fault.

mod definition;
mod requests;
mod routes;
mod selectors;

use crdhook_core::Webhook;
use kube::Client;
use serde::Serialize;

use super::definition::{installed, is_managed};
use super::release::Release;
use super::{Api, ClusterError, Ownership};

/// How bad a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The check passed.
    Ok,
    /// It works, and needs attention.
    Warning,
    /// Something does not work, or could not be checked.
    Fault,
}

/// The result of one check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The CRD's name.
    pub crd: String,
    /// What was checked, such as `caBundle`.
    pub check: &'static str,
    /// Whether it passed.
    pub verdict: Verdict,
    /// What was seen.
    pub message: String,
    /// What to do about a warning or a fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

/// Examines one CRD, making its dry runs in `namespace`. Fails only if the CRD itself cannot be read.
pub async fn examine(client: &Client, webhook: &Webhook, namespace: &str) -> Result<Vec<Finding>, ClusterError> {
    let api = &Api::new(client.clone());
    let name = &webhook.crd().name;
    let mut findings = Findings { crd: name.clone(), all: Vec::new() };
    let Some(live) = installed(api, name).await? else {
        let advice =
            "install the chart or run `serve --url`; if someone else installs the CRD, apply what `crd` prints";
        findings.fault("crd", "is not installed", advice);
        return Ok(findings.all);
    };
    let ownership = if is_managed(&live.manifest) { Ownership::All } else { Ownership::Conversion };
    let release = Release::new(webhook.clone(), Some(live.manifest.clone()), ownership);
    definition::check(&live, &release, &mut findings);
    definition::check_stored_versions(&live, &mut findings);
    let hooks = routes::check(api, &live, &release, &mut findings).await;
    selectors::check(api, &hooks, live.namespaced.then_some(namespace), &mut findings).await;
    definition::check_objects(api, &live, &release, &mut findings).await;
    for version in live.versions.iter().filter(|version| version.served) {
        requests::check(api, &live, version, namespace, &mut findings).await;
    }
    Ok(findings.all)
}

struct Findings {
    crd: String,
    all: Vec<Finding>,
}

impl Findings {
    fn ok(&mut self, check: &'static str, message: impl Into<String>) {
        self.add(check, Verdict::Ok, message.into(), None);
    }

    fn warn(&mut self, check: &'static str, message: impl Into<String>, advice: impl Into<String>) {
        self.add(check, Verdict::Warning, message.into(), Some(advice.into()));
    }

    fn fault(&mut self, check: &'static str, message: impl Into<String>, advice: impl Into<String>) {
        self.add(check, Verdict::Fault, message.into(), Some(advice.into()));
    }

    /// A check that could not be made never passes.
    fn unchecked(&mut self, check: &'static str, error: &ClusterError) {
        self.fault(check, format!("not checked: {error}"), "run doctor again, as a user who has that right");
    }

    fn add(&mut self, check: &'static str, verdict: Verdict, message: String, advice: Option<String>) {
        self.all.push(Finding { crd: self.crd.clone(), check, verdict, message, advice });
    }
}
