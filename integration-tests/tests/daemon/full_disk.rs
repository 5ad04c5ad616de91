//! A commit that really fails: the kernel lets the store's files grow no further.

use std::fs;

use resmon_integration_tests::{Daemon, Home, TestStack, resmon_bin};
use resmon_sdk::proto::CheckStackRequest;
use resmon_sdk::proto::client_message::Kind;

use crate::support::*;

const THINGS: usize = 24;

/// Things that are made one after another, and together outgrow the limit.
fn chain(stack: &TestStack) -> Vec<Kind> {
    let mut random = fastrand::Rng::with_seed(1);
    let link = |index: usize| {
        let content: String = (0..16 << 10).map(|_| random.alphanumeric()).collect();
        let mut link = thing(stack, &format!("t{index}"), &content);
        if let (Kind::Register(link), Some(earlier)) = (&mut link, index.checked_sub(1)) {
            link.options.get_or_insert_default().depends_on.push(format!("{COMMAND}::t{earlier}"));
        }
        link
    };
    (0..THINGS).map(link).collect()
}

fn created(stack: &TestStack) -> Vec<String> {
    let log = fs::read_to_string(stack.folder().join("log")).unwrap();
    log.lines().map(|line| line.strip_prefix("create ").unwrap().into()).collect()
}

#[tokio::test]
async fn a_failed_commit_starts_nothing_unrecorded_and_the_next_run_converges() {
    let home = Home::new();
    let mut cramped = Daemon::start_in(&home, |command| {
        *command = home.command_for("sh");
        command.args(["-c", r#"trap "" XFSZ; ulimit -f 1024; exec "$0" serve"#]).arg(resmon_bin());
    });
    let stack = cramped.stack("cramped");
    let failed = run(&cramped, &stack, chain(&stack)).await.unwrap();
    failed.failed_with("the state could not be written").failed_with("disk I/O error");
    let begun = created(&stack);
    assert!((1..THINGS).contains(&begun.len()), "the limit was not met in mid-run: {begun:?}");
    cramped.stop().succeeded();

    let roomy = Daemon::start_in(&home, |_| {});
    let checked = stack.client().await.check_stack(CheckStackRequest { stack: stack.name() }).await;
    assert_eq!(checked.unwrap().get_ref().problems, [""; 0]);
    let (recorded, doubts) = (names(&stack).await, stack.pending().await);
    for name in &begun {
        let in_doubt = doubts.iter().any(|it| it.urn.ends_with(&format!("::{name}")));
        assert!(recorded.contains(name) || in_doubt, "{name} was started with no record");
    }

    run(&roomy, &stack, chain(&stack)).await.unwrap().succeeded();
    assert_eq!((names(&stack).await.len(), stack.pending().await), (THINGS, vec![]));
    for change in failed.changes() {
        let times = created(&stack).iter().filter(|it| change == format!("create {it}")).count();
        assert_eq!(times, 1, "{change}");
    }
}

#[tokio::test]
async fn a_stack_can_be_exported_from_a_disk_that_takes_no_write() {
    // One that was killed leaves its last commits in the log alone.
    for killed in [false, true] {
        let mut daemon = Daemon::start();
        let (home, stack) = (daemon.home.clone(), daemon.stack("full"));
        let _unfinished = Stall::new(&stack).begin(&daemon, &stack).await;
        if killed {
            daemon.kill();
        } else {
            Stall::new(&stack).release();
            daemon.stop();
        }
        for (line, expected) in
            [("stack export --show-secrets", "Command::slow"), ("stack history", "up")]
        {
            let mut command = home.command();
            with_ulimit(&home, "-f 0", command.args(line.split(' ')).args(["--stack", "full/dev"]));
            // Through a pipe, since no file can grow.
            let output = command.output().unwrap();
            assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{output:?}");
        }
    }
}
