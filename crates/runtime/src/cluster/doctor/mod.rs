//! Examines a live installation, changing nothing, and says what to do about each fault.

mod any;
mod definition;
mod requests;
mod routes;
mod selectors;

use crdhook_core::Webhook;
pub use crdhook_core::finding::{Finding, Verdict};
use kube::Client;

pub use self::any::{examine_installed, examine_mentions};
use super::definition::{installed, is_managed};
use super::release::Release;
use super::{Api, ClusterError, Ownership};

/// Examines one CRD, making its dry runs in `namespace`. Fails only if the CRD itself cannot be read.
pub async fn examine(client: &Client, webhook: &Webhook, namespace: &str) -> Result<Vec<Finding>, ClusterError> {
    let api = &Api::new(client.clone());
    let name = &webhook.crd().name;
    let mut findings = Findings { crd: name.clone(), all: Vec::new(), unchecked_is: Verdict::Fault };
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
    /// With its rules, doctor vouches for an installation, and a check that could not be made must fail it.
    unchecked_is: Verdict,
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

    fn not_established(&mut self) {
        self.fault("crd", "is not established", format!("read its conditions: kubectl describe crd {}", self.crd));
    }

    fn unchecked(&mut self, check: &'static str, error: &ClusterError) {
        let advice = "run doctor again, as a user who has that right";
        self.add(check, self.unchecked_is, format!("not checked: {error}"), Some(advice.into()));
    }

    fn add(&mut self, check: &'static str, verdict: Verdict, message: String, advice: Option<String>) {
        let mut finding = Finding::about(&self.crd, check, verdict, message).with_advice(advice);
        finding.check = check;
        self.all.push(finding);
    }
}
