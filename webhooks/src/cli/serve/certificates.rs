//! The flags that say where `serve` gets its certificate.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::cluster::{Endpoint, ObjectName, Schedule, SharedAuthority, Trust};
use crate::server::tls::{Certificates, TlsError};

#[derive(clap::Args)]
pub(super) struct CertificateArgs {
    /// Serve tls.crt and tls.key from this folder, reloading them on change, and publish its ca.crt
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["ca_secret", "certificate_lifetime", "ca_lifetime"])]
    webhook_cert_path: Option<PathBuf>,
    /// Share a CA with other replicas through this Secret [default: with --service, its name and "-ca"]
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "endpoint")]
    ca_secret: Option<ObjectName>,
    /// How long each certificate that we issue holds; it is renewed after two thirds of that
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = at_least(10))]
    certificate_lifetime: Duration,
    /// How long a shared CA holds; it is rotated after two thirds of that
    #[arg(long, value_name = "DURATION", default_value = "10years", value_parser = at_least(300))]
    ca_lifetime: Duration,
    /// The pause between the stages of a CA's rotation
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = at_least(1))]
    ca_rotation_pause: Duration,
    /// Answer admission calls only from callers with a certificate from a CA in this PEM file
    #[arg(long, value_name = "FILE")]
    pub client_ca_file: Option<PathBuf>,
}

impl CertificateArgs {
    pub fn load(&self, endpoint: Option<&Endpoint>, listening: IpAddr) -> Result<(Certificates, Trust), TlsError> {
        if let Some(folder) = &self.webhook_cert_path {
            return Ok((Certificates::from_folder(folder)?, Trust::Files(None)));
        }
        let mut names = Vec::from_iter(endpoint.map(Endpoint::host));
        names.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
        names.extend((!listening.is_unspecified()).then(|| listening.to_string()));
        names.sort();
        names.dedup();
        let secret = self.ca_secret.clone().or_else(|| match endpoint? {
            Endpoint::Service { service, .. } => {
                Some(ObjectName { namespace: service.namespace.clone(), name: format!("{}-ca", service.name) })
            }
            Endpoint::Url(_) => None,
        });
        let &Self { certificate_lifetime, ca_lifetime, ca_rotation_pause: pause, .. } = self;
        let Some(secret) = secret else {
            return Ok((Certificates::in_memory(names, certificate_lifetime)?, Trust::InMemory));
        };
        let authority = SharedAuthority::new(secret, Schedule { ca_lifetime, certificate_lifetime, pause });
        Ok((Certificates::unsigned(names, certificate_lifetime), Trust::Shared(authority.into())))
    }
}

fn at_least(seconds: u64) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| match humantime::parse_duration(text) {
        Ok(duration) if duration.as_secs() >= seconds => Ok(duration),
        Ok(_) => Err(format!("must be at least {seconds}s")),
        Err(error) => Err(error.to_string()),
    }
}
