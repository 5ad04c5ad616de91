//! Random kills of the daemon, its client and its providers. `RESMON_TEST_KILLS` sets how many.

use std::collections::BTreeMap;
use std::fs;

use resmon_integration_tests::{Daemon, Report, TestStack, eventually, need, provider};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{CheckStackRequest, Outcome};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

/// Each object's name and content.
type Wanted = BTreeMap<String, String>;

/// The objects are files: some made by commands, and some by a provider in a process of its own.
fn program(stack: &TestStack, wanted: &Wanted) -> Vec<Kind> {
    let declare = |(name, content): (&String, &String)| {
        if name.starts_with("command") {
            return thing(stack, name, content);
        }
        let mut file = registration("local_file", name, "content", text(format!("{content}\n")));
        file.inputs.insert("filename".into(), text(stack.folder().join(name).to_str().unwrap()));
        Kind::Register(file.into())
    };
    wanted.iter().map(declare).collect()
}

fn objects(stack: &TestStack) -> Wanted {
    let files =
        fs::read_dir(stack.folder()).unwrap().flatten().filter(|it| it.file_name() != "log");
    let object = |file: fs::DirEntry| {
        let content = fs::read_to_string(file.path()).ok()?;
        Some((file.file_name().into_string().unwrap(), content.trim().into()))
    };
    files.filter_map(object).collect()
}

/// What the daemon has started for this test's runs.
fn providers(daemon: &Daemon) -> Vec<Pid> {
    let mark = format!("SOAK={}\0", daemon.home.work().display());
    let ours = processes("environ").filter(|(_, environment)| environment.contains(&mark));
    ours.filter_map(|(id, _)| Pid::from_raw(id)).collect()
}

/// Gives what the client was told.
async fn disrupt(
    daemon: &mut Daemon,
    stack: &TestStack,
    wanted: &Wanted,
    random: &mut fastrand::Rng,
) -> Report {
    let mut run = open(daemon, &stack.open).await;
    run.send(program(stack, wanted));
    run.end();
    for _ in 0..random.usize(..20) {
        run.next().await.unwrap();
    }
    match random.choice(["daemon", "client", "providers"]).unwrap() {
        "client" => {
            let told = run.report.clone();
            drop(run);
            last_outcome(stack).await;
            return told;
        }
        "daemon" => {
            daemon.restart();
            eventually("its providers have died", async || providers(daemon).is_empty()).await;
        }
        _ => providers(daemon).into_iter().for_each(|id| _ = kill_process(id, Signal::KILL)),
    }
    while let Ok(Some(_)) = run.next().await {}
    run.report
}

async fn assert_nothing_lost(stack: &TestStack, told: &Report) {
    let checked = stack.client().await.check_stack(CheckStackRequest { stack: stack.name() }).await;
    assert_eq!(checked.unwrap().get_ref().problems, [""; 0], "{told:?}");
    let (recorded, pending) = (names(stack).await, stack.pending().await);
    for change in told.changes() {
        let (action, name) = change.split_once(' ').unwrap();
        let is_recorded = recorded.iter().any(|it| it == name);
        match action {
            "create" | "update" | "replace" => assert!(is_recorded, "{change}: {told:?}"),
            "delete" => assert!(!is_recorded, "{change}: {told:?}"),
            _ => {}
        }
    }
    for name in objects(stack).into_keys() {
        let in_doubt = pending.iter().any(|it| it.urn.ends_with(&format!("::{name}")));
        assert!(in_doubt || recorded.contains(&name), "{name} is not on record: {told:?}");
    }
}

#[tokio::test]
async fn random_kills_lose_nothing_and_leave_no_process() {
    need!(provider("local"));
    let mut random = fastrand::Rng::with_seed(size("RESMON_TEST_SEED", 1) as u64);
    let mut daemon = Daemon::start();
    let mut stack =
        daemon.stack("soak").with_variable("SOAK", daemon.home.work().to_str().unwrap());
    stack.open.lock_timeout_seconds = 200.0;
    let mut kills = 0;
    while kills < size("RESMON_TEST_KILLS", 15) {
        let mut object = || {
            let kind = random.choice(["command", "file"]).unwrap();
            (format!("{kind}{}", random.u8(..5)), random.u8(..3).to_string())
        };
        let wanted: Wanted = (0..8).map(|_| object()).collect();
        for _ in 0..random.usize(1..=3) {
            let told = disrupt(&mut daemon, &stack, &wanted, &mut random).await;
            assert_nothing_lost(&stack, &told).await;
            kills += 1;
        }
        // A provider killed while it was warm may be found dead only by this run.
        let mut report = run(&daemon, &stack, program(&stack, &wanted)).await.unwrap();
        if report.summary.outcome() != Outcome::Succeeded {
            report = run(&daemon, &stack, program(&stack, &wanted)).await.unwrap();
        }
        report.succeeded();
        assert_eq!((objects(&stack), stack.pending().await), (wanted, vec![]), "{report:?}");
    }
    daemon.stop().succeeded();
    eventually("no provider is left", async || providers(&daemon).is_empty()).await;
}
