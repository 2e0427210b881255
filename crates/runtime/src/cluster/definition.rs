//! The CRD as it is installed, and the rules by which it only ever moves forward.

use std::collections::BTreeSet;

use crdhook_core::Webhook;
use crdhook_core::conversion::Converter;
pub(super) use crdhook_schema::REVISION;
use crdhook_schema::write::metadata::LAST_APPLIED;
use crdhook_schema::{Crd, revision_of};
use serde_json::{Value, json};

use super::api::{items, text};
use super::difference::{first_loss, first_withdrawal};
pub(super) use super::versions::{version, versions};
use super::{Api, ClusterError, Endpoint};
use crate::server::tls::Bundle;

/// The paths of the fields whose values the CRD's author means to lose, separated by commas.
pub(super) const DROPPED: &str = "crdhook.dev/dropped-fields";
/// The versions that `migrate --retire` has taken away, separated by commas.
pub(super) const RETIRED: &str = "crdhook.dev/retired-versions";
/// The same for a CRD that someone else installs, which may have the other annotation in its own files.
pub(super) const CLEARED: &str = "crdhook.dev/cleared-versions";
/// The retired versions that stood between two others, and that the webhook no longer converts through.
pub(super) const BYPASSED: &str = "crdhook.dev/bypassed-versions";
/// `true` on a CRD whose versions the webhook writes.
pub(super) const MANAGED: &str = "crdhook.dev/managed";

/// The annotations that have cert-manager overwrite an object's caBundles. Kubebuilder's CRDs come with the first.
pub(super) const INJECTORS: [&str; 3] =
    ["cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret", "cert-manager.io/inject-apiserver-ca"];

pub(super) const CONVERSION_CONFIG: &str = "/spec/conversion/webhook/clientConfig";

pub(super) fn path(name: &str) -> String {
    format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
}

/// The CRD that the cluster holds.
pub(super) async fn installed(api: &Api, name: &str) -> Result<Option<Crd>, ClusterError> {
    let parse = |live| Crd::new(live).map_err(|error| ClusterError::State(format!("{name} is {error}")));
    api.get_opt(&path(name)).await?.map(parse).transpose()
}

/// As [`installed`], for work that cannot go on without it.
pub(super) async fn required(api: &Api, name: &str) -> Result<Crd, ClusterError> {
    installed(api, name).await?.ok_or_else(|| ClusterError::State(format!("{name} is not installed in this cluster")))
}

/// Each field for which the API server would refuse this update, with its words. `storedVersions` is left out: that
/// objection goes once the objects are migrated.
pub(super) async fn objections(api: &Api, name: &str, next: &Value) -> Result<Vec<String>, ClusterError> {
    match api.replace_dry_run(&path(name), next).await {
        Err(ClusterError::Refused { code: 422, status, .. }) if status["details"]["causes"].is_array() => {
            let causes = items(&status["details"]["causes"]);
            let causes = causes.map(|cause| format!("{} {}", text(&cause["field"]), text(&cause["message"])));
            Ok(causes.filter(|cause| !cause.starts_with("status.storedVersions")).collect())
        }
        outcome => outcome.map(|_| Vec::new()),
    }
}

/// The webhook's CRD without a cluster's bookkeeping or the retired versions, converting at `endpoint` if given.
pub fn manifest(webhook: &Webhook, endpoint: Option<&Endpoint>, retired: &BTreeSet<String>) -> Value {
    let given = &webhook.crd().manifest;
    let mut crd = json!({
        "apiVersion": given["apiVersion"],
        "kind": given["kind"],
        "metadata": {"name": webhook.crd().name},
        "spec": given["spec"],
    });
    merge_metadata(&mut crd, given);
    set_listed(&mut crd, RETIRED, retired);
    retain_versions(&mut crd, |name| !retired.contains(name));
    if let Some(endpoint) = endpoint {
        set_conversion(&mut crd, webhook, endpoint, &Bundle::default());
        remove_injectors(&mut crd);
    }
    crd
}

/// Why a release's schemas must not replace those of the live CRD.
#[derive(Debug, thiserror::Error)]
pub(super) enum Declined {
    #[error(
        "it has `spec.preserveUnknownFields: true`, so its objects may hold fields that no schema names, and these \
         would be pruned; once the schemas have all that is needed, set that to false in the cluster"
    )]
    NeverPruned,
    #[error("it has retired {0}, which this program stores")]
    StorageRetired(String),
    #[error("its schema revision is {live}, and this program's is {ours}")]
    OlderRevision { live: u64, ours: u64 },
    #[error("{0} would be lost; if that is meant, raise the annotation {REVISION}")]
    Loss(String),
}

