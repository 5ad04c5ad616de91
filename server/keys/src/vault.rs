//! The transit engine of Vault or OpenBao.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use resmon_https::{ApiClient, describe};
use serde_json::{Value, json};
use url::Url;

use crate::variable;

pub const SCHEME: &str = "hashivault";
const USUAL_MOUNT: &str = "transit";
const PATIENCE: Duration = Duration::from_secs(20);
const ODD_ANSWER: &str = "the answer is not one of the transit engine's";

#[derive(Clone, Debug)]
pub struct Vault {
    mount: String,
    key: String,
    /// Pulumi has variables of its own for the address and token, which then come first.
    is_pulumis: bool,
}

impl Vault {
    /// Reads `[MOUNT/]KEY`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if !text.split('/').all(is_name) {
            return Err("write it as hashivault://KEY or hashivault://MOUNT/KEY".into());
        }
        let (mount, key) = text.rsplit_once('/').unwrap_or((USUAL_MOUNT, text));
        Ok(Self { mount: mount.into(), key: key.into(), is_pulumis: false })
    }

    /// Reads `KEY[?engine=MOUNT]`.
    pub fn of_pulumi(text: &str) -> Result<Self, String> {
        let vault =
            match text.split_once('?').map(|(key, query)| (key, query.strip_prefix("engine="))) {
                None if !text.contains('/') => Self::parse(text),
                Some((key, Some(mount))) if !key.contains('/') => {
                    Self::parse(&format!("{mount}/{key}"))
                }
                _ => Err("write it as hashivault://KEY or hashivault://KEY?engine=MOUNT".into()),
            };
        Ok(Self { is_pulumis: true, ..vault? })
    }

    pub async fn encrypt(&self, plain: &[u8]) -> Result<Vec<u8>, String> {
        let data = self.call("encrypt", json!({"plaintext": BASE64.encode(plain)})).await?;
        Ok(data["ciphertext"].as_str().ok_or(ODD_ANSWER)?.into())
    }

    pub async fn decrypt(&self, encrypted: &[u8]) -> Result<Vec<u8>, String> {
        let request = json!({"ciphertext": String::from_utf8_lossy(encrypted)});
        let data = self.call("decrypt", request).await?;
        Ok(data["plaintext"]
            .as_str()
            .and_then(|text| BASE64.decode(text).ok())
            .ok_or(ODD_ANSWER)?)
    }

    async fn call(&self, action: &str, body: Value) -> Result<Value, String> {
        let of_pulumi = |name| variable(name).filter(|_| self.is_pulumis);
        let address = of_pulumi("VAULT_SERVER_URL")
            .or(variable("VAULT_ADDR"))
            .ok_or("set VAULT_ADDR to Vault's address")?;
        let Self { mount, key, .. } = self;
        let url =
            Url::parse(&format!("{}/v1/{mount}/{action}/{key}", address.trim_end_matches('/')))
                .map_err(|error| format!("VAULT_ADDR is not a URL: {error}"))?;
        let client = ApiClient::new("VAULT_CACERT", PATIENCE)?;
        let mut request = client.to(url.host_str()).post(url).timeout(PATIENCE).json(&body);
        request = request
            .header("x-vault-token", of_pulumi("VAULT_SERVER_TOKEN").map_or_else(token, Ok)?);
        if let Some(namespace) = variable("VAULT_NAMESPACE") {
            request = request.header("x-vault-namespace", namespace);
        }
        let response = request.send().await.map_err(|error| describe(&error))?;
        let status = response.status();
        let mut answer: Value = response.json().await.unwrap_or_default();
        if status.is_success() {
            return answer.get_mut("data").map(Value::take).ok_or(ODD_ANSWER.into());
        }
        let errors = answer["errors"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let words = Vec::from_iter(errors.flat_map(str::split_whitespace));
        Err(format!("Vault answered {status}: {}", words.join(" ")))
    }
}

impl fmt::Display for Vault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.mount {
            USUAL_MOUNT => write!(f, "{SCHEME}://{}", self.key),
            mount => write!(f, "{SCHEME}://{mount}/{}", self.key),
        }
    }
}

fn token() -> Result<String, &'static str> {
    let of_login = || std::fs::read_to_string(std::env::home_dir()?.join(".vault-token")).ok();
    let token = variable("VAULT_TOKEN").or_else(of_login);
    token.map(|token| token.trim().into()).ok_or("set VAULT_TOKEN, or run `vault login`")
}
