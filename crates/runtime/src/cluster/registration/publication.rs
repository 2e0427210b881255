//! Putting the CA into every caBundle that leads to us, and showing a certificate only once it is there.

use std::time::Instant;

use chrono::Utc;

use super::target::{Published, Target};
use super::trust::Trust;
use super::writer::Writer;
use super::{SETTLE, rollout};
use crate::cluster::{Api, ClusterError, Registration, endpoint};
use crate::server::tls::{Bundle, Certificates};

pub(super) struct Publication {
    api: Api,
    registration: Registration,
    certificates: Certificates,
    trust: Trust,
    /// The bundle that is everywhere, and since when.
    confirmed: Option<(Bundle, Instant)>,
}

impl Publication {
    pub fn new(api: Api, registration: Registration, certificates: Certificates, trust: Trust) -> Self {
        certificates.wait_for_trust();
        Self { api, registration, certificates, trust, confirmed: None }
    }

    pub async fn publish(&mut self, targets: &mut [Target], writer: &mut Writer) -> Result<Published, ClusterError> {
        let ours = targets.iter().flat_map(Target::client_configs);
        let ours = ours.filter(|config| self.registration.endpoint.is_target_of(config));
        let published = ours.fold(Bundle::default(), |all, config| all.with(&endpoint::bundle_of(config)));
        let bundle = self.trust.bundle(&self.api, &self.certificates, &published).await?;
        let others = self.still_needed(&published, &bundle).await?;
        let bundle = bundle.with(&others);

        self.confirmed.take_if(|(confirmed, _)| *confirmed != bundle);
        for target in targets {
            if let Some(object) = target.with_bundle(&self.registration.endpoint, &bundle) {
                self.confirmed = None;
                writer.write(target, &object, "published the CA").await?;
            }
        }
        let (_, since) = self.confirmed.get_or_insert_with(|| (bundle.clone(), Instant::now()));
        let is_trusted = since.elapsed() >= SETTLE;
        if is_trusted {
            self.use_trust(&bundle).await?;
        }
        let is_settled = is_trusted && !self.is_rotating() && others.is_empty();
        let is_ours = !bundle.is_empty();
        Ok(Published { bundle: if is_ours { bundle } else { published }, is_ours, is_trusted, is_settled })
    }

    pub fn is_rotating(&self) -> bool {
        matches!(&self.trust, Trust::Shared(authority) if authority.is_rotating())
    }

    /// The path of the Secret that holds the CA.
    pub fn secret(&self) -> Option<String> {
        let Trust::Shared(authority) = &self.trust else { return None };
        Some(authority.path())
    }

    /// Resolves once a certificate is waiting for its CA to be published.
    pub async fn needs_trust(&self) {
        self.certificates.needs_trust().await;
    }

    /// The published CAs that we have no use for, for as long as a pod of another rollout may depend on them.
    /// That pod may get its certificate in another way, and may not be ready yet.
    async fn still_needed(&self, published: &Bundle, ours: &Bundle) -> Result<Bundle, ClusterError> {
        let others = published.without(ours).unexpired(Utc::now());
        let Some(service) = self.registration.endpoint.service().filter(|_| !ours.is_empty() && !others.is_empty())
        else {
            return Ok(Bundle::default());
        };
        let replicas = endpoint::replicas(&self.api, service).await?;
        let only_ours = replicas.iter().all(|replica| rollout::is_sibling(replica, self.registration.pod.as_deref()));
        Ok(if only_ours { Bundle::default() } else { others })
    }

    async fn use_trust(&mut self, bundle: &Bundle) -> Result<(), ClusterError> {
        self.certificates.trusted(bundle);
        if let Trust::Shared(authority) = &mut self.trust {
            if let Some(signer) = authority.signer() {
                self.certificates.sign_with(signer, Utc::now())?;
            }
            authority
                .advance(&self.api, self.registration.endpoint.service(), self.registration.pod.as_deref())
                .await?;
        }
        Ok(())
    }
}
