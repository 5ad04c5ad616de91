//! The pool and its layers, against a provider that counts what happens to it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::future::join_all;
use resmon_model::call::*;
use resmon_model::{Object, Properties, StackName, Urn};
use resmon_provider::{Context, Host, Limit, Permission, Pool, Provider, Result, Session};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
struct Journal(Arc<Mutex<Vec<String>>>);

impl Journal {
    async fn note(&self, line: &str) {
        self.0.lock().unwrap().push(line.into());
        tokio::task::yield_now().await;
    }

    fn count(&self, line: &str) -> usize {
        self.0.lock().unwrap().iter().filter(|it| *it == line).count()
    }
}

#[async_trait]
impl Host for Journal {
    async fn start(&self, _: &ProviderSpec, _: &Context) -> Result<Arc<dyn Provider>> {
        self.note("start").await;
        Ok(Arc::new(Fake { journal: self.clone(), alive: true.into() }))
    }
}

/// A resource's name says how its create goes.
struct Fake {
    journal: Journal,
    alive: AtomicBool,
}

#[async_trait]
impl Provider for Fake {
    async fn check_settings(&self, _: Check) -> Result<Checked> {
        Ok(Checked::default())
    }
    async fn diff_settings(&self, _: Compare) -> Result<Diff> {
        Ok(Diff::default())
    }
    async fn configure(&self, _: &Properties) -> Result<()> {
        self.journal.note("configure").await;
        Ok(())
    }
    async fn check(&self, _: Check) -> Result<Checked> {
        Ok(Checked::default())
    }
    async fn diff(&self, _: Compare) -> Result<Diff> {
        Ok(Diff::default())
    }
    async fn create(&self, request: Create) -> Result<Made> {
        self.journal.note("create").await;
        match request.urn.name() {
            "hangs" => std::future::pending().await,
            "crashes" => {
                self.alive.store(false, Ordering::Relaxed);
                Err(ProviderError::in_doubt("died"))
            }
            "clashes" => Err(ProviderError::new("it already exists")),
            _ => Ok(Made::default()),
        }
    }
    async fn update(&self, _: Update) -> Result<Made> {
        Ok(Made::default())
    }
    async fn delete(&self, _: Delete) -> Result<()> {
        Ok(())
    }
    async fn read(&self, _: Read) -> Result<Option<Object>> {
        Ok(None)
    }
    async fn import(&self, _: Import) -> Result<Option<Object>> {
        Ok(None)
    }
    async fn invoke(&self, _: Invoke) -> Result<Properties> {
        Ok(Properties::new())
    }
    async fn cancel(&self) {}
    async fn shut_down(&self) {
        self.journal.note("end").await;
    }
    fn is_alive(&self) -> bool {
        self.alive.load(Ordering::Relaxed)
    }
    fn reassign(&self, _: &Context) -> bool {
        true
    }
}

struct Leased(bool);

#[async_trait]
impl Permission for Leased {
    fn to_call(&self, _: &ProviderSpec, _: &str, _: Option<&str>) -> Result<()> {
        Ok(())
    }
    async fn to_change(&self) -> Result<()> {
        self.0.then_some(()).ok_or(ProviderError::new("no lease"))
    }
}

struct Rig {
    journal: Journal,
    pool: Arc<Pool>,
    limits: Vec<Limit>,
    permitted: bool,
    stopping: CancellationToken,
}

impl Rig {
    fn new(capacity: usize) -> Self {
        let journal = Journal::default();
        let pool = Arc::new(Pool::new(Arc::new(journal.clone()), capacity));
        Self { journal, pool, limits: Vec::new(), permitted: true, stopping: Default::default() }
    }

    fn limited(scope: &str, interval: Option<Duration>, deadline: Option<Duration>) -> Self {
        Self { limits: vec![Limit { scope: scope.into(), interval, deadline }], ..Self::new(4) }
    }

    fn session(&self, directory: &str) -> Session {
        let context = Context {
            stack: stack(),
            environment: Default::default(),
            directory: directory.into(),
            plugins: Vec::new(),
            lock: None,
            config: Properties::new(),
            limits: Default::default(),
            log: tokio::sync::mpsc::channel(1).0,
        };
        let (limits, stopping) = (self.limits.clone(), self.stopping.clone());
        let pacing = resmon_provider::Pacing { limits, ..Default::default() };
        Session::new(self.pool.clone(), context, pacing, Box::new(Leased(self.permitted)), stopping)
    }

    async fn run(&self, directory: &str, region: &str) {
        let session = self.session(directory);
        session.call(spec(region), check_settings()).await.unwrap();
        session.call(spec(region), create("a")).await.unwrap();
        session.close().await;
    }
}

fn stack() -> StackName {
    StackName::new("shop", "dev").unwrap()
}

fn provider_urn() -> Urn {
    stack().address("pulumi:providers:fake::default").unwrap()
}

