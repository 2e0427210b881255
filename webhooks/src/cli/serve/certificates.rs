//! The flags that say where `serve` gets its certificate.

use std::path::PathBuf;
use std::time::Duration;

use crdhook_runtime::cluster::{CertificateFiles, CertificateSource, ObjectName, SelfManaged};

#[derive(clap::Args)]
pub(super) struct CertificateArgs {
    /// Serve the certificate and key in this folder, reloading them on change, and publish its ca.crt
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["ca_secret", "certificate_lifetime", "ca_lifetime"])]
    webhook_cert_path: Option<PathBuf>,
    /// The certificate's name in that folder
    #[arg(long, value_name = "FILE", default_value = "tls.crt", requires = "webhook_cert_path")]
    webhook_cert_name: PathBuf,
    /// The key's name in that folder
    #[arg(long, value_name = "FILE", default_value = "tls.key", requires = "webhook_cert_path")]
    webhook_cert_key: PathBuf,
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
    pub fn source(&self) -> CertificateSource {
        if let Some(folder) = &self.webhook_cert_path {
            let mut files = CertificateFiles::new(folder);
            (files.certificate, files.key) = (self.webhook_cert_name.clone(), self.webhook_cert_key.clone());
            return files.into();
        }
        let mut settings = SelfManaged::default();
        settings.secret = self.ca_secret.clone();
        settings.certificate_lifetime = self.certificate_lifetime;
        settings.ca_lifetime = self.ca_lifetime;
        settings.rotation_pause = self.ca_rotation_pause;
        settings.into()
    }
}

fn at_least(seconds: u64) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| match humantime::parse_duration(text) {
        Ok(duration) if duration.as_secs() >= seconds => Ok(duration),
        Ok(_) => Err(format!("must be at least {seconds}s")),
        Err(error) => Err(error.to_string()),
    }
}
