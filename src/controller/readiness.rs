//! The check that makes `helm install --wait` mean "it works".

use std::time::Duration;

use hello_api::{GROUP, KIND, PLURAL};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};

use super::{NAME, describe};

const PAUSE: Duration = Duration::from_millis(500);
/// The API server gives a conversion 30 seconds.
const CALL_LIMIT: Duration = Duration::from_secs(35);

/// Waits until a Hello can be created in each version, in our own namespace, with the webhooks at work.
///
/// Without `expect_defaults` that still takes a conversion, which only a webhook pod that has registered can answer.
pub(super) async fn dry_runs_succeed(client: &kube::Client, expect_defaults: bool) {
    let mut last_obstacle = String::new();
    for (version, greeting) in [("v1", "/spec/greeting/text"), ("v1alpha1", "/spec/message")] {
        while let Err(obstacle) = dry_run(client, version, expect_defaults.then_some(greeting)).await {
            if obstacle != last_obstacle {
                tracing::info!(version, obstacle, "not ready: a dry run fails");
                last_obstacle = obstacle;
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
    tracing::info!("ready: dry runs succeed in both versions");
}

async fn dry_run(client: &kube::Client, version: &str, defaulted: Option<&str>) -> Result<(), String> {
    let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, version, KIND), PLURAL);
    let mut hello = DynamicObject::new("", &resource);
    hello.metadata.name = None;
    hello.metadata.generate_name = Some(format!("{NAME}-check-"));
    let params = PostParams { dry_run: true, field_manager: Some(NAME.into()) };
    let hellos = Api::default_namespaced_with(client.clone(), &resource);
    match tokio::time::timeout(CALL_LIMIT, hellos.create(&params, &hello)).await.map_err(|_| "no answer in time")? {
        Ok(created) if defaulted.is_none_or(|field| created.data.pointer(field).is_some()) => Ok(()),
        Ok(_) => {
            Err("the Hello came back without defaults: the webhook is not registered yet, or its selectors leave \
                      out this namespace (then pass --ready-without-defaults)"
                .into())
        }
        // v1 has answered by now, so the CRD is ours, and the old version has been retired from it.
        Err(error) if version != "v1" && super::has_code(&error, 404) => Ok(()),
        Err(error) => Err(describe(&error)),
    }
}
