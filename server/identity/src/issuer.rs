//! An OpenID Connect issuer's keys, and the tokens that they sign.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use resmon_https::{ApiClient, describe};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use url::{Host, Url};

use crate::Rejection;

/// How long a key that the issuer has withdrawn is still accepted.
const FRESH: Duration = Duration::from_secs(300);
/// How long keys serve while the issuer cannot be reached.
const USABLE: Duration = Duration::from_secs(3600);
/// The least time between two fetches, whatever made-up tokens come.
const BETWEEN_FETCHES: Duration = Duration::from_secs(1);
pub const PATIENCE: Duration = Duration::from_secs(4);
/// How far ahead an issuer's clock may be, in seconds.
const SKEW: u64 = 60;

pub type Claims = serde_json::Map<String, Value>;

/// What a token says of itself, before anything is known to be true.
pub struct Unverified<'a> {
    token: &'a str,
    pub issuer: String,
}

pub struct KeySet {
    url: String,
    client: ApiClient,
    cached: Mutex<Option<Fetched>>,
    /// When the last fetch began, and why it failed. Held during a fetch.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Option<String>)>>,
}

struct Fetched {
    at: Instant,
    keys: Vec<(Option<String>, DecodingKey)>,
}

impl<'a> Unverified<'a> {
    /// `None` if it is no JSON Web Token.
    pub fn read(token: &'a str) -> Option<Self> {
        let claims: Claims = jsonwebtoken::dangerous::insecure_decode_claims(token).ok()?;
        Some(Self { token, issuer: claims.get("iss")?.as_str()?.into() })
    }
}

impl KeySet {
    pub fn new(url: &str, client: ApiClient) -> Self {
        Self { url: url.into(), client, cached: Mutex::default(), last_fetch: Default::default() }
    }

    pub async fn verify(
        &self,
        token: &Unverified<'_>,
        audience: &str,
    ) -> Result<Claims, Rejection> {
        let invalid = |why: &str| Rejection::Invalid(format!("the token from {} {why}", self.url));
        let header = jsonwebtoken::decode_header(token.token).ok();
        let header = header.filter(|it| it.alg.family() != AlgorithmFamily::Hmac);
        let header = header.ok_or_else(|| invalid("is not signed with a public key"))?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.url]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp"]);
        // The second takes the leeway back for the expiry.
        (validation.leeway, validation.reject_tokens_expiring_in_less_than) = (SKEW, SKEW);
        validation.validate_nbf = true;
        let decode = |keys: Vec<DecodingKey>| {
            let mut results =
                keys.iter().map(|key| jsonwebtoken::decode(token.token, key, &validation));
            results
                .find(|it| !it.as_ref().is_err_and(|it| *it.kind() == ErrorKind::InvalidSignature))
        };
        let id = header.kid.as_deref();
        let decoded = match decode(self.keys(id, FRESH)) {
            Some(decoded) => decoded,
            // The issuer may have a new key, even under an old id.
            None => match (self.refresh().await, decode(self.keys(id, USABLE))) {
                (_, Some(decoded)) => decoded,
                (None, None) => return Err(invalid("is not signed by any of that issuer's keys")),
                (Some(why), None) => {
                    let why = format!("the daemon cannot get the keys of {}: {why}", self.url);
                    return Err(Rejection::Unavailable(why));
                }
            },
        };
        decoded.map(|it| it.claims).map_err(|error| match error.kind() {
            ErrorKind::ExpiredSignature => invalid("has expired: get a new one"),
            ErrorKind::ImmatureSignature => invalid("is not valid yet: check the clocks"),
            ErrorKind::InvalidAudience => {
                invalid(&format!("is for another audience than `{audience}`"))
            }
            _ => invalid(&format!("is not valid: {error}")),
        })
    }

    /// Those with this id, or with `None` all, unless they are older than `age`.
    fn keys(&self, id: Option<&str>, age: Duration) -> Vec<DecodingKey> {
        let cached = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        let keys = cached.iter().filter(|it| it.at.elapsed() < age).flat_map(|it| &it.keys);
        let named = keys.filter(|(own, _)| id.is_none() || own.as_deref() == id);
        named.map(|(_, key)| key.clone()).collect()
    }

    /// Returns after a fetch that began no sooner than this call, with why that failed.
    async fn refresh(&self) -> Option<String> {
        let asked = Instant::now();
        let mut last = self.last_fetch.lock().await;
        match &*last {
            Some((began, failure)) if *began >= asked => return failure.clone(),
            Some((began, _)) => sleep_until(*began + BETWEEN_FETCHES).await,
            None => {}
        }
        let (_, failure) = last.insert((Instant::now(), Some("the fetch was cut short".into())));
        *failure = match self.fetch().await {
            Ok(fetched) => {
                *self.cached.lock().unwrap_or_else(PoisonError::into_inner) = Some(fetched);
                None
            }
            Err(why) => {
                tracing::warn!(issuer = self.url, why, "cannot get an issuer's keys");
                Some(why)
            }
        };
        failure.clone()
    }

    async fn fetch(&self) -> Result<Fetched, String> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct Published {
            keys: Vec<Value>,
        }
        let place = format!("{}/.well-known/openid-configuration", self.url.trim_end_matches('/'));
        let Discovery { issuer, jwks_uri } = self.get(&place).await?;
        if issuer != self.url {
            return Err(format!("it calls itself {issuer:?}"));
        }
        if !is_private_channel(&jwks_uri) {
            return Err(format!("they are at {jwks_uri:?}, with no TLS"));
        }
        let Published { keys } = self.get(&jwks_uri).await?;
        // A key of a kind that is unknown here must not spoil the others.
        let usable = |json: Value| {
            let jwk: Jwk = serde_json::from_value(json).ok()?;
            Some((jwk.common.key_id.clone(), DecodingKey::from_jwk(&jwk).ok()?))
        };
        Ok(Fetched { at: Instant::now(), keys: keys.into_iter().filter_map(usable).collect() })
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, String> {
        let url = Url::parse(url).map_err(|error| error.to_string())?;
        let request = self.client.to(url.host_str()).get(url).timeout(PATIENCE);
        let answer = async { request.send().await?.error_for_status()?.json().await };
        answer.await.map_err(|error: reqwest::Error| describe(&error))
    }
}

/// Whether nobody on the way could change what comes from there.
pub fn is_private_channel(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || url.scheme() == "http" && is_loopback
}
