//! Which certificates a webhook may show. Go's rules are wider than rustls' in two ways: a certificate that is itself in
//! the bundle needs no issuer, and a server's may be marked as a CA, as those of `openssl req -x509` are.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tower::BoxError;
use x509_parser::parse_x509_certificate;

/// What a webhook's certificate is held against.
pub enum Trust {
    /// The system's CAs, as with no `caBundle`.
    System,
    /// The certificates in this PEM text.
    Bundle(Vec<u8>),
    /// Nothing.
    Anyone,
}

#[derive(Debug)]
struct Verifier {
    /// `None` takes any certificate.
    bundle: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    pub(super) fn client_config(self) -> Result<ClientConfig, BoxError> {
        let bundle = match self {
            Self::System => Some(rustls_native_certs::load_native_certs().certs),
            Self::Bundle(pem) => {
                let bundle = Vec::from_iter(CertificateDer::pem_slice_iter(&pem).flatten());
                Some(Some(bundle).filter(|bundle| !bundle.is_empty()).ok_or("the CA bundle holds no PEM certificate")?)
            }
            Self::Anyone => None,
        };
        let provider = aws_lc_rs::default_provider();
        let verifier = Arc::new(Verifier { bundle, algorithms: provider.signature_verification_algorithms });
        let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
        Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
    }
}

impl Verifier {
    fn passes_in_go(&self, certificate: &CertificateDer, bundle: &[CertificateDer]) -> bool {
        let Ok((_, own)) = parse_x509_certificate(certificate) else { return false };
        let has_signed = |issuer: &CertificateDer| {
            parse_x509_certificate(issuer).is_ok_and(|(_, issuer)| {
                let (key, content) = (&issuer.public_key().subject_public_key.data, own.tbs_certificate.as_ref());
                issuer.is_ca()
                    && issuer.validity().is_valid()
                    && issuer.subject() == own.issuer()
                    && self
                        .algorithms
                        .all
                        .iter()
                        .any(|it| it.verify_signature(key, content, &own.signature_value.data).is_ok())
            })
        };
        let may_serve =
            own.extended_key_usage().is_ok_and(|usage| usage.is_none_or(|it| it.value.any || it.value.server_auth));
        may_serve
            && own.validity().is_valid()
            && (bundle.contains(certificate) || (own.is_ca() && bundle.iter().any(has_signed)))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(bundle) = &self.bundle {
            let (parsed, mut roots) = (ParsedCertificate::try_from(certificate)?, RootCertStore::empty());
            if !self.passes_in_go(certificate, bundle) {
                roots.add_parsable_certificates(bundle.iter().cloned());
                verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.bundle.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |_| {
            verify_tls12_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.bundle.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |_| {
            verify_tls13_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