fn spec(region: &str) -> Arc<ProviderSpec> {
    let settings = Properties::from([("region".into(), region.into())]);
    Arc::new(ProviderSpec { urn: provider_urn(), id: None, settings })
}

fn check_settings() -> Request {
    let inputs = Properties::new();
    Request::CheckSettings(Check { urn: provider_urn(), prior: None, inputs, seed: [0; 32] })
}

fn create(name: &str) -> Request {
    let urn = stack().urn(None, "fake:index:Thing", name).unwrap();
    Request::Create(Create { urn, inputs: Default::default(), preview: false, timeout: None })
}

#[tokio::test]
async fn concurrent_calls_share_one_start_and_one_configuration_for_each_settings() {
    let rig = Rig::new(0);
    let session = rig.session("/");
    session.call(spec("unchecked"), check_settings()).await.unwrap();
    assert_eq!(rig.journal.count("configure"), 0);
    let calls =
        ["east", "west"].repeat(10).into_iter().map(|it| session.call(spec(it), create("a")));
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    session.close().await;
    assert_eq!(["start", "configure", "end"].map(|line| rig.journal.count(line)), [2, 2, 2]);
}

#[tokio::test]
async fn a_dead_provider_is_replaced_for_later_calls_and_no_call_is_repeated() {
    let rig = Rig::new(0);
    let session = rig.session("/");
    session.call(spec("east"), create("crashes")).await.unwrap_err();
    session.call(spec("east"), create("a")).await.unwrap();
    assert_eq!(["start", "configure", "create"].map(|line| rig.journal.count(line)), [2, 2, 2]);
}

#[tokio::test]
async fn a_warm_provider_serves_only_the_same_settings_and_place() {
    let rig = Rig::new(4);
    for (directory, region, starts) in
        [("/a", "east", 1), ("/a", "east", 1), ("/b", "east", 2), ("/a", "west", 3)]
    {
        rig.run(directory, region).await;
        assert_eq!((rig.journal.count("start"), rig.journal.count("configure")), (starts, starts));
    }
}

#[tokio::test]
async fn a_provider_serves_one_run_at_a_time() {
    let rig = Rig::new(4);
    let busy = rig.session("/");
    busy.call(spec("east"), create("a")).await.unwrap();
    rig.run("/", "east").await;
    assert_eq!(rig.journal.count("start"), 2);
}

#[tokio::test]
async fn only_so_many_providers_stay_warm() {
    let rig = Rig::new(2);
    for region in ["a", "b", "c", "d", "e", "e"] {
        rig.run("/", region).await;
    }
    assert_eq!((rig.journal.count("start"), rig.journal.count("end")), (5, 3));
    rig.pool.end_all().await;
    assert_eq!(rig.journal.count("end"), 5);
}

#[tokio::test]
async fn a_create_past_its_deadline_is_in_doubt_and_its_provider_is_ended() {
    let rig = Rig::limited("fake", None, Some(Duration::from_millis(200)));
    let session = rig.session("/");
    session.provider(&spec("east")).await.unwrap();
    let error = session.call(spec("east"), create("hangs")).await.unwrap_err();
    assert!(matches!(error.side_effect, SideEffect::InDoubt), "{error:?}");
    session.close().await;
    assert_eq!(rig.journal.count("end"), 1);
}

#[tokio::test]
async fn a_rate_spaces_calls_out() {
    let rig = Rig::limited("fake:index:Thing", Some(Duration::from_millis(20)), None);
    let (began, session) = (Instant::now(), rig.session("/"));
    join_all((0..6).map(|_| session.call(spec("east"), create("a")))).await;
    assert!(began.elapsed() >= Duration::from_millis(100));
    assert_eq!(rig.journal.count("create"), 6);
}

#[tokio::test]
async fn a_call_that_waits_for_its_turn_never_starts_once_the_run_stops() {
    let rig = Rig::limited("fake", Some(Duration::from_secs(3600)), None);
    let session = rig.session("/");
    session.call(spec("east"), create("a")).await.unwrap();
    rig.stopping.cancel();
    let error = session.call(spec("east"), create("b")).await.unwrap_err();
    assert!(matches!(error.side_effect, SideEffect::Nothing));
    assert_eq!(rig.journal.count("create"), 1);
}

#[tokio::test]
async fn nothing_is_changed_without_permission() {
    let rig = Rig { permitted: false, ..Rig::new(0) };
    let error = rig.session("/").call(spec("east"), create("a")).await.unwrap_err();
    assert!(matches!(error.side_effect, SideEffect::Nothing));
    assert_eq!(rig.journal.count("create"), 0);
}

#[tokio::test]
async fn a_create_that_is_turned_away_says_why() {
    let error = Rig::new(0).session("/").call(spec("east"), create("clashes")).await.unwrap_err();
    let taken = Refusal { obstacle: Obstacle::NameTaken, by_status: false };
    assert!(matches!(error.side_effect, SideEffect::Refused(it) if it == taken), "{error:?}");
}