/// The live CRD with our schemas.
pub(super) fn upgraded(live: &Value, webhook: &Webhook) -> Result<Value, Declined> {
    if live["spec"]["preserveUnknownFields"] == true {
        return Err(Declined::NeverPruned);
    }
    let retired = &retired(live) | &retired(&webhook.crd().manifest);
    let mut ours = manifest(webhook, None, &BTreeSet::new());
    let storage = &webhook.crd().storage_version().name;
    if retired.contains(storage) {
        return Err(Declined::StorageRetired(storage.clone()));
    }
    // A retired version stays, unserved, until the migration has done with it.
    retain_versions(&mut ours, |name| !retired.contains(name) || version(live, name).is_some());
    stop_serving(&mut ours, &retired);

    let (live_revision, our_revision) = (revision(live), revision(&ours));
    if live_revision > our_revision {
        return Err(Declined::OlderRevision { live: live_revision, ours: our_revision });
    }
    let mut in_use = live.clone();
    stop_serving(&mut in_use, &retired);
    if live_revision == our_revision
        && let Some(lost) = first_loss(live, &ours).or_else(|| first_withdrawal(&in_use, &ours))
    {
        return Err(Declined::Loss(lost));
    }
    let mut crd = live.clone();
    merge_metadata(&mut crd, &ours);
    set_listed(&mut crd, RETIRED, &retired);
    let is_bypassed =
        |name: &&String| webhook.crd().version(name).is_none() && Converter::of(webhook).stood_between(name);
    let bypassed = &listed(live, BYPASSED) | &retired.iter().filter(is_bypassed).cloned().collect();
    set_listed(&mut crd, BYPASSED, &bypassed);
    crd["spec"] = ours["spec"].take();
    Ok(crd)
}

/// Points conversion at the endpoint. A CRD that is down to one version is freed of the webhook.
pub(super) fn set_conversion(crd: &mut Value, webhook: &Webhook, endpoint: &Endpoint, bundle: &Bundle) {
    if !webhook.converts() {
        return;
    }
    crd["spec"]["conversion"] = if versions(crd).count() < 2 {
        json!({"strategy": "None"})
    } else {
        let config = endpoint.client_config("/convert", bundle);
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}})
    };
}

/// A caBundle can have one writer only.
pub(super) fn remove_injectors(object: &mut Value) {
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !INJECTORS.contains(&key.as_str()));
    }
}

pub(super) fn is_managed(crd: &Value) -> bool {
    annotation(crd, MANAGED) == "true"
}

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    text(&object["metadata"]["annotations"][key])
}

/// No webhook is built with a revision that is no whole number. In a live CRD it counts as 0, so that a release can mend it.
pub(super) fn revision(crd: &Value) -> u64 {
    revision_of(crd).unwrap_or(0)
}

pub(super) fn retired(crd: &Value) -> BTreeSet<String> {
    listed(crd, RETIRED)
}

/// Whether `migrate --retire` has been at this version, whoever installs the CRD.
pub(super) fn was_retired(crd: &Value, version: &str) -> bool {
    [RETIRED, CLEARED].iter().any(|key| listed(crd, key).contains(version))
}

/// The names in an annotation, separated by commas.
pub(super) fn listed(crd: &Value, key: &str) -> BTreeSet<String> {
    annotation(crd, key).split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
}

/// No names leave the annotation as it is.
fn set_listed(crd: &mut Value, key: &str, names: &BTreeSet<String>) {
    if !names.is_empty() {
        crd["metadata"]["annotations"][key] = Vec::from_iter(names.iter().cloned()).join(",").into();
    }
}

pub(super) fn add_listed(crd: &mut Value, key: &str, names: &BTreeSet<String>) {
    if !names.is_empty() {
        let all = &listed(crd, key) | names;
        set_listed(crd, key, &all);
    }
}

pub(super) fn names(crd: &Value) -> BTreeSet<String> {
    versions(crd).map(|version| text(&version["name"]).to_owned()).collect()
}

pub(super) fn served(crd: &Value) -> BTreeSet<String> {
    versions(crd).filter(|version| version["served"] == true).map(|version| text(&version["name"]).into()).collect()
}

pub(super) fn storage(crd: &Value) -> &str {
    versions(crd).find(|version| version["storage"] == true).map_or("", |version| text(&version["name"]))
}

pub(super) fn retain_versions(crd: &mut Value, keep: impl Fn(&str) -> bool) {
    if let Some(versions) = crd["spec"]["versions"].as_array_mut() {
        versions.retain(|version| keep(text(&version["name"])));
    }
}

pub(super) fn stop_serving(crd: &mut Value, names: &BTreeSet<String>) {
    for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
        if names.contains(text(&version["name"])) {
            version["served"] = false.into();
        }
    }
}

pub(super) fn stored_versions(crd: &Value) -> Vec<&str> {
    items(&crd["status"]["storedVersions"]).map(text).collect()
}

pub(super) fn is_established(crd: &Value) -> bool {
    let mut conditions = items(&crd["status"]["conditions"]);
    conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}

