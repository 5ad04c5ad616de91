//! Downloads.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::net::IpAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::{At, Error, LARGEST_PLUGIN, Listener, Notice};

const LARGEST_DOCUMENT: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(60);
const BETWEEN_REPORTS: Duration = Duration::from_secs(5);
/// One before each retry.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Web<'a> {
    client: Client,
    /// The one server that the login is sent to.
    origin: Url,
    login: Login,
    listener: Listener<'a>,
}

#[derive(Clone, Default)]
pub(crate) struct Login {
    pub(crate) token: Option<String>,
    /// Where the user would put one. Empty if there is no such place.
    pub(crate) variable: String,
}

/// An open archive. A download has no name on disk, so that nothing is left behind.
pub(crate) struct Archive {
    pub(crate) file: File,
    pub(crate) name: String,
    pub(crate) sha256: String,
}

/// A failed attempt.
struct Setback {
    error: Error,
    /// The least to wait before another. `None` if that would fail too.
    pause: Option<Duration>,
}

impl<'a> Web<'a> {
    /// A client for `origin` and whatever it points to. What starts on HTTPS stays on HTTPS.
    pub(crate) fn new(origin: &Url, login: Login, listener: Listener<'a>) -> Result<Self, Error> {
        let mut builder = resmon_https::builder()
            .https_only(origin.scheme() == "https")
            .referer(false)
            .connect_timeout(PATIENCE)
            .read_timeout(PATIENCE);
        if is_loopback(origin) {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(|error| broke(origin, error))?;
        Ok(Self { client, origin: origin.clone(), login, listener })
    }

    /// Whether the origin takes a request. One that wants HTTPS hangs up on HTTP, or calls it bad.
    pub(crate) async fn is_understood(&self, url: &Url) -> bool {
        let answer = self.client.get(url.clone()).send().await;
        answer.is_ok_and(|answer| answer.status() != StatusCode::BAD_REQUEST)
    }

    pub(crate) fn warn(&self, text: String) {
        (self.listener)(Notice::Warning(text));
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<T, Error> {
        serde_json::from_slice(&self.bytes(url).await?)
            .map_err(|error| failed(url, format!("its answer is not what was expected: {error}")))
    }

    pub(crate) async fn bytes(&self, url: &Url) -> Result<Vec<u8>, Error> {
        self.retry(async || {
            let mut response = self.get(url, "*/*").await?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(|error| cut(url, error))? {
                body.extend_from_slice(&chunk);
                within(LARGEST_DOCUMENT, body.len() as u64, url)?;
            }
            Ok(body)
        })
        .await
    }

    pub(crate) async fn archive(&self, url: &Url, folder: &Path) -> Result<Archive, Error> {
        std::fs::create_dir_all(folder).at(folder)?;
        self.retry(async || {
            let mut response = self.get(url, "application/octet-stream").await?;
            let mut file = tempfile::tempfile_in(folder).at(folder)?;
            let (mut digest, size) = (Sha256::new(), response.content_length());
            let report = |received| {
                (self.listener)(Notice::Progress { url: shown(url), received, size });
                Instant::now()
            };
            let (mut received, mut reported) = (0, report(0));
            while let Some(chunk) = response.chunk().await.map_err(|error| cut(url, error))? {
                received += chunk.len() as u64;
                within(LARGEST_PLUGIN, received, url)?;
                digest.update(&chunk);
                file.write_all(&chunk).at(folder)?;
                if reported.elapsed() > BETWEEN_REPORTS {
                    reported = report(received);
                }
            }
            file.rewind().at(folder)?;
            Ok(Archive { file, name: shown(url), sha256: hex::encode(digest.finalize()) })
        })
        .await
    }

    async fn retry<T>(&self, attempt: impl AsyncFn() -> Result<T, Setback>) -> Result<T, Error> {
        for usual in PAUSES {
            match attempt().await {
                Err(Setback { error, pause: Some(asked) }) => {
                    self.warn(format!("{error}. Trying again"));
                    tokio::time::sleep(asked.max(usual)).await;
                }
                outcome => return outcome.map_err(|setback| setback.error),
            }
        }
        attempt().await.map_err(|setback| setback.error)
    }

    async fn get(&self, url: &Url, accepted: &str) -> Result<Response, Setback> {
        let mut request = self.client.get(url.clone()).header(ACCEPT, accepted);
        if let Some(token) = self.login.token.as_ref().filter(|_| self.is_origin(url)) {
            request = request.bearer_auth(token.trim());
        }
        let response = request.send().await.map_err(|error| cut(url, error))?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.refusal(url, &response))
        }
    }

    fn is_origin(&self, url: &Url) -> bool {
        url.origin() == self.origin.origin()
    }

    fn refusal(&self, url: &Url, response: &Response) -> Setback {
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let (status, Login { token, variable }) = (response.status(), &self.login);
        let advice =
            |text| if variable.is_empty() || !self.is_origin(url) { String::new() } else { text };
        let answered = format!("the server answered {status}");
        let (problem, pause) = match status.as_u16() {
            404 => return Error::NotFound(format!("{} does not exist", shown(url))).into(),
            403 | 429 if header("x-ratelimit-remaining") == Some("0") => {
                let raise = token.is_none().then(|| format!(", or put a token in {variable}"));
                let raise = advice(raise.unwrap_or_default());
                (format!("the server's rate limit is used up. Try again later{raise}"), None)
            }
            401 | 403 => {
                (answered + &advice(format!(". Put a token that it accepts in {variable}")), None)
            }
            408 | 429 | 500.. => {
                let seconds = header(RETRY_AFTER.as_str()).and_then(|text| text.parse().ok());
                let asked = Duration::from_secs(seconds.unwrap_or(0));
                (answered, Some(asked).filter(|asked| *asked <= LONGEST_PAUSE))
            }
            _ => (answered, None),
        };
        Setback { error: failed(url, problem), pause }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { error, pause: None }
    }
}

impl Archive {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let read = || {
            let mut file = File::open(path)?;
            let sha256 = sha256(&mut file)?;
            file.rewind()?;
            Ok(Self { file, name: path.display().to_string(), sha256 })
        };
        read().map_err(|problem| Error::Unreadable { path: path.into(), problem })
    }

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

/// In hex.
pub(crate) fn sha256(file: &mut File) -> io::Result<String> {
    let (mut digest, mut buffer) = (Sha256::new(), vec![0; 1 << 18]);
    loop {
        match io::Read::read(file, &mut buffer)? {
            0 => return Ok(hex::encode(digest.finalize())),
            size => digest.update(&buffer[..size]),
        }
    }
}

fn within(limit: u64, size: u64, url: &Url) -> Result<(), Error> {
    if size > limit {
        return Err(failed(url, format!("it is larger than {} MiB", limit >> 20)));
    }
    Ok(())
}

/// A connection that was made and then lost is worth another try.
fn cut(url: &Url, error: reqwest::Error) -> Setback {
    let lasts =
        error.is_connect() || error.is_builder() || error.is_redirect() || error.is_timeout();
    Setback { error: broke(url, error), pause: (!lasts).then_some(Duration::ZERO) }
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

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Leaves out the password and the query, which may be a credential.
pub(crate) fn shown(url: &Url) -> String {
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
