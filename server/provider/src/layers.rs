//! The tower layers between a run and its providers. None of them ever repeats a call.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use resmon_model::call::{ProviderError, ProviderSpec, Reply, Request};
use resmon_model::package_of;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tower::{Service, ServiceExt};

use crate::Result;

/// A provider enforces a resource's timeout itself, and gets this long to say that it has.
const TIMEOUT_GRACE: Duration = Duration::from_secs(30);
/// How long a provider has to answer once it has been asked to give up.
const INTERRUPT_GRACE: Duration = Duration::from_secs(3);

/// The limits on one package or type that need a clock.
#[derive(Clone, Debug)]
pub struct Limit {
    pub scope: String,
    /// The least time between the starts of two calls.
    pub interval: Option<Duration>,
    pub deadline: Option<Duration>,
}

impl Limit {
    fn covers(&self, token: &str) -> bool {
        self.scope == token || self.scope == package_of(token)
    }
}

/// By scope, when the next call may start. Runs that share this keep to one rate between them.
#[derive(Clone, Default)]
pub struct Turns(Arc<Mutex<HashMap<String, Instant>>>);

#[derive(Default)]
pub struct Pacing {
    pub limits: Vec<Limit>,
    pub turns: Turns,
}

/// A request on its way through the layers.
pub(crate) struct Attempt {
    pub spec: Arc<ProviderSpec>,
    pub request: Request,
    /// Set once a request that changes something has gone to the provider.
    pub mutating: Arc<AtomicBool>,
}

impl Attempt {
    fn token(&self) -> &str {
        match &self.request {
            Request::Invoke(invoke) => &invoke.token,
            request => request.urn().unwrap_or(&self.spec.urn).type_token(),
        }
    }

    fn resource_timeout(&self) -> Option<Duration> {
        match &self.request {
            Request::Create(create) => create.timeout,
            Request::Update(update) => update.timeout,
            Request::Delete(delete) => delete.timeout,
            _ => None,
        }
    }
}

pub(crate) trait Inner:
    Service<Attempt, Response = Reply, Error = ProviderError, Future: Send> + Clone + Send + 'static
{
}

impl<S> Inner for S where
    S: Service<Attempt, Response = Reply, Error = ProviderError, Future: Send>
        + Clone
        + Send
        + 'static
{
}

/// Spaces calls out evenly, in the order in which they came.
#[derive(Clone)]
pub(crate) struct Pace<S> {
    inner: S,
    limits: Arc<[Limit]>,
    turns: Turns,
    stopping: CancellationToken,
}

impl<S> Pace<S> {
    pub fn new(inner: S, limits: &[Limit], turns: Turns, stopping: CancellationToken) -> Self {
        Self { inner, limits: limits.into(), turns, stopping }
    }

    /// Books the next turn of the limit on the call's type, or of that on its package.
    fn book(&self, scope: &str) -> Option<Instant> {
        let interval = self.limits.iter().find(|limit| limit.scope == scope)?.interval?;
        let mut turns = self.turns.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let next = turns.entry(scope.into()).or_insert(now);
        let turn = now.max(*next);
        *next = turn + interval;
        (turn > now).then_some(turn)
    }
}

impl<S: Inner> Service<Attempt> for Pace<S> {
    type Response = Reply;
    type Error = ProviderError;
    type Future = BoxFuture<'static, Result<Reply>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, attempt: Attempt) -> Self::Future {
        let pace = self.clone();
        Box::pin(async move {
            // One after the other, so that a slow type holds up no other of its package.
            for scope in [attempt.token(), package_of(attempt.token())] {
                if let Some(turn) = pace.book(scope)
                    && pace.stopping.run_until_cancelled(sleep_until(turn)).await.is_none()
                {
                    return Err(ProviderError::new("not started, because the run is stopping"));
                }
            }
            pace.inner.oneshot(attempt).await
        })
    }
}

/// Stops waiting for a call that has had its time, or that ignores an interrupt.
#[derive(Clone)]
pub(crate) struct Deadline<S> {
    pub inner: S,
    pub limits: Arc<[Limit]>,
    pub interrupted: CancellationToken,
    /// Set once a call has been left running.
    pub abandoned: Arc<AtomicBool>,
}

impl<S> Deadline<S> {
    fn allowance(&self, attempt: &Attempt) -> Option<Duration> {
        let token = attempt.token();
        let limits = self.limits.iter().filter(|it| it.covers(token) && it.deadline.is_some());
        let policy = limits.max_by_key(|limit| limit.scope == token).and_then(|it| it.deadline);
        let own = attempt.resource_timeout().map(|timeout| timeout.saturating_add(TIMEOUT_GRACE));
        policy.into_iter().chain(own).min()
    }
}

impl<S: Inner> Service<Attempt> for Deadline<S> {
    type Response = Reply;
    type Error = ProviderError;
    type Future = BoxFuture<'static, Result<Reply>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, attempt: Attempt) -> Self::Future {
        let allowance = self.allowance(&attempt);
        let Self { inner, interrupted, abandoned, .. } = self.clone();
        let (spec, mutating) = (attempt.spec.clone(), attempt.mutating.clone());
        Box::pin(async move {
            let limit = allowance.unwrap_or(Duration::MAX);
            let why = tokio::select! {
                biased;
                reply = inner.oneshot(attempt) => return reply,
                () = sleep(limit), if allowance.is_some() => {
                    format!("did not answer within its deadline of {limit:?}")
                }
                () = async { interrupted.cancelled().await; sleep(INTERRUPT_GRACE).await } => {
                    "was interrupted, and did not answer".into()
                }
            };
            abandoned.store(true, Ordering::Relaxed);
            let message = format!("provider `{}` {why}", spec.urn.package());
            Err(match mutating.load(Ordering::Relaxed) {
                true => ProviderError::in_doubt(message),
                false => ProviderError::new(message),
            })
        })
    }
}
