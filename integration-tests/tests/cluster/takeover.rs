//! Three daemons on one shared store, while everything that can go wrong does.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use resmon_integration_tests::{
    Daemon, Home, PATIENCE, Postgres, Seaweed, TestStack, eventually, need, patiently, run,
};
use resmon_sdk::proto::Severity;
use resmon_sdk::{Endpoint, Run, Stack, inputs};
use tokio::task::JoinSet;

const FROZEN: usize = 0;
const KILLED: usize = 1;
const SURVIVOR: usize = 2;

/// Each step logs which attempt started it. The first then waits for the gate, if there is one.
const FIRST: &str = "[ -e gate ] && exec <gate; echo $ATTEMPT first >>$LOG; read _; echo a";
const SECOND: &str = "echo $ATTEMPT second >>$LOG; echo ${FROM}b";

fn program(stack: &Stack) -> resmon_sdk::Result {
    let first = stack.resource("resmon:local:Command", "first", inputs! { create: FIRST });
    let environment = inputs! { FROM: first.get("stdout") };
    let second =
        stack.resource("resmon:local:Command", "second", inputs! { create: SECOND, environment });
    let path = format!("{}.out", stack.project());
    stack.resource("resmon:local:File", "out", inputs! { path, content: second.get("stdout") });
    Ok(())
}

struct Cluster {
    daemons: [Daemon; 3],
    /// Where every run works, whichever daemon hosts it.
    folder: Home,
}

impl Cluster {
    fn start(store: &str) -> Self {
        let folder = Home::new();
        let key = folder.write("key", "k".repeat(32));
        let daemons = [(); 3].map(|()| {
            Daemon::start_in(&Home::new(), |serve| {
                serve.env("RESMON_STORE", format!("{store}&lease_seconds=5"));
                serve.env("RESMON_KEY_FILE", &key);
                serve.env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "test");
            })
        });
        Self { daemons, folder }
    }

    fn stack(&self, number: usize, daemon: usize, attempt: &str) -> TestStack {
        let mut stack = (self.daemons[daemon].stack(&format!("s{number}")))
            .with_variable("ATTEMPT", attempt)
            .with_variable("LOG", &format!("s{number}.log"));
        stack.open.workspace.as_mut().unwrap().directory = self.folder.work().display().to_string();
        stack.open.lock_timeout_seconds = PATIENCE.as_secs_f64();
        stack
    }

    /// Starts a run that may end in any way, and gives whether it succeeded.
    fn attempt(&self, runs: &mut JoinSet<bool>, number: usize, daemon: usize, attempt: &str) {
        let open = self.stack(number, daemon, attempt).open;
        let endpoint: Endpoint = self.daemons[daemon].endpoint.clone();
        runs.spawn(async move {
            Run::from(open).up(&endpoint.connect().await.unwrap(), program).await.is_ok()
        });
    }

    fn file(&self, number: usize, extension: &str) -> PathBuf {
        self.folder.work().join(format!("s{number}.{extension}"))
    }

    fn log(&self, number: usize) -> String {
        fs::read_to_string(self.file(number, "log")).unwrap_or_default()
    }
}

/// Holds up the first step of every run until it is opened.
struct Gate(PathBuf, File);

impl Gate {
    fn shut(path: PathBuf) -> Self {
        run(Command::new("mkfifo").arg(&path)).succeeded();
        let writer = File::options().read(true).write(true).open(&path).unwrap();
        Self(path, writer)
    }

    fn open(self) {
        fs::remove_file(self.0).unwrap();
        drop(self.1);
    }
}

async fn outcomes(runs: JoinSet<bool>) -> Vec<bool> {
    patiently("the runs to end", runs.join_all()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn stacks_converge_with_one_daemon_frozen_one_killed_and_the_database_restarted() {
    let mut postgres = need!(Postgres::start());
    let cluster = Cluster::start(&postgres.create_database("state"));
    let restart = |gate: Gate| {
        postgres.crash();
        gate.open();
        postgres.start_again();
    };
    converge_after_mayhem(cluster, 100, restart).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn stacks_in_a_bucket_converge_with_one_daemon_frozen_and_one_killed() {
    let server = need!(Seaweed::shared());
    let cluster = Cluster::start(&server.new_prefix().url_at(server.port));
    converge_after_mayhem(cluster, 30, Gate::open).await;
}

async fn converge_after_mayhem(mut cluster: Cluster, stacks: usize, open_gate: impl FnOnce(Gate)) {
    let gate = Gate::shut(cluster.folder.work().join("gate"));
    let mut originals = [(); 3].map(|()| JoinSet::new());
    for number in 0..stacks {
        cluster.attempt(&mut originals[number % 3], number, number % 3, "original");
    }
    let all_started = async || (0..stacks).all(|number| !cluster.log(number).is_empty());
    eventually("every stack has an operation in flight", all_started).await;

    // Rivals queue up for the stacks of the two daemons that are about to fail.
    let mut rivals = JoinSet::new();
    for number in (0..stacks).filter(|number| number % 3 != SURVIVOR) {
        cluster.attempt(&mut rivals, number, SURVIVOR, "rival");
    }
    cluster.daemons[FROZEN].service.freeze();
    cluster.daemons[KILLED].kill();
    open_gate(gate);
    let [frozen, killed, survivor] = originals;
    assert!(!outcomes(rivals).await.contains(&false));
    assert!(!outcomes(killed).await.contains(&true));
    // Nobody wants their stacks, so these go on even if a restart has outlasted their leases.
    assert!(!outcomes(survivor).await.contains(&false));

    cluster.daemons[FROZEN].service.thaw();
    assert!(!outcomes(frozen).await.contains(&true));
    cluster.daemons[KILLED].restart();

    let mut last_round = JoinSet::new();
    for number in 0..stacks {
        last_round.spawn(converge(cluster.stack(number, (number + 1) % 3, "last"), number % 3));
    }
    last_round.join_all().await;
    for number in 0..stacks {
        assert_eq!(fs::read_to_string(cluster.file(number, "out")).unwrap(), "ab");
        let expected = match number % 3 {
            SURVIVOR => "original first\noriginal second\n",
            _ => "original first\nrival first\nrival second\n",
        };
        assert_eq!(cluster.log(number), expected, "s{number}");
    }
}

/// The frozen daemon's operation had finished, so its late result must surface.
async fn converge(stack: TestStack, first_daemon: usize) {
    let report = stack.up(program).await;
    let warnings = report.succeeded().messages(Severity::Warning);
    let late = warnings.iter().filter(|warning| warning.contains("lost its lease"));
    assert_eq!(late.count(), usize::from(first_daemon == FROZEN), "{report:?}");
    stack.up(program).await.unchanged();
    assert_eq!(stack.pending().await, []);
}
