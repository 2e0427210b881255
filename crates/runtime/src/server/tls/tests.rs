use std::fs;
use std::time::Duration;

use chrono::Utc;
use rcgen::{CertificateParams, KeyPair, SignatureAlgorithm};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, Connection, ServerConnection};

use super::*;

const HOUR: Duration = Duration::from_hours(1);

/// Shakes hands in memory as a caller that trusts `ca_pem`, and gives the certificate that was shown.
fn handshake(certificates: &Certificates, ca_pem: &str, name: &'static str) -> Result<Vec<u8>, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca_pem.as_bytes()).flatten());
    let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let config = config.with_root_certificates(roots).with_no_client_auth();
    let mut client = Connection::from(ClientConnection::new(config.into(), name.try_into().unwrap())?);
    let mut server = Connection::from(ServerConnection::new(certificates.server_config(None).unwrap())?);
    let send = |from: &mut Connection, to: &mut Connection| {
        let mut bytes = Vec::new();
        from.write_tls(&mut bytes).unwrap();
        let mut unread = &bytes[..];
        while !unread.is_empty() {
            to.read_tls(&mut unread).unwrap();
        }
        to.process_new_packets().map(drop)
    };
    while client.is_handshaking() {
        send(&mut client, &mut server)?;
        send(&mut server, &mut client)?;
    }
    Ok(client.peer_certificates().unwrap()[0].to_vec())
}

/// Writes a self-signed pair for `localhost`, and gives its certificate.
fn write_pair(folder: &Path, algorithm: &'static SignatureAlgorithm) -> String {
    let key = KeyPair::generate_for(algorithm).unwrap();
    let certificate = CertificateParams::new(["localhost".to_owned()]).unwrap().self_signed(&key).unwrap().pem();
    fs::write(folder.join("tls.crt"), &certificate).unwrap();
    fs::write(folder.join("tls.key"), key.serialize_pem()).unwrap();
    certificate
}

#[test]
fn an_issued_certificate_holds_for_its_names_only() {
    let certificates = Certificates::in_memory(vec!["a.b.svc".into(), "127.0.0.1".into()], HOUR).unwrap();
    let ca = certificates.ca_pem();
    handshake(&certificates, &ca, "a.b.svc").unwrap();
    handshake(&certificates, &ca, "127.0.0.1").unwrap();
    handshake(&certificates, &ca, "c.b.svc").unwrap_err();
}

#[test]
fn an_issued_certificate_is_renewed_two_thirds_into_its_life() {
    let certificates = Certificates::in_memory(vec!["localhost".into()], HOUR).unwrap();
    let shown_after = |minutes| {
        certificates.refresh(Utc::now() + Duration::from_mins(minutes)).unwrap();
        handshake(&certificates, &certificates.ca_pem(), "localhost").unwrap()
    };
    let first = shown_after(0);
    assert_eq!(shown_after(35), first);
    assert_ne!(shown_after(41), first);
}

#[test]
fn files_of_every_key_type_are_reloaded() {
    use rcgen::{PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384, PKCS_ECDSA_P521_SHA512};
    let folder = tempfile::tempdir().unwrap();
    write_pair(folder.path(), &PKCS_ECDSA_P256_SHA256);
    let certificates = Certificates::from_folder(folder.path()).unwrap();
    for algorithm in [&rcgen::PKCS_RSA_SHA256, &PKCS_ECDSA_P384_SHA384, &PKCS_ECDSA_P521_SHA512, &rcgen::PKCS_ED25519] {
        let certificate = write_pair(folder.path(), algorithm);
        certificates.refresh(Utc::now()).unwrap();
        handshake(&certificates, &certificate, "localhost").unwrap();
    }
}

#[test]
fn the_last_good_pair_outlives_bad_files() {
    let folder = tempfile::tempdir().unwrap();
    let good = write_pair(folder.path(), &rcgen::PKCS_ED25519);
    let certificates = Certificates::from_folder(folder.path()).unwrap();
    for (file, text, problem) in [
        ("tls.key", KeyPair::generate().unwrap().serialize_pem().as_str(), "the key does not belong"),
        ("ca.crt", "not PEM", "ca.crt: must hold"),
        ("tls.key", "", "tls.key: holds no"),
        ("tls.crt", &good[..100], "tls.crt: must hold"),
    ] {
        fs::write(folder.path().join(file), text).unwrap();
        let error = certificates.refresh(Utc::now()).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
        certificates.refresh(Utc::now()).expect("a fault is reported once");
        handshake(&certificates, &good, "localhost").unwrap();
    }
}

#[test]
fn files_from_a_new_ca_wait_until_it_is_trusted() {
    let folder = tempfile::tempdir().unwrap();
    let old = write_pair(folder.path(), &rcgen::PKCS_ED25519);
    let certificates = Certificates::from_folder(folder.path()).unwrap();
    certificates.wait_for_trust();

    let new = write_pair(folder.path(), &rcgen::PKCS_ED25519);
    certificates.refresh(Utc::now()).unwrap();
    certificates.refresh(Utc::now()).unwrap();
    certificates.trusted(&Bundle::from_pem(old.as_bytes()));
    handshake(&certificates, &old, "localhost").unwrap();

    certificates.trusted(&certificates.anchors());
    handshake(&certificates, &new, "localhost").unwrap();
}
