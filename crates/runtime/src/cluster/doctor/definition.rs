//! The live CRD beside this program's.

use crdhook_schema::{Crd, revision_of};

use super::Findings;
use crate::cluster::release::{Release, Unconvertible};
use crate::cluster::trial::Change;
use crate::cluster::{Api, definition, difference, trial};

const CHECK: &str = "crd";
const UPGRADE: &str =
    "upgrade whatever installs the CRD; the webhook does so once all its new pods are ready, or logs why not";

pub(super) fn check(live: &Crd, release: &Release, findings: &mut Findings) {
    let crd = release.webhook.crd();
    let mut ours = crd.manifest.clone();
    let gone = &definition::retired(&live.manifest) | &definition::retired(&ours);
    definition::retain_versions(&mut ours, |name| !gone.contains(name));
    let missing = &definition::names(&ours) - &definition::names(&live.manifest);
    let lacks_version = format!("lacks {}", Vec::from_iter(missing.iter().cloned()).join(", "));
    let (live_revision, our_revision) = (definition::revision(&live.manifest), definition::revision(&ours));
    let revisions = format!("has schema revision {live_revision}, and this program has {our_revision}");
    let is_managed = definition::is_managed(&live.manifest);
    definition::retain_versions(&mut ours, |name| is_managed || !missing.contains(name));
    let lacks = difference::first_loss(&ours, &live.manifest);
    // Whoever else installs the CRD decides which versions it serves and stores.
    let role = difference::first_role_change(&live.manifest, &ours).filter(|_| is_managed);

    if !definition::is_established(&live.manifest) {
        findings.not_established();
    } else if let Some(Unconvertible { reason, advice }) = release.unconvertible(true) {
        findings.fault(CHECK, reason, advice);
    } else if let Err(given) = revision_of(&live.manifest) {
        let advice = "give the annotation a whole number in quotes, in the CRD's file";
        findings.fault(CHECK, format!("has {given} for its {}", definition::REVISION), advice);
    } else if let Some(reason) = &release.declined {
        let is_older = live_revision > our_revision;
        let change = role.or_else(|| difference::first_keyword_change(&live.manifest, &ours)).filter(|_| !is_older);
        let advice = format!("roll forward, or raise the annotation {} above {live_revision}", definition::REVISION);
        match lacks.or(change) {
            Some(change) => {
                findings.fault(CHECK, format!("lacks {change}, since the change was declined: {reason}"), advice)
            }
            None => findings.warn(
                CHECK,
                format!("is ahead of this program's: {reason}"),
                format!("after a rollback the CRD stays ahead, to keep new fields; otherwise {advice}"),
            ),
        }
    } else if live_revision > our_revision {
        findings.warn(
            CHECK,
            revisions,
            "use the newer release; after a rollback the CRD stays ahead, to keep new fields",
        );
    } else if missing.contains(&crd.storage_version().name) {
        findings.fault(CHECK, lacks_version, UPGRADE);
    } else if live_revision < our_revision {
        findings.fault(CHECK, revisions, UPGRADE);
    } else if let Some(change) = lacks.or(role) {
        findings.fault(CHECK, format!("lacks {change}"), UPGRADE);
    } else if !missing.is_empty() {
        findings.warn(CHECK, lacks_version, format!("unless you retired it, {UPGRADE}"));
    } else {
        let served = Vec::from_iter(definition::served(&live.manifest));
        findings.ok(CHECK, format!("is established and serves {}", served.join(", ")));
    }
}

pub(super) fn check_stored_versions(live: &Crd, findings: &mut Findings) {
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

/// Tries every object in the versions that are in use, and under the CRD that this program would install.
pub(super) async fn check_objects(api: &Api, live: &Crd, release: &Release, findings: &mut Findings) {
    const CHECK: &str = "objects";
    // Whoever installs the CRD, this is what the upgrade to the program's own would be.
    let mut next = definition::upgraded(&live.manifest, &release.webhook).unwrap_or_else(|_| live.manifest.clone());
    definition::retain_versions(&mut next, |name| {
        live.version(name).is_some() || !definition::was_retired(&live.manifest, name)
    });
    let Some(mut change) = Change::new(&release.webhook, &live.manifest, &next) else { return };
    let prefix = match (change.is_harmless(), release.upgraded.is_some()) {
        (true, _) => "",
        (false, true) => "the change is held back: ",
        (false, false) => "the change to this program's CRD would do harm: ",
    };
    change.at_risk.extend(definition::served(&next).into_iter().chain([definition::storage(&next).into()]));
    match trial::run(api, &change).await.map(|harmed| (harmed.describe(), harmed.advice())) {
        Ok((None, _)) => findings.ok(CHECK, "all fit every version"),
        Ok((Some(harmed), advice)) => findings.fault(CHECK, format!("{prefix}{harmed}"), advice),
        Err(error) => super::requests::report(CHECK, "not all were tried", &error, findings),
    }
}
