//! The old release, and its objects, from a cluster.

use crdhook_model::diff::Release;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, ObjectMeta};
use serde_json::Value;

use super::side::without_rules;
use crate::Crd;
use crate::cli::Failure;
use crate::cli::live::{cannot_read, list};

/// The installed CRDs that have the names of the new ones.
pub(super) async fn releases(client: Client, new: &[Release]) -> Result<Vec<Release>, Failure> {
    let mut releases = Vec::new();
    for release in new {
        if let Some(crd) = installed(&client, &release.crd().name).await? {
            releases.push(without_rules(crd).map_err(Failure::faults)?);
        }
    }
    Ok(releases)
}

/// Every object of the old CRDs, in each of their versions that the cluster serves.
pub(super) async fn objects(client: Client, old: &[Release]) -> Result<Vec<Value>, Failure> {
    let mut objects = Vec::new();
    for old in old.iter().map(Release::crd) {
        let Some(crd) = installed(&client, &old.name).await? else {
            eprintln!("warning: {} is not installed, so it has no stored objects", old.name);
            continue;
        };
        for version in crd.versions.iter().filter(|version| version.served && old.version(&version.name).is_some()) {
            let listed = list(&client, &crd, &version.name, drop_fields).await;
            objects.extend(listed.map_err(|error| cannot_read(&format!("{} in {}", crd.name, version.name), &error))?);
        }
    }
    Ok(objects)
}

/// As raw JSON: k8s-openapi's type would turn whole bounds into floats, which then differ from the file's.
async fn installed(client: &Client, name: &str) -> Result<Option<Crd>, Failure> {
    let api = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()));
    let manifest = api.get_opt(name).await.map_err(|error| cannot_read(name, &error))?;
    manifest.map(Crd::new).transpose().map_err(Failure::faults)
}

/// Only the version that each manager uses matters, and its fields are most of an object's size.
fn drop_fields(metadata: &mut ObjectMeta) {
    metadata.managed_fields.iter_mut().flatten().for_each(|manager| manager.fields_v1 = None);
}
