//! Downloads.

use std::fs::File;
use std::io::{Seek, Write};
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::{At, Error, LARGEST_PLUGIN};

const LARGEST_DOCUMENT: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Web {
    client: Client,
    /// A bearer token, and the one host that it is sent to.
    token: Option<(String, String)>,
}

/// A download in a file that has no name, so that nothing is left behind.
pub(crate) struct Archive {
    pub(crate) file: File,
    name: String,
    sha256: String,
}

impl Web {
    /// A client for `origin` and whatever it points to. What starts on HTTPS stays on HTTPS.
    pub(crate) fn new(origin: &Url) -> Result<Self, Error> {
        // This fails only if another part of the program was first.
        #[allow(deprecated, reason = "ring is the one backend in this workspace")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let mut builder = Client::builder()
            .user_agent(concat!("resmon/", env!("CARGO_PKG_VERSION")))
            .https_only(origin.scheme() == "https")
            .connect_timeout(PATIENCE)
            .read_timeout(PATIENCE);
        if is_loopback(origin) {
            builder = builder.no_proxy();
        }
        Ok(Self { client: builder.build().map_err(|error| broke(origin, error))?, token: None })
    }

    pub(crate) fn with_token(self, host: &str, token: Option<String>) -> Self {
        Self { token: token.map(|token| (host.into(), token)), ..self }
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<T, Error> {
        serde_json::from_slice(&self.bytes(url).await?)
            .map_err(|error| failed(url, format!("its answer is not what was expected: {error}")))
    }

    pub(crate) async fn bytes(&self, url: &Url) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        let keep = |chunk: &[u8]| {
            body.extend_from_slice(chunk);
            Ok(())
        };
        receive(url, self.get(url), LARGEST_DOCUMENT, keep).await?;
        Ok(body)
    }

    pub(crate) async fn archive(&self, url: &Url, folder: &Path) -> Result<Archive, Error> {
        std::fs::create_dir_all(folder).at(folder)?;
        let mut file = tempfile::tempfile_in(folder).at(folder)?;
        let mut digest = Sha256::new();
        let keep = |chunk: &[u8]| {
            digest.update(chunk);
            file.write_all(chunk).at(folder)
        };
        let request = self.get(url).header(ACCEPT, "application/octet-stream");
        receive(url, request, LARGEST_PLUGIN, keep).await?;
        file.rewind().at(folder)?;
        Ok(Archive { file, name: shown(url), sha256: hex::encode(digest.finalize()) })
    }

    fn get(&self, url: &Url) -> RequestBuilder {
        let request = self.client.get(url.clone());
        match &self.token {
            Some((host, token)) if url.host_str() == Some(host) => request.bearer_auth(token),
            _ => request,
        }
    }
}

impl Archive {
    pub(crate) fn verify(&self, expected: &str) -> Result<(), Error> {
        if self.sha256.eq_ignore_ascii_case(expected.trim_start_matches("sha256:")) {
            return Ok(());
        }
        Err(Error::Untrusted(format!(
            "the checksum of {} is {}, not {}",
            self.name,
            self.sha256,
            expected.escape_debug()
        )))
    }
}

async fn receive(
    url: &Url,
    request: RequestBuilder,
    limit: u64,
    mut keep: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut response = successful(url, request.send().await.map_err(|error| broke(url, error))?)?;
    let mut size = 0;
    while let Some(chunk) = response.chunk().await.map_err(|error| broke(url, error))? {
        size += chunk.len() as u64;
        if size > limit {
            return Err(failed(url, format!("it is larger than {} MiB", limit >> 20)));
        }
        keep(&chunk)?;
    }
    Ok(())
}

fn successful(url: &Url, response: Response) -> Result<Response, Error> {
    match response.status() {
        status if status.is_success() => Ok(response),
        StatusCode::NOT_FOUND => Err(Error::NotFound(format!("{} does not exist", shown(url)))),
        status => Err(failed(url, format!("the server answered {status}"))),
    }
}

pub(crate) fn parse_url(text: &str) -> Result<Url, Error> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::Request(format!("{text:?} is not an http:// or https:// URL")))
}

/// The URL of a bare host: HTTPS, but for this machine, which has no certificate.
pub(crate) fn host_url(host: &str) -> Result<Url, Error> {
    let plain = parse_url(&format!("http://{host}/"))?;
    if is_loopback(&plain) { Ok(plain) } else { parse_url(&format!("https://{host}/")) }
}

/// Resolves a link that was found at `base`.
pub(crate) fn follow(base: &Url, link: &str) -> Result<Url, Error> {
    base.join(link).map_err(|error| failed(base, format!("its link {link:?} is broken: {error}")))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Leaves out the password and the query, which may be a credential.
fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

fn broke(url: &Url, error: reqwest::Error) -> Error {
    let error: &dyn std::error::Error = &error.without_url();
    let causes = std::iter::successors(Some(error), |error| error.source());
    failed(url, causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

fn failed(url: &Url, problem: String) -> Error {
    Error::Download { url: shown(url), problem }
}
