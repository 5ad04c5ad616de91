//! A preview says what it could not see.

use std::fs;

use resmon_integration_tests::{Daemon, need, provider};
use resmon_sdk::proto::Severity;
use resmon_sdk::{Stack, inputs};

#[tokio::test]
async fn a_preview_names_a_skipped_callback_and_its_plan_lets_it_declare_more() {
    need!(provider("random").and(provider("local")));
    let stack = Daemon::shared().stack("callback-plan");
    let path = stack.folder().join("name");
    let filename = path.display().to_string();
    let line = line!() + 4;
    let program = move |stack: &Stack| {
        let filename = filename.clone();
        let pet = stack.resource("random_pet", "pet", inputs! {});
        stack.apply(pet.id(), move |stack, content: String| {
            Ok(stack.resource("local_file", "file", inputs! { filename, content }).id())
        });
        stack.export("pet", pet.id());
        Ok(())
    };
    let preview =
        stack.with_options(|options| options.save_plan = true).preview(program.clone()).await;
    let warnings = preview.changed(["create pet"]).messages(Severity::Warning).join("\n");
    assert!(warnings.contains(&format!("callbacks.rs:{line}")), "{preview:?}");

    let applied = stack.with_options(|options| options.plan = preview.plan).up(program).await;
    let pet: String = applied.changed(["create pet", "create file"]).output("pet");
    assert_eq!(fs::read_to_string(&path).unwrap(), pet);
}
