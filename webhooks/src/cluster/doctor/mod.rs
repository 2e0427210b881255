//! Examines a live installation, changing nothing, and says what to do about each fault.

mod requests;
mod routes;

use serde::Serialize;

use super::{Api, ClusterError, definition};
use crate::{Crd, Webhook};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Ok,
    Warning,
    Fault,
}

#[derive(Debug, Serialize)]
pub(crate) struct Finding {
    pub crd: String,
    pub check: &'static str,
    pub verdict: Verdict,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

/// Examines one CRD, making its dry runs in `namespace`. Fails only if the CRD itself cannot be read.
pub(crate) async fn examine(api: &Api, webhook: &Webhook, namespace: &str) -> Result<Vec<Finding>, ClusterError> {
    let name = &webhook.crd().name;
    let mut findings = Findings { crd: name.clone(), all: Vec::new() };
    let Some(live) = definition::installed(api, name).await? else {
        let advice =
            "install the chart or run `serve --url`; if someone else installs the CRD, apply what `crd` prints";
        findings.fault("crd", "is not installed", advice);
        return Ok(findings.all);
    };
    check_definition(&live, webhook.crd(), &mut findings);
    check_stored_versions(&live, &mut findings);
    routes::check(api, &live, webhook, &mut findings).await;
    for version in live.versions.iter().filter(|version| version.served) {
        requests::check(api, &live, version, namespace, &mut findings).await;
    }
    Ok(findings.all)
}

fn check_definition(live: &Crd, ours: &Crd, findings: &mut Findings) {
    let retired = definition::retired(&live.manifest);
    let is_missing = |name: &&str| live.version(name).is_none() && !retired.contains(*name);
    let missing = Vec::from_iter(ours.versions.iter().map(|version| &*version.name).filter(is_missing));
    let (live_revision, our_revision) = (definition::revision(&live.manifest), definition::revision(&ours.manifest));
    let revisions = format!("has schema revision {live_revision}, and this program has {our_revision}");
    let upgrade =
        "upgrade whatever installs the CRD; the webhook does so once all its new pods are ready, or logs why not";
    if !definition::is_established(&live.manifest) {
        findings.fault("crd", "is not established", format!("read its conditions: kubectl describe crd {}", live.name));
    } else if live_revision > our_revision {
        findings.warn(
            "crd",
            revisions,
            "use the newer release; after a rollback the CRD stays ahead, to keep new fields",
        );
    } else if missing.contains(&&*ours.storage_version().name) {
        findings.fault("crd", format!("lacks {}", missing.join(", ")), upgrade);
    } else if live_revision < our_revision {
        findings.fault("crd", revisions, upgrade);
    } else if !missing.is_empty() {
        findings.warn("crd", format!("lacks {}", missing.join(", ")), format!("unless you retired it, {upgrade}"));
    } else {
        let served =
            Vec::from_iter(live.versions.iter().filter(|version| version.served).map(|version| &*version.name));
        findings.ok("crd", format!("is established and serves {}", served.join(", ")));
    }
}

fn check_stored_versions(live: &Crd, findings: &mut Findings) {
    const CHECK: &str = "stored versions";
    let stored = definition::stored_versions(&live.manifest);
    if let Some(name) = definition::retired(&live.manifest).iter().find(|name| live.version(name).is_some()) {
        findings.warn(CHECK, format!("{name} is only half retired"), format!("run `migrate --retire {name}` again"));
    } else if stored.len() > 1 {
        let message = format!("objects may be stored in any of {}", stored.join(", "));
        findings.warn(CHECK, message, "run `migrate` before uninstalling the webhook or removing a version");
    } else {
        findings.ok(CHECK, format!("every object is stored in {}", live.storage_version().name));
    }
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
