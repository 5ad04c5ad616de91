//! The three degrees to which `sslmode` checks a server's certificate.

use std::error::Error;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificate::Certificate;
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

pub struct Options<'a> {
    pub trust: Trust,
    pub authority: Option<&'a str>,
    /// These two are the client's.
    pub certificate: Option<&'a str>,
    pub key: Option<&'a str>,
    pub sends_name: bool,
    pub only_tls13: bool,
}

pub fn connector(options: &Options) -> Result<MakeRustlsConnect, StoreError> {
    let unusable = |name, file, error: Box<dyn Error>| {
        StoreError::Unavailable(format!("cannot use {name}={file}: {error}"))
    };
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let authority = options.authority.unwrap_or(SYSTEM);
    let verifier =
        Verifier::new(options.trust, authority, provider.signature_verification_algorithms)
            .map_err(|error| unusable("sslrootcert", authority, error))?;
    let versions =
        if options.only_tls13 { &[&rustls::version::TLS13] } else { rustls::ALL_VERSIONS };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(versions)
        .map_err(|error| StoreError::Unavailable(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match options.certificate {
        Some(file) => {
            let chain = certificates(file).map_err(|error| unusable("sslcert", file, error))?;
            let file = options.key.unwrap_or(file);
            let load = || -> Result<_, Box<dyn Error>> {
                let key = PrivateKeyDer::from_pem_slice(pem(file)?.as_bytes())?;
                Ok(provider.key_provider.load_private_key(key)?)
            };
            let key = load().map_err(|error| unusable("sslkey", file, error))?;
            // Unlike `with_client_auth_cert`, this takes a certificate of version 1.
            let identity = SingleCertAndKey::from(CertifiedKey::new(chain, key));
            builder.with_client_cert_resolver(Arc::new(identity))
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    config.enable_sni = options.sends_name;
    Ok(MakeRustlsConnect::new(config))
}

fn pem(file: &str) -> std::io::Result<String> {
    Ok(resmon_model::decode_pem(&std::fs::read(file)?))
}

fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>, Box<dyn Error>> {
    let all: Vec<_> =
        CertificateDer::pem_slice_iter(pem(file)?.as_bytes()).collect::<Result<_, _>>()?;
    if all.is_empty() { Err("it holds no certificate".into()) } else { Ok(all) }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    roots: RootCertStore,
    /// The roots again, if they are the user's own. Only those vouch for an unusual certificate.
    private_roots: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(
        trust: Trust,
        authority: &str,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Result<Self, Box<dyn Error>> {
        let (mut roots, mut private_roots) = (RootCertStore::empty(), Vec::new());
        if trust >= Trust::Authority && authority == SYSTEM {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        } else if trust >= Trust::Authority {
            private_roots = certificates(authority)?;
            roots.add_parsable_certificates(private_roots.clone());
        }
        Ok(Self { trust, roots, private_roots, algorithms })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.trust == Trust::Anyone {
            return Ok(ServerCertVerified::assertion());
        }
        let (certificate, strict) = (Certificate::parse(der)?, ParsedCertificate::try_from(der));
        if certificate.is_unusual() {
            certificate.check_issuer(chain, &self.private_roots, now)?;
        } else {
            let (strict, all) = (strict.as_ref().map_err(Clone::clone)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(strict, &self.roots, chain, now, all)?;
        }
        let has_old_name = !self.private_roots.is_empty() && certificate.has_common_name(host);
        if self.trust == Trust::HostName && !has_old_name {
            verify_server_name(&strict.map_err(|_| CertificateError::NotValidForName)?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let certificate = Certificate::parse(der)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|it| it.0 == signed.scheme);
        let (key, signature) = (certificate.bare_key(), signed.signature());
        let mut algorithms = of_scheme.flat_map(|it| it.1);
        match algorithms.any(|it| it.verify_signature(key, message, signature).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let certificate = Certificate::parse(der)?;
        verify_tls13_signature_with_raw_key(message, &certificate.key(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
