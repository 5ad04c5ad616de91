use std::io;

use resmon_integration_tests::{Daemon, Service, run, wait_until};
use rustix::io::ioctl_fionread;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::json;

use crate::{Shop, exits_with};

/// A run of two commands, the first of which is in flight until the file `go` exists.
fn stalled(shop: &Shop) -> Service {
    let first = "echo x >> started; until [ -e go ]; do sleep 0.05; done";
    shop.configure(json!({"commands": [first, "touch second"]}));
    let mut up = Service::spawn(&mut shop.command("up --yes"));
    up.wait_until("the first command has started", |_| shop.has("started"));
    up
}

#[test]
fn a_signal_records_what_is_in_flight_and_starts_nothing_new() {
    let shop = Shop::new();
    let mut up = stalled(&shop);
    up.terminate();
    up.wait_until("it is stopping", |up| up.stderr().contains("Stopping"));
    exits_with(3, shop.resmon("up --yes"));
    shop.0.write("go", "");
    exits_with(130, up.wait());
    assert!(!shop.has("second"));
    shop.resmon("up --yes").succeeded();
    assert_eq!((shop.read("started").as_str(), shop.has("second")), ("x\n", true));
}

#[test]
fn a_second_signal_interrupts_the_provider() {
    let shop = Shop::new();
    let mut up = stalled(&shop);
    up.interrupt();
    up.wait_until("it is stopping", |up| up.stderr().contains("Stopping"));
    // One that comes at once is taken for an echo of the first.
    wait_until("the second signal has been taken", || {
        let taken = up.stderr().contains("give up");
        if !taken {
            up.interrupt();
            std::thread::sleep(std::time::Duration::from_millis(300));
        }
        taken
    });
    exits_with(130, up.wait());
}

#[test]
fn signals_work_while_nothing_reads_the_output() {
    for line in ["up -y -f", "up -y -f --json"] {
        let shop = Shop::running(json!(format!("yes chatter & exec '{}'", crate::PROGRAM)));
        let (unread, output) = io::pipe().unwrap();
        let daemon = Daemon::start_in(&shop.0, |_| {});
        let first = "touch started; until [ -e go ]; do sleep 0.05; done";
        shop.configure(json!({"commands": [first, "touch second"]}));
        let mut command = shop.command(line);
        let mut up = command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        let id = Pid::from_child(&up);
        wait_until("the first command has started", || shop.has("started"));
        wait_until("the output is piling up", || ioctl_fionread(&unread).unwrap() > 8192);
        kill_process(id, Signal::TERM).unwrap();
        wait_until("it is cancelled", || daemon.service.stderr().contains("run cancelled"));
        shop.0.write("go", "");
        wait_until("the run has ended", || daemon.service.stderr().contains("run ended"));
        assert!(!shop.has("second"));
        wait_until("the command has ended", || {
            kill_process(id, Signal::TERM).unwrap();
            up.try_wait().unwrap().is_some()
        });
        assert_eq!(up.wait().unwrap().code(), Some(130));
    }
}

#[test]
fn a_slow_reader_gets_all_that_the_program_printed() {
    let chatter = "printf '%0200000d\\n' 0; seq -f 'line %g' 2000; touch exited";
    let shop = Shop::running(json!(format!("'{}'; {chatter}", crate::PROGRAM)));
    let (unread, output) = io::pipe().unwrap();
    let mut preview =
        shop.command("preview").stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
    wait_until("the program has ended", || shop.has("exited"));
    // Longer than resmon waits for a program's pipes to close.
    std::thread::sleep(std::time::Duration::from_secs(3));
    let printed = io::read_to_string(unread).unwrap();
    assert!(preview.wait().unwrap().success());
    assert_eq!(printed.matches("line ").count(), 2000);
}

#[test]
fn another_terminal_can_watch_and_cancel_a_run_that_has_no_daemon() {
    let shop = Shop::new();
    let mut up = stalled(&shop);
    let mut watch = Service::spawn(&mut shop.command("watch"));
    watch.wait_until("it is watching", |watch| watch.stderr().contains("Watching"));
    shop.resmon("cancel").succeeded();
    shop.0.write("go", "");
    exits_with(130, up.wait());
    exits_with(130, watch.wait()).printed("Cancelled");
    assert!(!shop.has("second"));
}

#[test]
fn a_program_and_its_children_end_with_a_killed_command() {
    let shop = Shop::running(json!("sleep 600 & echo $$ $! > pids; wait"));
    let mut up = Service::spawn(&mut shop.command("up --yes"));
    up.wait_until("the program has started", |_| shop.read("pids").ends_with('\n'));
    up.kill();
    for pid in shop.read("pids").split_whitespace() {
        // With no init to reap it, as in some containers, a dead process stays as a zombie.
        let state = || std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        let id = Pid::from_raw(pid.parse().unwrap()).unwrap();
        wait_until("the program has ended", || {
            test_kill_process(id).is_err() || state().contains(") Z")
        });
    }
    run(shop.command("up --yes --").arg(crate::PROGRAM)).succeeded();
}

#[test]
fn losing_the_daemon_is_reported_and_not_waited_out() {
    let shop = Shop::new();
    let mut daemon = Daemon::start_in(&shop.0, |_| {});
    let mut up = stalled(&shop);
    daemon.kill();
    exits_with(4, up.wait()).printed("run the command again");
}
