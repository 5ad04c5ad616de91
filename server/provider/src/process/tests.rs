use std::future::pending;
use std::io::BufRead;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, kill_process};

use super::*;
use crate::printed::TAIL_BYTES;

const LIMIT: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(60);
/// Prints the id of a child that ignores SIGTERM, as a wrapper script's plugin might.
const WRAPPER: &str = "trap '' TERM; sleep 600 & echo $!; wait";

fn shell(script: &str) -> Launch {
    Launch {
        program: "/bin/sh".into(),
        arguments: vec!["-c".into(), script.into()],
        environment: [("PATH".into(), "/usr/bin:/bin".into())].into(),
        directory: "/".into(),
        max_resource_bytes: LIMIT,
    }
}

async fn start(script: &str) -> Result<(Process, String), ProcessError> {
    shell(script).start(PATIENCE, |_, _| {}).await
}

/// A zombie counts as gone: a container's first process may never reap it.
fn is_running(id: &str) -> bool {
    if let Ok(stat) = std::fs::read_to_string(format!("/proc/{id}/stat")) {
        return !stat.contains(") Z");
    }
    rustix::process::test_kill_process(Pid::from_raw(id.parse().unwrap()).unwrap()).is_ok()
}

async fn until_gone(id: &str) {
    let poll = async {
        while is_running(id) {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, poll).await.expect("the process is still running");
}

#[tokio::test]
async fn a_command_gets_exactly_its_environment_directory_and_input() {
    let folder = tempfile::tempdir().unwrap();
    let directory = folder.path().canonicalize().unwrap();
    let env = Launch { program: "env".into(), arguments: Vec::new(), ..shell("") };
    assert_eq!(env.run(b"", pending(), |_| Ok(())).await.unwrap().stdout, b"PATH=/usr/bin:/bin\n");

    let launch = Launch { directory: directory.clone(), ..shell("pwd >&2; cat; exit 3") };
    let input = vec![b'x'; LIMIT / 2];
    let output = launch.run(&input, pending(), |_| Ok(())).await.unwrap();
    assert_eq!(output.stderr, format!("{}\n", directory.display()).as_bytes());
    assert!(output.stdout == input);
    assert_eq!(output.status.code(), Some(3));
}

#[tokio::test]
async fn a_finished_command_is_not_held_up_by_what_it_left_running() {
    let output = shell("sleep 600 & echo $!").run(b"", pending(), |_| Ok(())).await.unwrap();
    let id = String::from_utf8(output.stdout).unwrap();
    assert!(is_running(id.trim()));
    kill_process(Pid::from_raw(id.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

#[tokio::test]
async fn a_command_can_be_stopped() {
    let output = shell("exec sleep 600").run(b"", async {}, |_| Ok(())).await.unwrap();
    assert_eq!(output.status.signal(), Some(Signal::TERM.as_raw()));
}

#[tokio::test]
async fn a_command_that_prints_without_end_is_killed() {
    for script in ["yes", "trap '' PIPE TERM; yes >&2; sleep 600"] {
        let error = shell(script).run(b"", pending(), |_| Ok(())).await.unwrap_err();
        assert!(matches!(error, ProcessError::Overflowed(Excess::Bytes(LIMIT))), "{error}");
    }
}

#[tokio::test]
async fn a_plugin_is_killed_for_an_endless_line_but_not_for_many_lines() {
    let (process, _) = start("echo ready; cat /dev/zero >&2; sleep 600").await.unwrap();
    process.ended().await;
    assert!(process.report().await.contains("--max-resource-bytes"));

    let (process, _) = start("echo ready; printf '%1000000s\\n' 1 2 3 4 5; exit 7").await.unwrap();
    process.ended().await;
    assert_eq!(process.report().await, "it ended with exit status: 7");
}

#[tokio::test]
async fn output_after_the_first_line_is_passed_on() {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let seen = lines.clone();
    let record = move |stream, line: &str| seen.lock().unwrap().push((stream, line.to_owned()));
    let launch = shell("echo hello; echo more; seq 50000 >&2");
    let (process, first) = launch.start(PATIENCE, record).await.unwrap();
    process.ended().await;
    assert_eq!(first, "hello");
    assert!(!process.is_alive());
    assert!(lines.lock().unwrap().contains(&(Stream::Stdout, "more".into())));
    assert_eq!(lines.lock().unwrap().len(), 50_001);
    let tail = process.stderr_tail();
    assert!(tail.ends_with("49999\n50000") && tail.len() <= TAIL_BYTES);
}

#[tokio::test]
async fn a_plugin_that_does_not_start_is_explained() {
    let died = start("echo no cookie >&2; exit 4").await.err().unwrap().to_string();
    assert!(died.contains("exit status: 4") && died.ends_with("no cookie"), "{died}");

    let silent = shell("sleep 600").start(Duration::from_millis(50), |_, _| {}).await;
    assert!(matches!(silent, Err(ProcessError::Silent { .. })));

    let missing = Launch { program: "/no/such/plugin".into(), ..shell("") };
    let error = missing.start(PATIENCE, |_, _| {}).await.err().unwrap().to_string();
    assert!(error.starts_with("cannot run /no/such/plugin"), "{error}");
}

#[tokio::test]
async fn terminating_a_stubborn_plugin_kills_it_and_its_children() {
    let (process, child) = start(WRAPPER).await.unwrap();
    assert!(process.is_alive());
    process.terminate(Duration::from_millis(50)).await;
    assert!(!process.is_alive());
    until_gone(&child).await;
}

#[tokio::test]
async fn dropping_a_plugin_kills_its_children() {
    let (process, child) = start(WRAPPER).await.unwrap();
    drop(process);
    until_gone(&child).await;
}

/// Runs a second copy of itself as the daemon to be killed.
#[tokio::test]
async fn nothing_outlives_a_killed_daemon() {
    const ROLE: &str = "RESMON_TEST_ACT_AS_DAEMON";
    if std::env::var_os(ROLE).is_some() {
        let (process, child) = start(WRAPPER).await.unwrap();
        eprintln!("{} {child}", process.id());
        return sleep(PATIENCE).await;
    }
    let mut daemon = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--nocapture", "nothing_outlives_a_killed_daemon"])
        .env(ROLE, "1")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut ids = String::new();
    io::BufReader::new(daemon.stderr.take().unwrap()).read_line(&mut ids).unwrap();
    let (plugin, child) = ids.trim().split_once(' ').unwrap();
    assert!(is_running(plugin) && is_running(child));
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    until_gone(plugin).await;
    until_gone(child).await;
}
