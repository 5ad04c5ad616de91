//! What an `s3://`, `gs://` or `az://` URL asks for. It holds no credentials, and no message quotes
//! it, in case someone has put them there.

use std::collections::BTreeMap;
use std::time::Duration;

use object_store::path::Path;

use crate::StoreError;
use crate::backend::url::{invalid, parse_term};

/// The parameters that tell one store from another.
const TELLING: [&str; 2] = ["account", "endpoint"];

#[derive(Clone, Copy)]
pub enum Cloud {
    Aws,
    Google,
    Azure,
}

pub struct Address {
    pub cloud: Cloud,
    pub bucket: String,
    pub prefix: Path,
    pub term: Duration,
    scheme: &'static str,
    parameters: BTreeMap<String, String>,
}

impl Address {
    /// `None` if it is not a bucket's URL.
    pub fn parse(text: &str) -> Result<Option<Self>, StoreError> {
        let (cloud, scheme, known, rest): (_, _, &[&str], _) = match text.split_once("://") {
            Some(("s3", rest)) => (Cloud::Aws, "s3", &["region", "profile", "endpoint"], rest),
            Some(("gs", rest)) => (Cloud::Google, "gs", &["endpoint"], rest),
            Some(("az", rest)) => (Cloud::Azure, "az", &["account", "endpoint"], rest),
            _ => return Ok(None),
        };
        if rest.contains('@') {
            return Err(invalid("it takes no user or password: use the cloud's usual variables"));
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !bucket.starts_with(char::is_alphanumeric) || !bucket.chars().all(is_allowed) {
            return Err(invalid(&format!(
                "write it as {scheme}://BUCKET/PREFIX, with any other server in ?endpoint=URL"
            )));
        }
        let prefix = Path::from_url_path(prefix).ok().filter(|_| !prefix.contains(['&', '#']));
        let prefix =
            prefix.ok_or_else(|| invalid("its prefix has `&`, `#`, `..` or an empty part"))?;
        let mut parameters: BTreeMap<_, _> =
            url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let term = parse_term(parameters.remove("lease_seconds").as_deref())?;
        if !parameters.keys().all(|name| known.contains(&&**name)) {
            let known = known.join(", ");
            return Err(invalid(&format!("its parameters can be {known} and lease_seconds")));
        }
        parameters.retain(|_, value| !value.is_empty());
        if parameters.get("endpoint").is_some_and(|url| url.contains('@')) {
            return Err(invalid("`endpoint` takes no user or password"));
        }
        let is_web = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        if !parameters.get("endpoint").is_none_or(is_web) {
            return Err(invalid("`endpoint` must start with https:// or http://"));
        }
        Ok(Some(Self { cloud, bucket: bucket.into(), prefix, term, scheme, parameters }))
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    /// The same for all who use one store.
    pub fn name(&self) -> String {
        let pair = |name: &&str| Some(format!("{name}={}", self.parameter(name)?));
        let query = Vec::from_iter(TELLING.iter().filter_map(pair)).join("&");
        [self.place(), query].join("?").trim_end_matches(['?', '/']).into()
    }

    /// With no parameters.
    pub fn place(&self) -> String {
        format!("{}://{}/{}", self.scheme, self.bucket, self.prefix).trim_end_matches('/').into()
    }
}
