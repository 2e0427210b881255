//! What the caBundles must hold, for each source of certificates.

use std::time::{Duration, Instant};

use chrono::Utc;

use crate::cluster::authority::SharedAuthority;
use crate::cluster::{Api, ClusterError};
use crate::server::tls::{Bundle, Certificates};

/// Replicas see a changed Secret at different times; the kubelet usually takes up to two minutes.
const MOUNT_LAG: Duration = Duration::from_mins(10);

pub(in crate::cluster) enum Trust {
    /// A CA that only this process has.
    InMemory,
    Shared(Box<SharedAuthority>),
    /// The CA named by the certificate's files, beside others that may still be in use by other replicas.
    Files(Option<Succession>),
}

/// The CAs that were in the bundles when this replica's files last named a new one.
pub(in crate::cluster) struct Succession {
    own: Bundle,
    previous: Bundle,
    since: Instant,
}

impl Trust {
    /// The bundle to publish, given what is `published` now. Empty if that is somebody else's job.
    pub(super) async fn bundle(
        &mut self,
        api: &Api,
        certificates: &Certificates,
        published: &Bundle,
    ) -> Result<Bundle, ClusterError> {
        Ok(match self {
            Self::InMemory => certificates.anchors(),
            Self::Shared(authority) => {
                let bundle = authority.load(api, published).await?;
                // With nothing on show yet there is nothing to lose, and the bundles may already be right.
                if let (None, Some(signer)) = (certificates.served_anchors(), authority.signer()) {
                    certificates.sign_with(signer, Utc::now())?;
                }
                bundle
            }
            Self::Files(succession) => {
                let own = certificates.anchors();
                let published = published.unexpired(Utc::now());
                succession.take_if(|succession| succession.own != own);
                let new = || Succession { previous: published.without(&own), own, since: Instant::now() };
                succession.get_or_insert_with(new).bundle(&published, Instant::now())
            }
        })
    }
}

impl Succession {
    /// Drops only what came before its own CA: what came later is from a replica that has newer files.
    fn bundle(&self, published: &Bundle, now: Instant) -> Bundle {
        if self.own.is_empty() {
            Bundle::default()
        } else if now < self.since + MOUNT_LAG {
            published.with(&self.own)
        } else {
            published.without(&self.previous).with(&self.own)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::tls::Authority;

    #[test]
    fn an_earlier_ca_is_dropped_in_time_and_a_later_one_never() {
        let [earlier, own, later] =
            [(); 3].map(|()| Authority::generate(Utc::now(), MOUNT_LAG).unwrap().anchor().clone());
        let since = Instant::now();
        let succession = Succession { own: own.clone(), previous: earlier.clone(), since };
        let published = earlier.with(&later);
        assert_eq!(succession.bundle(&published, since), published.with(&own));
        assert_eq!(succession.bundle(&published, since + MOUNT_LAG), own.with(&later));
    }
}
