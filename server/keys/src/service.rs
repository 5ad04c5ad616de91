//! Keys that never leave the service that keeps them.

use std::fmt;
use std::str::FromStr;

use crate::kms::{self, Kms};
use crate::vault::{self, Vault};
use crate::{KeyError, Material};

#[derive(Clone, Debug)]
pub struct KeyService(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Kms(Kms),
    Vault(Vault),
}

impl KeyService {
    /// For a URL that was read from a store. Whoever can write there must not be able to send this
    /// user's credentials elsewhere, so it names the key and no more. `profile` is one of AWS's.
    pub fn stored(url: &str, profile: Option<&str>) -> Result<Self, KeyError> {
        let mut service: Self = url.parse()?;
        if let Kind::Kms(kms) = &mut service.0 {
            (kms.endpoint, kms.profile) = (None, profile.map(String::from));
        }
        Ok(service)
    }

    /// For the URL of one of Pulumi's secrets providers. `None` if it is of another service.
    pub fn of_pulumi(url: &str) -> Option<Result<Self, KeyError>> {
        let kind = match url.split_once("://")? {
            (kms::SCHEME, rest) => Kms::parse(rest, true).map(Kind::Kms),
            (vault::SCHEME, rest) => Vault::of_pulumi(rest).map(Kind::Vault),
            _ => return None,
        };
        Some(kind.map(Self).map_err(invalid))
    }

    /// `kms` or `vault`.
    pub fn kind(&self) -> &'static str {
        match self.0 {
            Kind::Kms(_) => "kms",
            Kind::Vault(_) => "vault",
        }
    }

    /// Also gives the key as everyone can find it: an alias means something else in each account.
    pub async fn encrypt(&self, plain: &[u8]) -> Result<(Vec<u8>, Self), KeyError> {
        let encrypted = match &self.0 {
            Kind::Kms(kms) => kms.encrypt(plain).await.map(|(bytes, key)| (bytes, Kind::Kms(key))),
            Kind::Vault(vault) => vault.encrypt(plain).await.map(|bytes| (bytes, self.0.clone())),
        };
        encrypted.map(|(bytes, kind)| (bytes, Self(kind))).map_err(|why| self.failed(&why))
    }

    pub async fn decrypt(&self, encrypted: &[u8]) -> Result<Material, KeyError> {
        let plain = match &self.0 {
            Kind::Kms(kms) => kms.decrypt(encrypted).await,
            Kind::Vault(vault) => vault.decrypt(encrypted).await,
        };
        plain.map(Material::new).map_err(|why| self.failed(&why))
    }

    fn failed(&self, why: &str) -> KeyError {
        KeyError(format!("cannot use the key {self}: {why}"))
    }
}

impl FromStr for KeyService {
    type Err = KeyError;

    fn from_str(url: &str) -> Result<Self, KeyError> {
        let kind = match url.split_once("://") {
            Some((kms::SCHEME, rest)) => Kms::parse(rest, false).map(Kind::Kms),
            Some((vault::SCHEME, rest)) => Vault::parse(rest).map(Kind::Vault),
            _ => Err("write it as awskms://KEY or hashivault://KEY".into()),
        };
        kind.map(Self).map_err(invalid)
    }
}

fn invalid(why: String) -> KeyError {
    KeyError(format!("the key's URL is not valid: {why}"))
}

impl fmt::Display for KeyService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Kms(kms) => kms.fmt(f),
            Kind::Vault(vault) => vault.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_url_cannot_say_where_requests_go() {
        let url = "awskms://alias/a?region=eu-west-1&endpoint=http://127.0.0.1:1&profile=admin";
        let Kind::Kms(kms) = KeyService::stored(url, None).unwrap().0 else { panic!() };
        assert_eq!((kms.endpoint, kms.profile), (None, None));
        for url in [
            "awskms://alias/a?region=example.test/",
            "awskms:///arn:aws:kms:example.test/:1:key/a",
            "hashivault://../sys/seal",
            "hashivault://a?b",
        ] {
            assert!(KeyService::stored(url, None).is_err(), "{url}");
        }
    }
}
