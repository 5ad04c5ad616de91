//! `pulumi config`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use resmon_yaml::{Document, Node};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::args::{ConfigArgs, ConfigCommand, Values};
use super::error::Result;
use super::stacks;
use crate::args::{self as native, Globals, KeyArgs};
use crate::commands::config;
use crate::config::{Assignment, Key, Secrecy};
use crate::context::Context;
use crate::failure::Failure;

pub async fn run(globals: &Globals, args: ConfigArgs) -> Result<()> {
    let ConfigArgs { command, show_secrets, json, config_file } = args;
    let context = stacks::existing(globals, None).await?;
    let file = file_of(&context, config_file.clone());
    let (command, json) = match command {
        None => (None, json),
        Some(ConfigCommand::Get { key, json }) => (Some(native::ConfigCommand::Get(key)), json),
        Some(ConfigCommand::Set(args)) => (Some(native::ConfigCommand::Set(args)), false),
        Some(ConfigCommand::SetAll(values)) => {
            return Ok(
                config::set(globals, &context, &file, &assignments(&context, values)?).await?
            );
        }
        Some(ConfigCommand::Rm(KeyArgs { key, path })) => {
            return remove(&context, &file, &[key], path);
        }
        Some(ConfigCommand::RmAll { keys, path }) => return remove(&context, &file, &keys, path),
    };
    Ok(config::run(globals, native::ConfigArgs { command, show_secrets, json, config_file })
        .await?)
}

pub fn file_of(context: &Context, named: Option<PathBuf>) -> PathBuf {
    named.unwrap_or_else(|| context.project.config_file(&context.stack))
}

/// Reads `KEY=VALUE`. An `=` inside a path's brackets is part of the key.
pub fn assignment(
    context: &Context,
    pair: &str,
    is_path: bool,
    secrecy: Secrecy,
) -> Result<Assignment> {
    let is_outside =
        |at: &usize| pair[..*at].matches('[').count() == pair[..*at].matches(']').count();
    let at = pair.match_indices('=').map(|(at, _)| at).find(|at| !is_path || is_outside(at));
    let at = at.ok_or_else(|| Failure::invalid("a config value must be given as KEY=VALUE"))?;
    Ok(Assignment {
        key: key(context, &pair[..at], is_path)?,
        value: Node::string(&pair[at + 1..]),
        secrecy,
    })
}

fn assignments(
    context: &Context,
    Values { plaintext, secret, path, json }: Values,
) -> Result<Vec<Assignment>> {
    if let Some(json) = json {
        return from_json(context, &json);
    }
    let plain = plaintext.iter().map(|pair| (pair, Secrecy::Plain));
    let all = plain.chain(secret.iter().map(|pair| (pair, Secrecy::Secret)));
    all.map(|(pair, secrecy)| assignment(context, pair, path, secrecy)).collect()
}

fn from_json(context: &Context, json: &str) -> Result<Vec<Assignment>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Given {
        value: Option<String>,
        object_value: Option<Box<RawValue>>,
        #[serde(default)]
        secret: bool,
    }
    // The parser's own message could quote a secret.
    let all: BTreeMap<String, Given> = serde_json::from_str(json).map_err(|error| {
        Failure::invalid(format!(
            "--json must be as `config --json` prints it: see column {}",
            error.column()
        ))
    })?;
    let read = |(name, given): (String, Given)| {
        let value = match (given.object_value, given.value) {
            (Some(object), _) => {
                Document::parse(Path::new("--json"), object.get()).map_err(Failure::from)?.root
            }
            (None, Some(text)) => Node::string(text),
            (None, None) => {
                return Err(Failure::invalid(format!("--json has no value for `{name}`")).into());
            }
        };
        let secrecy = if given.secret { Secrecy::Secret } else { Secrecy::Plain };
        Ok(Assignment { key: key(context, &name, false)?, value, secrecy })
    };
    all.into_iter().map(read).collect()
}

fn remove(context: &Context, file: &Path, names: &[String], is_path: bool) -> Result<()> {
    let keys: Vec<_> =
        names.iter().map(|name| key(context, name, is_path)).collect::<Result<_>>()?;
    let _turn = config::take_turn(file);
    Ok(context.config(Some(file))?.remove_any(&keys)?)
}

fn key(context: &Context, text: &str, is_path: bool) -> Result<Key> {
    Ok(if is_path { Key::path } else { Key::whole }(text, &context.project.name)?)
}
