//! AWS KMS, of which two calls are needed.

#[cfg(feature = "kms")]
mod api;

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use serde_json::{Value, json};

pub const SCHEME: &str = "awskms";

#[derive(Clone, Debug, Default)]
pub struct Kms {
    /// An id, `alias/NAME` or an ARN.
    key: String,
    region: Option<String>,
    pub profile: Option<String>,
    pub endpoint: Option<String>,
    /// What a ciphertext is bound to.
    context: BTreeMap<String, String>,
    /// Leave it to KMS to find the key of a ciphertext, since an alias may have moved on.
    takes_any_key: bool,
}

impl Kms {
    /// Reads `KEY?region=…`.
    pub fn parse(text: &str, for_pulumi: bool) -> Result<Self, String> {
        let (key, query) = text.split_once('?').unwrap_or((text, ""));
        let mut kms = Self {
            key: key.trim_start_matches('/').into(),
            takes_any_key: for_pulumi,
            ..Self::default()
        };
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            match &*name {
                "region" => kms.region = Some(value.into()),
                "profile" => kms.profile = Some(value.into()),
                "endpoint" => kms.endpoint = Some(value.into()),
                // These choose among the ways in which Pulumi would make the call.
                "awssdk" | "hostname_immutable" | "disableSSL" if for_pulumi => {}
                _ if for_pulumi && let Some(key) = name.strip_prefix("context_") => {
                    kms.context.insert(key.into(), value.into());
                }
                _ => return Err("its parameters are `region`, `profile` and `endpoint`".into()),
            }
        }
        if let Some(host) = kms.endpoint.as_mut().filter(|it| !it.contains("://")) {
            host.insert_str(
                0,
                if query.contains("disableSSL=true") { "http://" } else { "https://" },
            );
        }
        if let Some(arn) = kms.key.strip_prefix("arn:") {
            kms.region = arn.split(':').nth(2).map(String::from);
        }
        let is_word = |text: &str| text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
        if kms.key.is_empty() || !kms.region.as_deref().is_none_or(is_word) {
            return Err(
                "write it as awskms://alias/NAME?region=REGION, or with an id or ARN".into()
            );
        }
        Ok(kms)
    }

    /// Also gives the key by its ARN.
    pub async fn encrypt(&self, plain: &[u8]) -> Result<(Vec<u8>, Self), String> {
        let request = json!({"KeyId": self.key, "Plaintext": BASE64.encode(plain)});
        let answer = self.call("Encrypt", request).await?;
        let exact = Self::parse(answer["KeyId"].as_str().unwrap_or(&self.key), false)?;
        let region = exact.region.or(self.region.clone());
        Ok((bytes(&answer["CiphertextBlob"])?, Self { key: exact.key, region, ..self.clone() }))
    }

    pub async fn decrypt(&self, encrypted: &[u8]) -> Result<Vec<u8>, String> {
        let mut request = json!({"CiphertextBlob": BASE64.encode(encrypted)});
        if !self.takes_any_key {
            request["KeyId"] = self.key.as_str().into();
        }
        bytes(&self.call("Decrypt", request).await?["Plaintext"])
    }

    async fn call(&self, action: &str, mut request: Value) -> Result<Value, String> {
        if !self.context.is_empty() {
            request["EncryptionContext"] = json!(self.context);
        }
        #[cfg(feature = "kms")]
        return api::call(self, action, request).await;
        #[cfg(not(feature = "kms"))]
        Err(resmon_model::left_out(&format!("KMS, to call {action} with")))
    }
}

impl fmt::Display for Kms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.region {
            _ if self.key.starts_with("arn:") => write!(f, "{SCHEME}:///{}", self.key),
            Some(region) => write!(f, "{SCHEME}://{}?region={region}", self.key),
            None => write!(f, "{SCHEME}://{}", self.key),
        }
    }
}

fn bytes(field: &Value) -> Result<Vec<u8>, String> {
    let decoded = field.as_str().and_then(|text| BASE64.decode(text).ok());
    decoded.ok_or_else(|| "the answer is not one of KMS's".into())
}
