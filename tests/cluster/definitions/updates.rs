//! The rules for updating a CRD.

use crdhook_schema::definition::Assessor;
use serde_json::json;

use super::{crd_with, refusal, release};
use crate::support::{ControlPlane, eventually};

#[tokio::test]
async fn updates_get_the_api_servers_verdict() {
    let (plane, crd) = (ControlPlane::shared(), crd_with("updates.example.com", json!({"type": "object"})));
    let (kubernetes, mut assessor) = (release(plane).await, Assessor::default());
    plane.install_crd(&crd).await;
    let version = |name: &str, storage: bool| {
        let mut version = crd["spec"]["versions"][0].clone();
        (version["name"], version["storage"]) = (name.into(), storage.into());
        version
    };
    let config = json!({"url": "https://127.0.0.1", "caBundle": "Cg=="});
    let mut refused = 0;
    for patch in [
        json!({"scope": "Cluster"}),
        json!({"names": {"kind": "Other"}}),
        json!({"names": {"shortNames": ["other"]}}),
        json!({"versions": [version("v2", true)]}),
        json!({"versions": [version("v1", false), version("v2", true)]}),
        json!({"preserveUnknownFields": true}),
        json!({"conversion": {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}}}),
    ] {
        let (theirs, ours) = eventually("the CRD to settle", async || {
            let old = plane.crds().get("things.updates.example.com").await.unwrap();
            let mut new = old.clone();
            json_patch::merge(&mut new["spec"], &patch);
            let theirs = plane.crds().dry_run().replace(&new).await.err();
            let is_stale = theirs.as_ref().is_some_and(|reply| reply.code == 409);
            (!is_stale).then(|| (theirs, refusal(&mut assessor, &new, Some(&old), kubernetes))).ok_or("it has changed")
        })
        .await;
        assert_eq!(theirs.is_some(), ours.is_some(), "{patch}: {theirs:?}, {ours:?}");
        refused += usize::from(theirs.is_some());
    }
    assert!((4..=5).contains(&refused));
}
