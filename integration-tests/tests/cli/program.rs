//! A resmon program that declares what the stack's config describes.

use std::collections::BTreeMap;
use std::process::ExitCode;

use resmon_sdk::{Inputs, Options, Output, Stack, inputs};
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
        declare_things(stack)?;
        declare_resources(stack)
    })
}

/// `things` gives each a text, or `STACK#OUTPUT`. A thing is a file and an output with that value,
/// and `../log` lists what is done to it. Beside that, `fail-PROJECT` and `hold-PROJECT` stop it.
fn declare_things(stack: &Stack) -> resmon_sdk::Result {
    let project = stack.project();
    let things: Option<BTreeMap<String, String>> = stack.optional_config("things")?;
    for (name, text) in things.unwrap_or_default() {
        let value = match text.split_once('#') {
            Some((other, output)) => stack.outputs_of(other).key(output),
            None => text.into(),
        };
        let script = |verb: &str, action: &str| {
            format!(
                "while [ -e ../hold-{project} ]; do touch ../held-{project}; sleep 0.05; done; \
                 [ ! -e ../fail-{project} ] && echo {verb} {project}.{name} >> ../log && {action} {name}.thing"
            )
        };
        let write = r#"printf %s "$VALUE" | tee"#;
        let inputs = inputs! {
            create: script("create", write), update: script("update", write),
            delete: script("delete", "rm -f"), environment: inputs! { VALUE: value },
        };
        stack.export(&name, stack.resource("resmon:local:Command", &name, inputs).get("stdout"));
    }
    Ok(())
}

type Fields = BTreeMap<String, Value>;

/// `resources` lists types, names and inputs. `provider` is a package and its settings, for an
/// explicit provider of them all, which also gets the config's `password`. `options` has
/// those of some resources by name, where `export` makes an output of that name a stack output.
fn declare_resources(stack: &Stack) -> resmon_sdk::Result {
    let inputs = |fields: Fields| -> Inputs {
        fields.into_iter().map(|(name, value)| (name, value.into())).collect()
    };
    let mut options = Options::new();
    if let Some((package, settings)) = stack.optional_config::<(String, Fields)>("provider")? {
        let mut settings = inputs(settings);
        if let Ok(password) = stack.secret_config("password") {
            settings.insert("password".into(), password);
        }
        options = options.provider(stack.provider(&package, "server", settings));
    }
    let resources: Option<Vec<(String, String, Fields)>> = stack.optional_config("resources")?;
    let extras: Option<BTreeMap<String, BTreeMap<String, String>>> =
        stack.optional_config("options")?;
    for (type_token, name, fields) in resources.unwrap_or_default() {
        let (mut options, mut export) = (options.clone(), None);
        for (option, text) in extras.as_ref().and_then(|all| all.get(&name)).into_iter().flatten() {
            match option.as_str() {
                "alias" => options = options.alias(text),
                "import" => options = options.import(text),
                "order" => options = options.delete_before_replace(text == "delete"),
                _ => export = Some(text),
            }
        }
        let made = stack.with(options).resource(&type_token, &name, inputs(fields));
        if let Some(output) = export {
            stack.export(output, made.get(output));
        }
    }
    Ok(())
}
