//! Who is calling. Every service but health asks.

use std::path::Path;

use prometheus_client::metrics::counter::Counter;
use resmon_lobby::Visitor;
use resmon_service::Caller;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::service::Interceptor;
use tonic::{Request, Status};

use crate::Error;
use crate::server::settings::variable;

const SHORT_TOKEN: usize = 16;
/// A health call can stay open, so a connection with no token gets only so many.
const MOST_HEALTH_CALLS: u32 = 200;

/// Digests are compared, so that the time taken shows not even the token's length.
#[derive(Clone, Copy)]
pub struct Token([u8; 32]);

impl Token {
    /// From the file if one is named, and otherwise from `RESMON_TOKEN`.
    pub fn read(file: Option<&Path>) -> Result<Option<Self>, Error> {
        let Some(text) = file.map(read_file).transpose()?.or_else(|| variable("RESMON_TOKEN"))
        else {
            return Ok(None);
        };
        let text = text.trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            let how = "make one with `openssl rand -hex 32`";
            return Err(Error(format!("the token must be one word of printable ASCII: {how}")));
        }
        if text.len() < SHORT_TOKEN {
            tracing::warn!("the token has fewer than {SHORT_TOKEN} characters, so can be guessed");
        }
        Ok(Some(Self(Sha256::digest(text).into())))
    }

    fn accepts(&self, header: &str) -> bool {
        header.split_once(' ').is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && Sha256::digest(token.trim()).as_slice().ct_eq(&self.0).into()
        })
    }
}

fn read_file(path: &Path) -> Result<String, Error> {
    let unreadable =
        |why: String| Error(format!("cannot read the token in {}: {why}", path.display()));
    let bytes = std::fs::read(path).map_err(|why| unreadable(why.to_string()))?;
    let text = resmon_model::decode_file(&bytes).map_err(|why| unreadable(why.to_string()))?;
    Ok(text.into_owned())
}

/// How a listener's clients show who they are.
#[derive(Clone, Copy)]
pub enum Admission {
    /// The socket has turned away all but the daemon's own user.
    OwnersSocket,
    Token(Token),
}

impl Admission {
    fn identify(&self, request: &Request<()>) -> Result<Caller, &'static str> {
        let Self::Token(token) = self else { return Ok(Caller::Owner) };
        match request.metadata().get("authorization") {
            Some(header) if header.to_str().is_ok_and(|it| token.accepts(it)) => {
                if let Some(visitor) = request.extensions().get::<Visitor>() {
                    visitor.admit();
                }
                Ok(Caller::TokenHolder)
            }
            Some(_) => Err("the token is not this daemon's: check RESMON_TOKEN"),
            None => Err(
                "this daemon needs a token: set RESMON_TOKEN, or send `authorization: Bearer TOKEN`",
            ),
        }
    }
}

/// Refuses a call, or attaches its [`Caller`].
#[derive(Clone)]
pub struct Guard {
    pub admission: Admission,
    pub refusals: Counter,
}

impl Interceptor for Guard {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        match self.admission.identify(&request) {
            Ok(caller) => {
                request.extensions_mut().insert(caller);
                Ok(request)
            }
            Err(problem) => {
                self.refusals.inc();
                Err(Status::unauthenticated(problem))
            }
        }
    }
}

/// Lets anyone ask for health. A token is still noted, since it keeps a connection open.
#[derive(Clone)]
pub struct HealthGuard(pub Admission);

impl Interceptor for HealthGuard {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        _ = self.0.identify(&request);
        match request.extensions().get::<Visitor>() {
            Some(visitor) if visitor.count_call() > MOST_HEALTH_CALLS => {
                Err(Status::resource_exhausted("too many calls with no token: connect again"))
            }
            _ => Ok(request),
        }
    }
}

/// A service that was routed without a [`Guard`] serves no one.
pub fn caller<T>(request: &Request<T>) -> Result<Caller, Status> {
    let caller = request.extensions().get().cloned();
    caller.ok_or_else(|| Status::unauthenticated("the call was not authenticated"))
}
