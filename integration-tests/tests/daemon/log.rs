//! A daemon whose log nobody reads.

use resmon_integration_tests::{Daemon, Home, patiently, resmon_bin};
use resmon_sdk::proto::GetStoreRequest;

use crate::support::*;

#[tokio::test]
async fn it_serves_and_obeys_a_signal() {
    let home = Home::new();
    let mut daemon = Daemon::start_in(&home, |command| {
        *command = home.command_for("sh");
        command.args(["-c", r#"mkfifo unread; exec "$0" serve 2<>unread"#]).arg(resmon_bin());
        command.env("RESMON_LOG", "debug");
    });
    // Each call logs a line, and together they are more than a pipe holds.
    let mut stacks = daemon.connect().await.stacks();
    for _ in 0..2000 {
        patiently("an answer", stacks.get_store(GetStoreRequest {})).await.unwrap();
    }
    run(&daemon, &daemon.stack("unread"), vec![value("a", text("1"))]).await.unwrap().succeeded();
    daemon.stop().succeeded();
}
