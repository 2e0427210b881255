//! Asking a CRD's own conversion webhook, whoever wrote it, to convert an object.

use crdhook_schema::{Crd, Version};
use serde_json::{Value, json};

use super::api::{items, text};
use super::definition::CONVERSION_CONFIG;
use super::webhook_client::{self, Trust};
use super::{Api, ClusterError, ObjectName, endpoint};

pub(super) struct ConversionWebhook {
    api: Api,
    path: String,
    review_version: &'static str,
}

impl ConversionWebhook {
    /// A Service is reached through the API server's proxy. A URL is called from here, and must prove itself by the
    /// CRD's `caBundle`. Fails unless the webhook answers an empty review.
    pub async fn reach(cluster: &Api, crd: &Crd) -> Result<Self, ClusterError> {
        let config = crd.manifest.pointer(CONVERSION_CONFIG).unwrap_or_default();
        let (api, path) = match endpoint::service_of(config) {
            Some((ObjectName { namespace, name }, port)) => {
                let route = text(&config["service"]["path"]);
                let service = format!("/api/v1/namespaces/{namespace}/services/https:{name}:{port}");
                (cluster.clone(), format!("{service}/proxy{}", if route.is_empty() { "/" } else { route }))
            }
            None => direct(config).map_err(ClusterError::Config)?,
        };
        let takes_v1 =
            items(&crd.manifest["spec"]["conversion"]["webhook"]["conversionReviewVersions"]).any(|it| it == "v1");
        let webhook = Self { api, path, review_version: if takes_v1 { "v1" } else { "v1beta1" } };
        webhook.review(&[], crd.storage_version()).await.map(|_| webhook)
    }

    /// `None` if the webhook will not convert this object. Its reason is left out, since that may quote the object.
    pub async fn convert(&self, object: &Value, to: &Version) -> Result<Option<Value>, ClusterError> {
        let mut response = match self.review(&[object], to).await {
            // A webhook may fail outright on an object that lacks a required field.
            Err(error) if matches!(error.code(), Some(400 | 500)) => return Ok(None),
            outcome => outcome?,
        };
        let converted = response.pointer_mut("/convertedObjects/0").map(Value::take);
        Ok(converted.filter(|it| response["result"]["status"] == "Success" && it["apiVersion"] == *to.api_version))
    }

    async fn review(&self, objects: &[&Value], to: &Version) -> Result<Value, ClusterError> {
        let request = json!({"uid": "crdhook", "desiredAPIVersion": to.api_version, "objects": objects});
        let api_version = format!("apiextensions.k8s.io/{}", self.review_version);
        let review = json!({"apiVersion": api_version, "kind": "ConversionReview", "request": request});
        Ok(self.api.post(&self.path, &review, false).await?["response"].take())
    }
}

fn direct(config: &Value) -> Result<(Api, String), Box<dyn std::error::Error + Send + Sync>> {
    let url: http::Uri = text(&config["url"]).parse()?;
    let bundle = endpoint::bundle_of(config);
    let trust = if bundle.is_empty() { Trust::System } else { Trust::Bundle(bundle.to_pem().into()) };
    Ok((Api::new(webhook_client::client(&url, trust)?), url.path().into()))
}
