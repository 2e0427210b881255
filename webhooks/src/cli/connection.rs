//! kubectl's flags for reaching a cluster, so that `kubectl crdhook` takes what `kubectl` does.

use std::path::PathBuf;
use std::time::Duration;

use crdhook_runtime::cluster::Connection;

use super::{Failure, KubeconfigArgs};

#[derive(clap::Args)]
#[command(next_help_heading = "As in kubectl")]
pub(super) struct ConnectionArgs {
    /// The kubeconfig's user to use
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The API server's address
    #[arg(long, short, value_name = "URL")]
    server: Option<http::Uri>,
    /// The CA that signed the API server's certificate
    #[arg(long, value_name = "FILE")]
    certificate_authority: Option<PathBuf>,
    /// Do not check the API server's certificate
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    insecure_skip_tls_verify: Option<bool>,
    /// The name that the API server's certificate must have
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// A bearer token
    #[arg(long)]
    token: Option<String>,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires = "client_key")]
    client_certificate: Option<String>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "client_certificate")]
    client_key: Option<String>,
    /// The user to act as
    #[arg(long = "as", value_name = "USER")]
    as_user: Option<String>,
    /// A group to act in; may be repeated
    #[arg(long = "as-group", value_name = "GROUP", requires = "as_user")]
    as_groups: Vec<String>,
    /// How long to wait for an answer
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    request_timeout: Option<Duration>,
}

/// For the commands that do not use `--cluster` as a switch.
#[derive(clap::Args)]
pub(super) struct ClusterNameArgs {
    /// The kubeconfig's cluster to use
    #[arg(long = "cluster", value_name = "NAME")]
    pub cluster_name: Option<String>,
}

impl ConnectionArgs {
    pub async fn client(&self, kubeconfig: &KubeconfigArgs, cluster: Option<&String>) -> Result<kube::Client, Failure> {
        let mut connection = Connection::default();
        (connection.kubeconfig, connection.context) = (kubeconfig.kubeconfig.clone(), kubeconfig.context.clone());
        (connection.cluster, connection.user) = (cluster.cloned(), self.user.clone());
        (connection.server, connection.tls_server_name) = (self.server.clone(), self.tls_server_name.clone());
        connection.certificate_authority = self.certificate_authority.clone();
        connection.insecure_skip_tls_verify = self.insecure_skip_tls_verify == Some(true);
        (connection.token, connection.request_timeout) = (self.token.clone(), self.request_timeout);
        (connection.client_certificate, connection.client_key) =
            (self.client_certificate.clone(), self.client_key.clone());
        (connection.as_user, connection.as_groups) = (self.as_user.clone(), self.as_groups.clone());
        connection.client().await.map_err(Failure::faults)
    }
}
