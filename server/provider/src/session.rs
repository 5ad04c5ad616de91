//! One run's use of providers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use dashmap::DashMap;
use futures::future::join_all;
use resmon_model::Value;
use resmon_model::call::{ProviderError, ProviderSpec, Reply, Request};
use resmon_model::conventions::is_pure_function;
use resmon_process_group::terminal;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tower::util::BoxCloneSyncService;
use tower::{ServiceBuilder, ServiceExt};

use crate::instance::Instance;
use crate::layers::{Attempt, Deadline, Pace, Pacing};
use crate::refusal::classify;
use crate::{Context, Pool, Provider, Result, shortened};

/// Asked at the last moment before a call. An error stops the call.
#[async_trait]
pub trait Permission: Send + Sync {
    /// For every call to a provider whose version is known.
    fn to_call(&self, spec: &ProviderSpec, version: &str, publisher: Option<&str>) -> Result<()>;
    /// For each call that changes something.
    async fn to_change(&self) -> Result<()>;
}

/// The providers of one run: a process for each package and settings, which no other run shares.
pub struct Session {
    processes: Arc<Processes>,
    service: BoxCloneSyncService<Attempt, Reply, ProviderError>,
    abandoned: Arc<AtomicBool>,
}

struct Processes {
    pool: Arc<Pool>,
    context: Arc<Context>,
    permission: Box<dyn Permission>,
    by_package: DashMap<String, Vec<Arc<Instance>>>,
    /// By package, whether the pool has been rid of its outdated processes.
    vetted: DashMap<String, Arc<OnceCell<()>>>,
    /// After an interrupt or the end of the run, no provider is used again.
    finished: CancellationToken,
}

impl Session {
    /// Once `stopping` is cancelled, calls that are waiting for their turn fail.
    pub fn new(
        pool: Arc<Pool>,
        context: Context,
        Pacing { limits, turns }: Pacing,
        permission: Box<dyn Permission>,
        stopping: CancellationToken,
    ) -> Self {
        let (finished, abandoned) = (CancellationToken::new(), Arc::<AtomicBool>::default());
        let processes = Arc::new(Processes {
            pool,
            context: Arc::new(context),
            permission,
            by_package: DashMap::new(),
            vetted: DashMap::new(),
            finished: finished.clone(),
        });
        let dispatcher = processes.clone();
        let service = ServiceBuilder::new()
            .layer_fn(|inner| Pace::new(inner, &limits, turns.clone(), stopping.clone()))
            // Inside the pace, so that waiting for a turn uses up none of a call's time.
            .layer_fn(|inner| Deadline {
                inner,
                limits: limits.as_slice().into(),
                interrupted: finished.clone(),
                abandoned: abandoned.clone(),
            })
            .service_fn(move |attempt| dispatcher.clone().dispatch(attempt));
        Self { processes, service: BoxCloneSyncService::new(service), abandoned }
    }

    pub async fn call(&self, spec: Arc<ProviderSpec>, request: Request) -> Result<Reply> {
        let attempt = Attempt { spec, request, mutating: Arc::default() };
        self.service.clone().oneshot(attempt).await.map_err(presentable)
    }

    /// The provider itself, started and configured, for calls that do not come from the engine.
    pub async fn provider(&self, spec: &Arc<ProviderSpec>) -> Result<Arc<dyn Provider>> {
        self.processes.configured(spec).await.map_err(presentable)
    }

    /// The same, but perhaps not configured.
    pub async fn started(&self, spec: &Arc<ProviderSpec>) -> Result<Arc<dyn Provider>> {
        self.processes.started(spec).await.map_err(presentable)
    }

    /// Asks the calls in flight to give up, and soon stops waiting for those that do not.
    pub async fn interrupt(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
        self.processes.finished.cancel();
        let mut providers = Vec::new();
        for instances in &self.processes.by_package {
            providers.extend(instances.iter().filter_map(|it| it.provider().cloned()));
        }
        join_all(providers.iter().map(|provider| provider.cancel())).await;
    }

    /// Ends the processes, or leaves them to the pool if none may still be at work.
    pub async fn close(&self) {
        let Processes { pool, context, by_package, finished, .. } = &*self.processes;
        finished.cancel();
        let mut all = Vec::new();
        by_package.retain(|package, instances| {
            all.extend(instances.drain(..).map(|instance| (package.clone(), instance)));
            false
        });
        let providers = all.iter().filter_map(|(_, instance)| instance.provider());
        join_all(providers.map(|provider| provider.end_run())).await;
        let busy = self.abandoned.load(Ordering::Relaxed);
        join_all(all.into_iter().map(|(package, instance)| async move {
            match busy {
                true => instance.shut_down().await,
                false => pool.give_back(&package, instance, context).await,
            }
        }))
        .await;
    }
}

