//! A kube-rs controller with its webhooks embedded: `cargo run --example operator -- https://127.0.0.1:9443`.
//! In a cluster, give it its Service as `NAMESPACE/NAME`.

use std::{error::Error, sync::Arc, time::Duration};

use crdhook::cluster::{Endpoint, Registration, Serve};
use crdhook::{Context, Crd, Fault, Report, Webhook};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::{Api, Client, CustomResource, CustomResourceExt, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Mailbox", plural = "mailboxes", namespaced)]
#[kube(status = "MailboxStatus")]
#[serde(rename_all = "camelCase")]
struct MailboxSpec {
    /// The name of a Secret with the key `password`.
    secret_name: String,
    quota_gib: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct MailboxStatus {
    address: String,
}

fn set_defaults(mailbox: &mut Mailbox, _: &Context<Mailbox>) {
    mailbox.spec.quota_gib.get_or_insert(1);
}

/// An error fails the request with status 500; a fault denies it with 422.
async fn validate(client: Client, mailbox: Mailbox, context: Context<Mailbox>) -> Result<Report, kube::Error> {
    let mut report = Report::default();
    if mailbox.spec.quota_gib > Some(100) && !context.user.groups.iter().any(|group| group == "postmasters") {
        report.deny(Fault::forbidden("spec.quotaGib", "only postmasters may write a mailbox so large").unratcheted());
    }
    // The controller reports on a mailbox whatever has become of its Secret.
    if context.subresource.is_none() {
        let secrets = Api::<Secret>::namespaced(client, &mailbox.namespace().unwrap_or_default());
        let secret = secrets.get_opt(&mailbox.spec.secret_name).await?;
        if !secret.and_then(|secret| secret.data).is_some_and(|data| data.contains_key("password")) {
            report.deny(Fault::invalid("spec.secretName", "must name a Secret with the key `password`"));
        }
    }
    Ok(report)
}

async fn reconcile(mailbox: Arc<Mailbox>, client: Arc<Client>) -> Result<Action, kube::Error> {
    let (name, namespace) = (mailbox.name_any(), mailbox.namespace().unwrap_or_default());
    let status = json!({"status": MailboxStatus { address: format!("{name}@{namespace}.example.com") }});
    let mailboxes = Api::<Mailbox>::namespaced((*client).clone(), &namespace);
    mailboxes.patch_status(&name, &PatchParams::default(), &Patch::Merge(status)).await?;
    Ok(Action::await_change())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt::init();
    let address = std::env::args().nth(1).ok_or("give https://HOST:PORT, or a Service as NAMESPACE/NAME")?;
    let endpoint =
        if address.contains("://") { Endpoint::parse_url(&address) } else { Endpoint::parse_service(&address) };
    let client = crdhook::cluster::connect(None).await?;

    let lookups = client.clone();
    let webhook = Webhook::builder(Crd::new(Mailbox::crd())?)
        .defaulter(set_defaults)
        .async_validator(move |mailbox, context| validate(lookups.clone(), mailbox, context))
        .build()?;

    // This also installs the CRD, which the controller waits for.
    let mut terminate = signal(SignalKind::terminate())?;
    let webhooks = Serve::new(webhook).register(client.clone(), Registration::new(endpoint?));
    let webhooks = webhooks.run(async move { _ = terminate.recv().await });

    let controller = Controller::new(Api::<Mailbox>::all(client.clone()), Default::default())
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(5)), Arc::new(client))
        .for_each(async |outcome| _ = outcome.inspect_err(|error| tracing::warn!(%error, "cannot reconcile")));

    tokio::select! {
        served = webhooks => Ok(served?),
        () = controller => Ok(()),
    }
}
