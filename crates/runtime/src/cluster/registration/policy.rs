//! The ValidatingAdmissionPolicy that refuses a harmful update of the CRD itself, even while no webhook runs.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::cluster::api::{MANAGER, text};
use crate::cluster::definition::{CLEARED, RETIRED, REVISION};
use crate::cluster::release::Release;
use crate::cluster::{Api, ClusterError};

/// Lifts the policy while it names the CRD's generation, and so for one change of its spec.
const LIFT: &str = "crdhook.dev/unguarded-generation";

/// The CRDs whose policy this process has seen to. One that is deleted stays so until the next start.
#[derive(Default)]
pub(super) struct Policies(HashSet<String>);

impl Policies {
    pub async fn apply(&mut self, api: &Api, releases: &[Arc<Release>]) -> Result<(), ClusterError> {
        for crd in releases.iter().map(|release| release.webhook.crd()).filter(|crd| !crd.is_foreign()) {
            if self.0.contains(&crd.name) {
                continue;
            }
            let collections = ["validatingadmissionpolicies", "validatingadmissionpolicybindings"];
            for (collection, object) in collections.into_iter().zip(crd_policy(&crd.name, &[&crd.name])) {
                let name = text(&object["metadata"]["name"]);
                let path = format!("/apis/admissionregistration.k8s.io/v1/{collection}/{name}");
                match api.create(&path, MANAGER, &object).await {
                    Err(error) if !error.is_passing() || error.code() == Some(409) => {
                        tracing::warn!(crd = crd.name, %error, "a harmful update of the CRD may not be refused");
                        break;
                    }
                    other => drop(other?),
                }
            }
            self.0.insert(crd.name.clone());
        }
        Ok(())
    }
}

/// A ValidatingAdmissionPolicy and its binding, both called `name`. They refuse an update of these CRDs that removes
/// the conversion webhook, lowers the revision, or brings back a retired version.
pub fn crd_policy(name: &str, crds: &[&str]) -> [Value; 2] {
    let object = |kind: &str, spec: Value| {
        let metadata = json!({"name": name, "labels": {"app.kubernetes.io/managed-by": MANAGER}});
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let rule = json!({
        "apiGroups": ["apiextensions.k8s.io"],
        "apiVersions": ["v1"],
        "resources": ["customresourcedefinitions"],
        "resourceNames": crds,
        "operations": ["UPDATE"],
        "scope": "*",
    });
    let policy = json!({
        "failurePolicy": "Fail",
        // Server-side apply takes this as one value, so without its defaults a second manager would conflict.
        "matchConstraints": {"resourceRules": [rule], "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}},
        "variables": variables().map(|(name, expression)| json!({"name": name, "expression": expression})),
        "validations": validations().map(|(harms, message)| json!({
            "expression": format!("variables.isLifted || !({harms})"),
            "messageExpression": format!("{message} + variables.howToLift"),
            "reason": "Forbidden",
        })),
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)]
}

fn variables() -> [(&'static str, String); 7] {
    let annotation = |object: &str, key: &str| format!("{object}.metadata.?annotations[?'{key}'].orValue('')");
    let revision = |object: &str| {
        format!("[{}.trim()].map(it, it.matches('^[0-9]{{1,18}}$') ? int(it) : 0)[0]", annotation(object, REVISION))
    };
    let [lifted, was_lifted] = ["object", "oldObject"].map(|object| annotation(object, LIFT));
    let [retired, cleared] = [RETIRED, CLEARED].map(|key| annotation("oldObject", key));
    [
        ("generation", "string(oldObject.metadata.generation)".into()),
        ("isLifted", format!("variables.generation in [{lifted}, {was_lifted}]")),
        (
            "howToLift",
            format!(
                "' To make this one change on purpose, first run: kubectl annotate --overwrite crd ' + \
                 object.metadata.name + ' {LIFT}=' + variables.generation"
            ),
        ),
        ("revision", revision("object")),
        ("oldRevision", revision("oldObject")),
        ("retired", format!("({retired} + ',' + {cleared}).split(',').map(name, name.trim())")),
        (
            "revived",
            "object.spec.versions.filter(new, new.name in variables.retired && \
             !oldObject.spec.versions.exists(old, old.name == new.name && (old.served || !new.served))).map(it, it.name)"
                .into(),
        ),
    ]
}

/// Each is the condition under which an update does harm, and the message for it.
fn validations() -> [(String, String); 3] {
    let converts = |object: &str| format!("{object}.spec.?conversion.?strategy.orValue('') == 'Webhook'");
    // Versions with one schema may differ in their values, which only the webhook's own release knows.
    let is_copied_on_purpose = format!(
        "request.options.?fieldManager.orValue('') == '{MANAGER}' && \
         object.spec.versions.all(it, it.schema == object.spec.versions[0].schema)"
    );
    [
        (
            format!(
                "{} && !({}) && size(object.spec.versions) > 1 && !({is_copied_on_purpose})",
                converts("oldObject"),
                converts("object")
            ),
            "'This update removes the conversion webhook, so objects would lose fields. Keep spec.conversion: apply the \
             file instead of replacing it, or use what `crd --service` prints.'"
                .into(),
        ),
        (
            "variables.revision < variables.oldRevision".into(),
            format!(
                "'This update lowers {REVISION} from ' + string(variables.oldRevision) + ' to ' + \
                 string(variables.revision) + ', and an older schema prunes newer fields. Use the CRD of the latest \
                 release; after a rollback the CRD stays ahead.'"
            ),
        ),
        (
            "size(variables.revived) > 0".into(),
            "'This update brings back the retired version ' + variables.revived[0] + '. Delete it from the file, or use \
             what `crd --retired` prints.'"
                .into(),
        ),
    ]
}
