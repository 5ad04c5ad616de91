//! Which servers are trusted: those that the system trusts, as Go's programs judge that.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

pub(crate) fn settings(more: Vec<CertificateDer<'static>>) -> ClientConfig {
    #[allow(deprecated, reason = "ring is the one backend in this workspace")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier { provider: provider.clone(), more, system: OnceLock::new() };
    ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring has the usual versions of TLS")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth()
}

/// Also accepts a server whose own certificate is among the trusted ones. `openssl req -x509` marks
/// such a certificate as an authority's, for which the usual verifier refuses it.
#[derive(Debug)]
struct Verifier {
    provider: Arc<CryptoProvider>,
    more: Vec<CertificateDer<'static>>,
    /// Made on first use, since it reads every authority, and plain HTTP needs none.
    system: OnceLock<Result<rustls_platform_verifier::Verifier, Error>>,
}

impl Verifier {
    fn system(&self) -> Result<&rustls_platform_verifier::Verifier, Error> {
        let Self { provider, more, system } = self;
        let make = || {
            rustls_platform_verifier::Verifier::new_with_extra_roots(more.clone(), provider.clone())
        };
        system.get_or_init(make).as_ref().map_err(Error::clone)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.system()?.verify_server_cert(certificate, chain, host, ocsp_response, now) {
            // Its dates have been checked by then.
            Err(Error::InvalidCertificate(CertificateError::Other(cause)))
                if format!("{cause:?}").contains("CaUsedAsEndEntity") =>
            {
                if !self.more.contains(certificate)
                    && !rustls_native_certs::load_native_certs().certs.contains(certificate)
                {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(certificate)?, host)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
