use std::fs;

use resmon_integration_tests::{Daemon, need, provider};
use resmon_sdk::{Stack, inputs, text};
use tokio::task::JoinSet;

const STACKS: usize = 20;
/// Signs in, and returns only once every stack has: runs that took turns would never finish.
const BARRIER: &str = r#"
    printf %s "$PET" >"$STACK"
    until set -- *; [ $# -ge "$STACKS" ]; do sleep 0.1; done
"#;

#[tokio::test]
async fn twenty_stacks_run_at_once() {
    need!(provider("random"));
    let folder = Daemon::shared().stack("twenty").folder();
    let mut runs = JoinSet::new();
    for number in 0..STACKS {
        let (project, folder) = (format!("twenty-{number}"), folder.clone());
        let dir = folder.display().to_string();
        let program = move |stack: &Stack| {
            let pet = stack.resource("random_pet", "pet", inputs! { prefix: stack.project() });
            let environment =
                inputs! { PET: pet.id(), STACK: stack.project(), STACKS: text!(STACKS) };
            let inputs = inputs! { create: BARRIER, dir: &dir, environment };
            stack.resource("resmon:local:Command", "barrier", inputs);
            stack.export("pet", pet.id());
            Ok(())
        };
        runs.spawn(async move {
            let stack = Daemon::shared().stack(&project);
            let created = stack.up(program.clone()).await;
            let pet: String = created.changed(["create pet", "create barrier"]).output("pet");
            assert!(pet.starts_with(&format!("{project}-")), "{project} got {pet}");
            assert_eq!(fs::read_to_string(folder.join(&project)).unwrap(), pet);
            stack.up(program).await.unchanged();
            stack.destroy().await.changed(["delete pet", "delete barrier"]);
        });
    }
    runs.join_all().await;
}