fn merge_metadata(crd: &mut Value, from: &Value) {
    for map in ["labels", "annotations"] {
        for (key, value) in from["metadata"][map].as_object().into_iter().flatten() {
            if key != LAST_APPLIED {
                crd["metadata"][map][key] = value.clone();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last version is stored, and each has the given fields in its spec.
    fn crd(revision: u64, versions: &[&str], fields: &[&str]) -> Value {
        let fields: Value = fields.iter().map(|&name| (name, json!({"type": "string"}))).collect();
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        let describe = |name: &&str| {
            let storage = Some(name) == versions.last();
            json!({"name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": schema}})
        };
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "things.test.dev", "annotations": {REVISION: revision.to_string()}},
            "spec": {
                "group": "test.dev",
                "scope": "Namespaced",
                "names": {"kind": "Thing", "plural": "things"},
                "versions": Vec::from_iter(versions.iter().map(describe)),
            },
        })
    }

    fn upgrade(live: &Value, ours: Value) -> Result<Value, String> {
        upgraded(live, &Webhook::builder(Crd::new(ours).unwrap()).build().unwrap()).map_err(|it| it.to_string())
    }

    #[test]
    fn additions_need_no_new_revision() {
        let ours = crd(1, &["v1", "v2"], &["a", "b"]);
        assert_eq!(upgrade(&crd(1, &["v1"], &["a"]), ours.clone()), Ok(ours));
    }

    #[test]
    fn removals_need_a_new_revision() {
        let live = crd(1, &["v1", "v2"], &["a", "b"]);
        let refusal = |ours| upgrade(&live, ours).unwrap_err();
        assert!(refusal(crd(1, &["v1", "v2"], &["a"])).starts_with("the field .spec.b of v1 would be lost"));
        assert!(refusal(crd(1, &["v2"], &["a", "b"])).starts_with("the version v1 would be lost"));
        assert_eq!(upgrade(&live, crd(2, &["v2"], &["a"])), Ok(crd(2, &["v2"], &["a"])));
    }

    #[test]
    fn nothing_that_clients_use_is_taken_away_without_a_new_revision() {
        const FIELD: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/a";
        let with = |revision, place: &str, key: &str, value: &Value| {
            let mut crd = crd(revision, &["v1", "v2"], &["a"]);
            crd.pointer_mut(place).unwrap()[key] = value.clone();
            crd
        };
        for (place, key, wide, narrow, words) in [
            ("/spec/versions/0", "served", json!(true), json!(false), "the served version v1"),
            ("/spec/versions/0", "subresources", json!({"status": {}}), json!({}), "the subresource status of v1"),
            ("/spec/names", "shortNames", json!(["th"]), json!([]), "the name \"th\""),
            (FIELD, "enum", json!(["x", "y"]), json!(["x"]), "the value \"y\" of .spec.a in v1"),
            (FIELD, "maxLength", json!(9), json!(8), "values that `maxLength` forbids of .spec.a in v1"),
            (FIELD, "minLength", json!(null), json!(1), "values that `minLength` forbids of .spec.a in v1"),
            (FIELD, "pattern", json!(null), json!("^x"), "values that `pattern` forbids of .spec.a in v1"),
            (FIELD, "nullable", json!(true), json!(false), "the value null of .spec.a in v1"),
        ] {
            let (live, next) = (with(1, place, key, &wide), with(1, place, key, &narrow));
            let refusal = upgrade(&live, next.clone()).unwrap_err();
            assert!(refusal.starts_with(&format!("{words} would be lost")), "{refusal}");
            assert!(upgrade(&next, live.clone()).is_ok() && upgrade(&live, with(2, place, key, &narrow)).is_ok());
        }
    }

    #[test]
    fn a_revision_is_a_whole_number() {
        for given in [json!("1.1"), json!("v2"), json!("-1"), json!(""), json!(2), json!("1".repeat(19))] {
            let mut crd = crd(1, &["v1"], &["a"]);
            crd["metadata"]["annotations"][REVISION] = given.clone();
            let error = Webhook::builder(Crd::new(crd).unwrap()).build().unwrap_err().to_string();
            assert!(error.contains(&format!("is {given}; it must be a whole number")), "{error}");
        }
    }

    #[test]
    fn a_crd_that_never_pruned_is_left_as_it_is() {
        let mut live = crd(1, &["v1"], &["a"]);
        live["spec"]["preserveUnknownFields"] = true.into();
        assert!(upgrade(&live, crd(2, &["v1", "v2"], &["a"])).unwrap_err().contains("would be pruned"));
    }

    #[test]
    fn an_older_revision_never_replaces_a_newer() {
        let refusal = upgrade(&crd(10, &["v1"], &["a"]), crd(9, &["v1"], &["a", "b"])).unwrap_err();
        assert_eq!(refusal, "its schema revision is 10, and this program's is 9");
    }

    #[test]
    fn a_retired_version_is_neither_served_again_nor_put_back() {
        let ours = crd(1, &["v1", "v2"], &["a"]);
        let mut live = ours.clone();
        set_listed(&mut live, RETIRED, &["v1".to_owned()].into());
        assert_eq!(version(&upgrade(&live, ours.clone()).unwrap(), "v1").unwrap()["served"], false);

        retain_versions(&mut live, |name| name != "v1");
        assert_eq!(upgrade(&live, ours), Ok(live.clone()));
        assert!(upgrade(&live, crd(2, &["v1"], &["a"])).unwrap_err().starts_with("it has retired v1"));
    }
}
