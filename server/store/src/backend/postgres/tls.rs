//! The three degrees to which `sslmode` checks a server's certificate.

use std::error::Error;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::StoreError;

/// The `sslrootcert` that stands for the system's authorities.
pub const SYSTEM: &str = "system";

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Trust {
    Anyone,
    /// A certificate from a trusted authority.
    Authority,
    /// One that also names the host.
    HostName,
}

pub fn connector(trust: Trust, authority: Option<&str>) -> Result<MakeRustlsConnect, StoreError> {
    let authority = authority.unwrap_or(SYSTEM);
    let roots = match trust {
        Trust::Anyone => RootCertStore::empty(),
        _ => read_roots(authority).map_err(|error| {
            StoreError::Unavailable(format!("cannot use sslrootcert={authority}: {error}"))
        })?,
    };
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let provider = rustls::crypto::ring::default_provider();
    let verifier =
        Verifier { trust, roots, algorithms: provider.signature_verification_algorithms };
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| StoreError::Unavailable(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(MakeRustlsConnect::new(config))
}

fn read_roots(authority: &str) -> Result<RootCertStore, Box<dyn Error>> {
    let certificates = match authority {
        SYSTEM => rustls_native_certs::load_native_certs().certs,
        file => {
            let bytes = std::fs::read(file)?;
            let pem = resmon_model::decode_pem(&bytes);
            CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?
        }
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() { Err("it holds no certificate".into()) } else { Ok(roots) }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.trust >= Trust::Authority {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)?;
            if self.trust == Trust::HostName {
                verify_server_name(&parsed, host)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
