//! HTTP clients that trust what the system trusts.

mod trust;

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, redirect};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

pub fn builder() -> ClientBuilder {
    builder_trusting(Vec::new())
}

fn builder_trusting(more: Vec<CertificateDer<'static>>) -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("resmon/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(trust::settings(more))
}

/// For requests that carry credentials, which must follow no redirect.
#[derive(Clone, Debug)]
pub struct ApiClient {
    direct: Client,
    proxied: Client,
}

impl ApiClient {
    /// The environment variable `authorities` may name a PEM file with more of those to trust.
    pub fn new(authorities: &str, connect_timeout: Duration) -> Result<Self, String> {
        let more = match std::env::var_os(authorities).filter(|file| !file.is_empty()) {
            Some(file) => (CertificateDer::pem_file_iter(file).and_then(Iterator::collect))
                .map_err(|error| {
                    format!("cannot read the file that {authorities} names: {error}")
                })?,
            None => Vec::new(),
        };
        let builder = || {
            builder_trusting(more.clone())
                .redirect(redirect::Policy::none())
                .connect_timeout(connect_timeout)
        };
        let build = |builder: ClientBuilder| builder.build().map_err(|error| describe(&error));
        Ok(Self { direct: build(builder().no_proxy())?, proxied: build(builder())? })
    }

    /// A proxy would take a loopback or link-local address for one of its own.
    pub fn to(&self, host: Option<&str>) -> &Client {
        let host = host.unwrap_or_default().trim_matches(['[', ']']);
        let is_near = match host.parse() {
            Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_link_local(),
            Ok(address) => address.is_loopback(),
            Err(_) => host == "localhost",
        };
        if is_near { &self.direct } else { &self.proxied }
    }
}

/// An error with its causes, since the last of those is often the only one that says anything.
pub fn describe(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&error| error.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
