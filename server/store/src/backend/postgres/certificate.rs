//! Certificates that libpq accepts and the web's rules do not. The `openssl` commands in
//! PostgreSQL's manual make them: of version 1, or marked as an authority's, and named only in the CN.

use rustls::CertificateError;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate, X509Version};

pub struct Certificate<'a>(X509Certificate<'a>);

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a CertificateDer) -> Result<Self, CertificateError> {
        X509Certificate::from_der(der).map(|it| Self(it.1)).or(Err(CertificateError::BadEncoding))
    }

    pub fn key(&self) -> SubjectPublicKeyInfoDer<'_> {
        self.0.public_key().raw.into()
    }

    pub fn bare_key(&self) -> &[u8] {
        &self.0.public_key().subject_public_key.data
    }

    /// Whether rustls would refuse it, whoever issued it.
    pub fn is_unusual(&self) -> bool {
        self.0.version() == X509Version::V1 || self.0.is_ca()
    }

    /// Passes if it is one of `roots`, or `chain` leads from it to one.
    pub fn check_issuer(
        &self,
        chain: &[CertificateDer],
        roots: &[CertificateDer],
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let (chain, roots) = (parse_all(chain), parse_all(roots));
        let mut current = self;
        for depth in 0..=chain.len() {
            current.check_use(now)?;
            if roots.iter().any(|root| root.0 == current.0 || root.has_signed(current)) {
                return Ok(());
            }
            let issuer = chain.iter().find(|it| it.may_issue(depth) && it.has_signed(current));
            current = issuer.ok_or(CertificateError::UnknownIssuer)?;
        }
        Err(CertificateError::UnknownIssuer)
    }

    /// As in libpq, the CN counts only if there is no alternative name of the host's kind.
    pub fn has_common_name(&self, host: &ServerName) -> bool {
        let Ok(others) = self.0.subject_alternative_name() else { return false };
        let is_of_its_kind = |name: &GeneralName| match host {
            ServerName::IpAddress(_) => matches!(name, GeneralName::IPAddress(_)),
            _ => matches!(name, GeneralName::DNSName(_)),
        };
        if others.is_some_and(|names| names.value.general_names.iter().any(is_of_its_kind)) {
            return false;
        }
        let name = self.0.subject().iter_common_name().next().and_then(|it| it.as_str().ok());
        let host = host.to_str();
        name.is_some_and(|name| match (name.strip_prefix("*."), host.split_once('.')) {
            (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest),
            _ => name.eq_ignore_ascii_case(&host),
        })
    }

    fn check_use(&self, now: UnixTime) -> Result<(), CertificateError> {
        let (validity, now) = (self.0.validity(), now.as_secs().cast_signed());
        let purposes = self.0.extended_key_usage().or(Err(CertificateError::BadEncoding))?;
        if now < validity.not_before.timestamp() {
            Err(CertificateError::NotValidYet)
        } else if now > validity.not_after.timestamp() {
            Err(CertificateError::Expired)
        } else if purposes.is_some_and(|it| !it.value.server_auth && !it.value.any) {
            Err(CertificateError::InvalidPurpose)
        } else {
            Ok(())
        }
    }

    /// `depth` counts the authorities below it.
    fn may_issue(&self, depth: usize) -> bool {
        let limits = self.0.basic_constraints().ok().flatten().map(|it| it.value);
        limits.is_some_and(|it| {
            it.ca && it.path_len_constraint.is_none_or(|most| depth <= most as usize)
        })
    }

    /// An authority that is limited to some names does not count, since nothing here checks those.
    fn has_signed(&self, other: &Certificate) -> bool {
        other.0.issuer() == self.0.subject()
            && matches!(self.0.name_constraints(), Ok(None))
            && other.0.verify_signature(Some(self.0.public_key())).is_ok()
    }
}

fn parse_all<'a>(all: &'a [CertificateDer]) -> Vec<Certificate<'a>> {
    all.iter().filter_map(|der| Certificate::parse(der).ok()).collect()
}
