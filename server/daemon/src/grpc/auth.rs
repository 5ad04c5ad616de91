//! Who is calling. Every service but health asks.

use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use http::request::Parts;
use resmon_identity::{AccessFile, Rejection};
use resmon_lobby::Visitor;
use resmon_service::{Caller, Service};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::{Request, Status};
use tower::ServiceExt;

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
    pub fn read(file: Option<&Path>, access: Option<&AccessFile>) -> Result<Option<Self>, Error> {
        let Some(text) = file.map(read_file).transpose()?.or_else(|| variable("RESMON_TOKEN"))
        else {
            return Ok(None);
        };
        let text = text.trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            let how = "make one with `openssl rand -hex 32`";
            return Err(Error(format!("the token must be one word of printable ASCII: {how}")));
        }
        // A sidecar inherits its job's variables, and would make that job an admin.
        if access.is_some_and(|it| it.is_about(text)) {
            return Err(Error(
                "RESMON_TOKEN or --token-file would be an admin's, but has the token of a caller \
                 whom the access file gives a role: unset it for the daemon"
                    .into(),
            ));
        }
        if text.len() < SHORT_TOKEN {
            tracing::warn!("the token has fewer than {SHORT_TOKEN} characters, so can be guessed");
        }
        Ok(Some(Self(Sha256::digest(text).into())))
    }

    fn is(&self, token: &str) -> bool {
        Sha256::digest(token).as_slice().ct_eq(&self.0).into()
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
#[derive(Clone)]
pub enum Admission {
    /// The socket has turned away all but the daemon's own user.
    OwnersSocket,
    /// With one or both.
    Tokens { single: Option<Token>, file: Option<Arc<AccessFile>> },
}

/// Finds out who a call is from.
#[derive(Clone)]
pub struct Doorman {
    pub admission: Admission,
    /// `None` where only schemas are served.
    pub service: Option<Arc<Service>>,
}

impl Doorman {
    async fn identify(&self, headers: &HeaderMap) -> Result<Caller, Status> {
        let Admission::Tokens { single, file } = &self.admission else { return Ok(Caller::Owner) };
        let unknown =
            || Status::unauthenticated("the token is not this daemon's: check RESMON_TOKEN");
        let header = headers.get(AUTHORIZATION).ok_or_else(|| {
            Status::unauthenticated(
                "this daemon needs a token: set RESMON_TOKEN, or send `authorization: Bearer TOKEN`",
            )
        })?;
        let parts = header.to_str().ok().and_then(|it| it.split_once(' '));
        let (_, token) =
            parts.filter(|(it, _)| it.eq_ignore_ascii_case("bearer")).ok_or_else(unknown)?;
        let token = token.trim();
        if let Some((file, service)) = file.as_ref().zip(self.service.as_ref()) {
            service.metrics().access_file_invalid.set((!file.is_valid()).into());
        }
        if single.is_some_and(|it| it.is(token)) {
            return Ok(Caller::TokenHolder);
        }
        if let Some(program) = self.service.as_ref().and_then(|it| it.runs.program_with(token)) {
            return Ok(program);
        }
        match file.as_ref().ok_or_else(unknown)?.identify(token).await {
            Ok(identity) => Ok(Caller::Named(identity.into())),
            Err(Rejection::Unknown) => Err(unknown()),
            Err(Rejection::Invalid(why)) => Err(Status::unauthenticated(why)),
            Err(Rejection::NoRole(why)) => Err(Status::permission_denied(why)),
            Err(Rejection::Unavailable(why)) => Err(Status::unavailable(why)),
        }
    }

    /// Attaches the call's [`Caller`]. With `is_open`, one that has none is let through too.
    async fn admit(&self, request: &mut Parts, is_open: bool) -> Result<(), Status> {
        let visitor = request.extensions.get::<Visitor>().cloned();
        match self.identify(&request.headers).await {
            Ok(caller) => {
                visitor.inspect(|it| it.admit());
                request.extensions.insert(caller);
                Ok(())
            }
            Err(_) if is_open => {
                match visitor.is_some_and(|it| it.count_call() > MOST_HEALTH_CALLS) {
                    true => Err(Status::resource_exhausted(
                        "too many calls with no token: connect again",
                    )),
                    false => Ok(()),
                }
            }
            Err(refusal) => {
                tracing::info!(why = refusal.message(), "a token is refused");
                self.service.iter().for_each(|it| _ = it.metrics().unauthenticated.inc());
                Err(refusal)
            }
        }
    }

    pub fn guard<S>(&self, inner: S) -> Guarded<S> {
        Guarded { inner, doorman: self.clone(), is_open: false }
    }

    /// Lets anyone in. A token is still noted, since it keeps a connection open.
    pub fn watch<S>(&self, inner: S) -> Guarded<S> {
        Guarded { is_open: true, ..self.guard(inner) }
    }
}

/// Not one of tonic's interceptors, which could not wait for an issuer's keys.
#[derive(Clone)]
pub struct Guarded<S> {
    inner: S,
    doorman: Doorman,
    is_open: bool,
}

impl<S: NamedService> NamedService for Guarded<S> {
    const NAME: &str = S::NAME;
}

impl<S> tower::Service<http::Request<Body>> for Guarded<S>
where
    S: tower::Service<http::Request<Body>, Response = http::Response<Body>, Future: Send>,
    S: Clone + Send + 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let (Self { inner, doorman, is_open }, (mut parts, body)) =
            (self.clone(), request.into_parts());
        Box::pin(async move {
            match doorman.admit(&mut parts, is_open).await {
                Ok(()) => inner.oneshot(http::Request::from_parts(parts, body)).await,
                Err(refusal) => Ok(refusal.into_http()),
            }
        })
    }
}

/// A service that was routed without a [`Doorman`] serves no one.
pub fn caller<T>(request: &Request<T>) -> Result<Caller, Status> {
    let caller = request.extensions().get().cloned();
    caller.ok_or_else(|| Status::unauthenticated("the call was not authenticated"))
}
