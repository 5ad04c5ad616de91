//! Ephemeral resources, such as a token or a tunnel. Each is kept open until its run ends.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use resmon_model::conventions::TYPES_KEY;
use resmon_model::{Properties, Value};
use resmon_proto_terraform::{EphemeralRequest, Handle, Moment};
use resmon_provider::Result;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::catalog::Kind;
use crate::codec::encode;
use crate::data::Data;
use crate::diagnostics::{Log, errors};
use crate::plugin::Plugin;
use crate::propose::propose;
use crate::provider::{TerraformProvider, checked_config};
use crate::record::outputs_of;
use crate::secrets::Secrets;

/// How long the end of a run waits for all of a provider's to close.
const CLOSE_PATIENCE: Duration = Duration::from_secs(30);
/// Bounds the calls to a provider that keeps naming a time in the past.
const SHORTEST_LEASE: Duration = Duration::from_millis(100);

/// Those that are open, oldest first.
#[derive(Default)]
pub(crate) struct Ephemerals(Mutex<Vec<Open>>);

struct Open {
    /// Dropping it has the keeper close the resource.
    hold: oneshot::Sender<()>,
    keeper: JoinHandle<()>,
}

impl Ephemerals {
    pub async fn open(
        &self,
        provider: &TerraformProvider,
        token: &str,
        arguments: &Properties,
    ) -> Result<Properties> {
        let (name, schema) = provider.look_up(Kind::Ephemeral, token)?;
        let config = checked_config(arguments, &schema.shape, &format!("arguments for {name}"))?;
        let request = EphemeralRequest { r#type: name.into(), config: Some(encode(&config)) };
        let verdict = provider.plugin.validate_ephemeral(request.clone()).await;
        provider.heed(None, &provider.reply(verdict).await?.diagnostics).await?;
        let result = if config.has_unknown() {
            propose(&schema.shape, &Data::Unknown, &config)
        } else {
            let reply = provider.reply(provider.plugin.open(request).await).await?;
            provider.heed(None, &reply.diagnostics).await?;
            let keeper = Keeper {
                plugin: provider.plugin.clone(),
                log: provider.log.clone(),
                handle: Handle { r#type: name.into(), private: reply.private },
            };
            let (hold, released) = oneshot::channel();
            let keeper = tokio::spawn(keeper.keep(reply.renew_at, released));
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(Open { hold, keeper });
            provider.decode(reply.result.as_ref(), &schema.shape)?
        };
        if result.is_null() {
            return Err(provider.misbehaved(&format!("opened {name}, but gave no result")));
        }
        let mut outputs = outputs_of(result, &schema.shape, &Secrets::default());
        for (_, output) in outputs.iter_mut().filter(|(name, _)| *name != TYPES_KEY) {
            *output = Value::secret(output.without_secrets());
        }
        Ok(outputs)
    }

    /// The newest goes first, since it may have been opened with what an older one gave.
    pub async fn close_all(&self) {
        let open = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let in_turn = async {
            for Open { hold, keeper } in open.into_iter().rev() {
                drop(hold);
                keeper.await.ok();
            }
        };
        if timeout(CLOSE_PATIENCE, in_turn).await.is_err() {
            tracing::warn!("a provider did not close its ephemeral resources in time");
        }
    }
}

struct Keeper {
    plugin: Arc<Plugin>,
    log: Arc<Log>,
    handle: Handle,
}

impl Keeper {
    async fn keep(mut self, renew_at: Option<Moment>, mut released: oneshot::Receiver<()>) {
        tokio::select! {
            () = self.renew(renew_at) => { released.await.ok(); }
            _ = &mut released => {}
        }
        let problem = match self.plugin.close(self.handle.clone()).await {
            Ok(verdict) => errors(&verdict.diagnostics),
            Err(status) => Some(self.plugin.explain(&status).await),
        };
        // The run is over, and with it the masking of secrets in what a provider says.
        if problem.is_some() {
            tracing::warn!(r#type = self.handle.r#type, "an ephemeral resource was not closed");
        }
    }

    /// Returns once it needs no more renewing, or that has failed.
    async fn renew(&mut self, mut due: Option<Moment>) {
        while let Some(moment) = due.take() {
            sleep(time_until(moment).max(SHORTEST_LEASE)).await;
            let problem = match self.plugin.renew(self.handle.clone()).await {
                Ok(reply) => {
                    let problem = self.log.sift(None, &reply.diagnostics).await;
                    if problem.is_none() {
                        (due, self.handle.private) = (reply.renew_at, reply.private);
                    }
                    problem
                }
                Err(status) => Some(format!("the provider {}", self.plugin.explain(&status).await)),
            };
            if let Some(problem) = problem {
                let name = &self.handle.r#type;
                let warning =
                    format!("the ephemeral {name} was not renewed, and may expire: {problem}");
                self.log.warn(None, warning).await;
            }
        }
    }
}

fn time_until(Moment { seconds, nanos }: Moment) -> Duration {
    let due = Duration::from_secs(seconds.try_into().unwrap_or(0))
        + Duration::from_nanos(nanos.try_into().unwrap_or(0));
    due.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}
