//! A folder holding `tls.crt`, `tls.key` and perhaps `ca.crt`, as a mounted TLS Secret does.

use std::path::{Path, PathBuf};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::identity::Identity;
use super::{Bundle, TlsError, bundle};

pub(super) struct Files {
    folder: PathBuf,
    certificate: PathBuf,
    key: PathBuf,
    /// Contents are compared, not times: the kubelet swaps a symbolic link, and other tools keep the time.
    seen: Option<Result<Contents, String>>,
}

#[derive(Clone, PartialEq)]
struct Contents {
    chain: Vec<u8>,
    key: Vec<u8>,
    ca: Vec<u8>,
}

impl Files {
    pub fn new(folder: &Path, certificate: &Path, key: &Path) -> Self {
        Self { folder: folder.to_owned(), certificate: folder.join(certificate), key: folder.join(key), seen: None }
    }

    /// Gives nothing while the files are as they were at the last call, so that a fault is reported once.
    pub fn load_if_changed(&mut self) -> Result<Option<Identity>, TlsError> {
        let contents = self.contents();
        let seen = Some(contents.as_ref().map(Contents::clone).map_err(TlsError::to_string));
        if self.seen == seen {
            return Ok(None);
        }
        self.seen = seen;
        self.parse(&contents?).map(Some)
    }

    fn contents(&self) -> Result<Contents, TlsError> {
        let ca = self.folder.join("ca.crt");
        Ok(Contents {
            chain: read(&self.certificate)?,
            key: read(&self.key)?,
            ca: if ca.exists() { read(&ca)? } else { Vec::new() },
        })
    }

    fn parse(&self, contents: &Contents) -> Result<Identity, TlsError> {
        let chain = certificates(&self.certificate, &contents.chain)?;
        let key = PrivateKeyDer::from_pem_slice(&contents.key)
            .map_err(|_| TlsError::file(&self.key, "holds no unencrypted PEM private key"))?;
        let anchors = if contents.ca.trim_ascii().is_empty() {
            Bundle::of(chain.last().filter(|root| bundle::is_self_issued(root)).cloned())
        } else {
            Bundle::of(certificates(&self.folder.join("ca.crt"), &contents.ca)?)
        };
        Identity::new(chain, key, anchors).map_err(|error| TlsError::file(&self.folder, error))
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, TlsError> {
    std::fs::read(path).map_err(|error| TlsError::file(path, error))
}

pub(super) fn certificates(path: &Path, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() && all.iter().all(|der| bundle::validity(der).is_some()) => Ok(all),
        _ => Err(TlsError::file(path, "must hold one or more whole PEM certificates")),
    }
}
