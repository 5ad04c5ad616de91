//! A resmon program that declares what the stack's config describes.

use std::collections::BTreeMap;
use std::process::ExitCode;

use resmon_sdk::{Output, inputs};
use serde_json::Value;

fn main() -> ExitCode {
    resmon_sdk::main(|stack| {
        let values: Option<BTreeMap<String, Value>> = stack.optional_config("values")?;
        for (name, value) in values.unwrap_or_default() {
            let made = stack.resource("resmon:local:Value", &name, inputs! { value: value });
            stack.export(&name, made.get("value"));
        }
        // Each runs after the one before.
        let commands: Option<Vec<String>> = stack.optional_config("commands")?;
        let mut before = Output::null();
        for (index, script) in commands.unwrap_or_default().into_iter().enumerate() {
            let inputs = inputs! { create: script, triggers: [before] };
            before = stack.resource("resmon:local:Command", &format!("c{index}"), inputs).id();
        }
        if let Ok(token) = stack.secret_config("token") {
            stack.export("token", token);
        }
        Ok(())
    })
}
