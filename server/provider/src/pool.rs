//! The processes that wait between runs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures::future::join_all;
use resmon_model::call::ProviderSpec;
use tokio::time::Instant;

use crate::instance::Instance;
use crate::{Context, Host};

/// How long a process waits for another run.
const LONGEST_IDLE: Duration = Duration::from_secs(300);

/// Starts providers, and keeps some warm for later runs. A run uses it through a
/// [`Session`](crate::Session).
pub struct Pool {
    pub(crate) host: Arc<dyn Host>,
    capacity: usize,
    /// By package, oldest first.
    warm: DashMap<String, Vec<Warm>>,
}

struct Warm {
    instance: Arc<Instance>,
    environment: BTreeMap<String, String>,
    directory: PathBuf,
    lock: Option<Arc<resmon_model::ProviderLock>>,
    since: Instant,
}

impl Warm {
    fn ran_in(&self, context: &Context) -> bool {
        (&self.environment, &self.directory) == (&context.environment, &context.directory)
            && self.lock == context.lock
    }
}

impl Pool {
    /// At most `capacity` processes are kept warm.
    pub fn new(host: Arc<dyn Host>, capacity: usize) -> Self {
        Self { host, capacity, warm: DashMap::new() }
    }

    /// Ends the processes that have waited too long. Call it now and then.
    pub async fn end_idle(&self) {
        self.end_where(|warm| warm.since.elapsed() >= LONGEST_IDLE).await;
    }

    pub async fn end_all(&self) {
        self.end_where(|_| true).await;
    }

    /// Ends the processes that a run could take, if their binary has been superseded.
    pub(crate) async fn end_outdated(&self, package: &str, context: &Context) {
        let mut candidates = Vec::new();
        if let Some(waiting) = self.warm.get(package) {
            let here = waiting.iter().filter(|warm| warm.ran_in(context));
            candidates.extend(here.map(|warm| warm.instance.clone()));
        }
        for instance in candidates {
            if !instance.is_current(context).await {
                self.end_where(|warm| Arc::ptr_eq(&warm.instance, &instance)).await;
            }
        }
    }

    /// Takes out a process that passes `fits` and ran in the same place as `context`.
    pub(crate) fn take(
        &self,
        spec: &ProviderSpec,
        context: &Context,
        fits: impl Fn(&Instance) -> bool,
    ) -> Option<Arc<Instance>> {
        let mut waiting = self.warm.get_mut(spec.urn.package())?;
        let index = waiting.iter().rposition(|warm| {
            warm.ran_in(context) && fits(&warm.instance) && warm.instance.reassign(context)
        })?;
        Some(waiting.remove(index).instance)
    }

    /// Keeps a process that its run has finished with, or ends it.
    pub(crate) async fn give_back(&self, package: &str, instance: Arc<Instance>, run: &Context) {
        if self.capacity == 0 || !instance.reassign(run) || !instance.is_current(run).await {
            return instance.shut_down().await;
        }
        self.warm.entry(package.into()).or_default().push(Warm {
            instance,
            environment: run.environment.clone(),
            directory: run.directory.clone(),
            lock: run.lock.clone(),
            since: Instant::now(),
        });
        let mut ages = Vec::new();
        self.warm.iter().for_each(|waiting| ages.extend(waiting.iter().map(|warm| warm.since)));
        ages.sort_unstable();
        if let Some(&newest_to_go) = ages.iter().rev().nth(self.capacity) {
            self.end_where(|warm| warm.since <= newest_to_go).await;
        }
    }

    async fn end_where(&self, test: impl Fn(&Warm) -> bool) {
        let mut leaving = Vec::new();
        self.warm.retain(|_, waiting| {
            leaving.extend(waiting.extract_if(.., |warm| test(warm)));
            !waiting.is_empty()
        });
        join_all(leaving.iter().map(|warm| warm.instance.shut_down())).await;
    }
}
