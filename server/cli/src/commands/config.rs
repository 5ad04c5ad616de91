//! `resmon config`. It needs the store only for a name like `acme/dev`, or for secrets under its keys.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::Path;

use resmon_model::MASK;
use resmon_proto::v1::Severity;
use resmon_yaml::Node;
use serde_json::{Value, json};

use crate::args::{ConfigArgs, ConfigCommand, Globals, KeyArgs, SecretsProvider, SetArgs};
use crate::config::{Assignment, Key, Secrecy, Secrets, Setting, StackConfig};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::{files, terminal, text};

pub async fn run(globals: &Globals, args: ConfigArgs) -> Result<()> {
    let context = Context::new(globals, None).await?;
    let path = args.config_file.unwrap_or_else(|| context.project.config_file(&context.stack));
    let key = |KeyArgs { key, path }| match path {
        true => Key::path(&key, &context.project.name),
        false => Key::whole(&key, &context.project.name),
    };
    match args.command {
        None => {
            let mut config = context.config(Some(&path))?;
            if args.show_secrets {
                config.prepare_to_read(globals, None).await?;
            }
            list(&mut config, args.show_secrets, args.json)
        }
        Some(ConfigCommand::Get(wanted)) => {
            let (mut config, key) = (context.config(Some(&path))?, key(wanted)?);
            config.prepare_to_read(globals, Some(&key)).await?;
            let setting = config.get(&key)?;
            match args.json {
                true => terminal::print_json(&as_json(&setting)),
                false => terminal::print_value(&setting.text()),
            }
        }
        Some(ConfigCommand::Set(SetArgs { key: wanted, value, secret, plaintext })) => {
            let secrecy = match (secret, plaintext) {
                (true, _) => Secrecy::Secret,
                (_, true) => Secrecy::Plain,
                _ => Secrecy::AsBefore,
            };
            let (key, value) = (key(wanted)?, value.map_or_else(|| read_value(&context), Ok)?);
            let assignment = Assignment { key, value: Node::string(value), secrecy };
            let is_new = !path.exists();
            set(globals, &context, &path, &[assignment]).await?;
            // A wrong folder or a mistyped stack would otherwise go unnoticed.
            if is_new {
                terminal::note(format!("Made {} for the stack {}.", path.display(), context.stack));
            }
            Ok(())
        }
        Some(ConfigCommand::Rm(wanted)) => {
            let (key, _turn) = (key(wanted)?, take_turn(&path));
            context.config(Some(&path))?.remove(&key)
        }
    }
}

pub async fn set(
    globals: &Globals,
    context: &Context,
    path: &Path,
    assignments: &[Assignment],
) -> Result<()> {
    context.config(Some(path))?;
    let _turn = take_turn(path);
    let (mut config, mut warnings, mut encrypts) = (context.config(Some(path))?, Vec::new(), false);
    for Assignment { key, secrecy, .. } in assignments {
        warnings.extend(config.misspelt(key)?);
        encrypts |= config.encrypts(key, *secrecy)?;
    }
    if encrypts {
        config.prepare_to_write(globals, &context.stack).await?;
    }
    config.set(assignments)?;
    warnings.into_iter().for_each(|warning| warning.show(Severity::Warning));
    Ok(())
}

pub async fn change_provider(
    globals: &Globals,
    context: &Context,
    provider: &SecretsProvider,
) -> Result<()> {
    let path = context.project.config_file(&context.stack);
    let _turn = take_turn(&path);
    context.config(None)?.change_provider(globals, &context.stack, provider).await?;
    let under = match provider {
        SecretsProvider::Store => "the store's keys",
        SecretsProvider::Passphrase => "the new passphrase",
        SecretsProvider::Service(_) => "a new key, which that service keeps",
    };
    terminal::note(format!("The secure values in {} are under {under}.", path.display()));
    Ok(())
}

/// Two changes at once would each miss the other. Where locks do not work, neither waits.
pub fn take_turn(file: &Path) -> Option<File> {
    let folder = std::path::absolute(file).ok()?.parent()?.to_owned();
    fs::create_dir_all(&folder).ok()?;
    File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

fn list(config: &mut StackConfig, show_secrets: bool, json: bool) -> Result<()> {
    let settings =
        config.settings(if show_secrets { Secrets::Decrypted } else { Secrets::Masked })?;
    let hidden = |setting: &Setting| setting.is_secret() && !show_secrets;
    if json {
        let value =
            |setting| if hidden(setting) { json!({"secret": true}) } else { as_json(setting) };
        let all = settings.0.iter().map(|(key, setting)| (key, value(setting)));
        return terminal::print_json(&all.collect::<BTreeMap<_, _>>());
    }
    let value = |setting: &Setting| if hidden(setting) { MASK.into() } else { setting.text() };
    let rows: Vec<_> =
        settings.0.iter().map(|(key, setting)| [key.clone(), value(setting)]).collect();
    terminal::print(&text::table(["KEY", "VALUE"], &rows))
}

/// In the shape that Pulumi prints.
fn as_json(setting: &Setting) -> Value {
    let mut json = json!({"value": setting.text(), "secret": setting.is_secret()});
    if setting.node.text().is_none() {
        json["objectValue"] = serde_json::from_str(&setting.text()).unwrap_or_default();
    }
    json
}

fn read_value(context: &Context) -> Result<String> {
    let missing = || Failure::invalid("no value was given, as an argument or on standard input");
    if io::stdin().is_terminal() {
        let typed = context.interactive.then(|| terminal::ask_secretly("Value (not shown):"));
        return typed.flatten().ok_or_else(missing);
    }
    let source = Path::new("standard input");
    let bytes = files::read_within_limit(io::stdin());
    let bytes = bytes.map_err(|error| Failure::unreadable(source, error))?;
    let text = resmon_model::decode(&bytes).map_err(|cause| Failure::unreadable(source, cause))?;
    // Nothing at all is what a command that failed earlier in a pipeline leaves.
    if text.is_empty() {
        return Err(missing());
    }
    let line = text.strip_suffix("\r\n").or(text.strip_suffix('\n'));
    Ok(line.unwrap_or(&text).into())
}
