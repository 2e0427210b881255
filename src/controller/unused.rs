//! Kubebuilder's flags for a manager's webhooks, which manifests pass to its one program and so to this one too.

use std::path::PathBuf;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct WebhookArgs {
    #[arg(long, hide = true)]
    webhook_cert_path: Option<PathBuf>,
    #[arg(long, hide = true)]
    webhook_cert_name: Option<PathBuf>,
    #[arg(long, hide = true)]
    webhook_cert_key: Option<PathBuf>,
}

impl WebhookArgs {
    pub fn warn_if_given(&self) {
        if self.webhook_cert_path.is_some() || self.webhook_cert_name.is_some() || self.webhook_cert_key.is_some() {
            tracing::warn!("the --webhook-cert-* flags do nothing here: give them to `hello-webhook serve`");
        }
    }
}