/// Makes the call that a request stands for.
pub async fn perform(provider: &dyn Provider, request: Request) -> Result<Reply> {
    match request {
        Request::CheckSettings(it) => provider.check_settings(it).await.map(Reply::Checked),
        Request::DiffSettings(it) => provider.diff_settings(it).await.map(Reply::Diffed),
        Request::TakesSettings => Ok(Reply::Answered(provider.takes_settings())),
        Request::Check(it) => provider.check(it).await.map(Reply::Checked),
        Request::Diff(it) => provider.diff(it).await.map(Reply::Diffed),
        Request::Create(it) if it.preview => provider.create(it).await.map(Reply::Made),
        Request::Create(it) => {
            let (urn, inputs) = (it.urn.clone(), it.inputs.clone());
            let made = provider.create(it).await;
            made.map(Reply::Made).map_err(|error| classify(error, &urn, &inputs))
        }
        Request::Update(it) => provider.update(it).await.map(Reply::Made),
        Request::Delete(it) => provider.delete(it).await.map(|()| Reply::Deleted),
        Request::Read(it) => provider.read(it).await.map(Reply::Found),
        Request::Import(it) => provider.import(it).await.map(Reply::Found),
        Request::Retype(it) => provider.retype(it).await.map(|it| Reply::Found(Some(it))),
        Request::Invoke(it) => provider.invoke(it).await.map(Reply::Returned),
    }
}

/// Keeps a provider's error to a size that can be shown, and says why it found no terminal.
fn presentable(error: ProviderError) -> ProviderError {
    let mut message = shortened(&error.message);
    if let Some(why) = terminal::explain(&message).map(|why| why.to_string())
        && !message.contains(&why)
    {
        message = format!("{message}\n{why}");
    }
    ProviderError { message, ..error }
}

impl Processes {
    async fn dispatch(self: Arc<Self>, attempt: Attempt) -> Result<Reply> {
        let Attempt { spec, request, mutating } = attempt;
        let provider = match request {
            Request::CheckSettings(_) | Request::DiffSettings(_) => self.started(&spec).await?,
            Request::Invoke(ref it) if is_pure_function(&it.token) => self.started(&spec).await?,
            _ => self.configured(&spec).await?,
        };
        if request.operation().is_some() {
            self.check_open()?;
            self.permission.to_change().await?;
            mutating.store(true, Ordering::Relaxed);
        }
        perform(&*provider, request).await
    }

    /// Any process of the right binary can answer a question about settings, but a Pulumi plugin
    /// gets it in the process that is then configured with them.
    async fn started(&self, spec: &Arc<ProviderSpec>) -> Result<Arc<dyn Provider>> {
        self.vet_pool(spec).await;
        let instance = self.choose(spec, |ours| {
            let same = |it: &Instance| {
                it.was_started_for(&spec.settings) || it.is_configured_with(&spec.settings)
            };
            let fits =
                |it: &Instance| !spec.urn.is_of_pulumi_plugin() || same(it) || it.is_free_for(spec);
            (ours.iter().find(|it| it.runs_binary_of(spec) && fits(it)).cloned())
                .or_else(|| self.pool.take(spec, &self.context, same))
                .unwrap_or_else(|| self.start(spec))
        })?;
        self.permitted(spec, instance.started().await?)
    }

    async fn configured(&self, spec: &Arc<ProviderSpec>) -> Result<Arc<dyn Provider>> {
        if spec.settings.values().any(Value::has_unknown) {
            let message = format!("the settings of {} are not known yet", spec.urn.address());
            return Err(ProviderError::new(message));
        }
        self.vet_pool(spec).await;
        let instance = self.choose(spec, |ours| {
            let same = |it: &Instance| it.is_configured_with(&spec.settings);
            (ours.iter().find(|it| same(it)).cloned())
                .or_else(|| self.pool.take(spec, &self.context, same))
                .or_else(|| ours.iter().find(|it| it.claim(spec)).cloned())
                .unwrap_or_else(|| {
                    let fresh = self.start(spec);
                    fresh.claim(spec);
                    fresh
                })
        })?;
        self.permitted(spec, instance.ready().await?)
    }

    fn permitted(&self, spec: &ProviderSpec, it: Arc<dyn Provider>) -> Result<Arc<dyn Provider>> {
        if let Some(version) = it.version() {
            self.permission.to_call(spec, version, it.publisher())?;
        }
        Ok(it)
    }

    /// Done once for each package, and before `choose`, since it may take long.
    async fn vet_pool(&self, spec: &ProviderSpec) {
        let package = spec.urn.package();
        let vetted = self.vetted.entry(package.into()).or_default().clone();
        vetted.get_or_init(|| Box::pin(self.pool.end_outdated(package, &self.context))).await;
    }

    /// Lets `pick` find or make an instance, while no other call of the package can.
    fn choose(
        &self,
        spec: &ProviderSpec,
        pick: impl FnOnce(&[Arc<Instance>]) -> Arc<Instance>,
    ) -> Result<Arc<Instance>> {
        self.check_open()?;
        let mut ours = self.by_package.entry(spec.urn.package().into()).or_default();
        for spent in ours.extract_if(.., |instance| instance.is_spent()) {
            tokio::spawn(async move { spent.shut_down().await });
        }
        let chosen = pick(&ours);
        if !ours.iter().any(|instance| Arc::ptr_eq(instance, &chosen)) {
            ours.push(chosen.clone());
        }
        Ok(chosen)
    }

    fn start(&self, spec: &Arc<ProviderSpec>) -> Arc<Instance> {
        Arc::new(Instance::new(self.pool.host.clone(), spec.clone(), self.context.clone()))
    }

    fn check_open(&self) -> Result<()> {
        match self.finished.is_cancelled() {
            true => Err(ProviderError::new("not started, because the run was interrupted")),
            false => Ok(()),
        }
    }
}
