//! `resmon stack output`.

use std::collections::BTreeMap;

use resmon_model::{PropertyPath, Segment, StackName};
use resmon_proto::v1::value::Kind;
use resmon_proto::v1::{GetOutputsRequest, Value};

use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::terraform::TYPES;
use crate::display::value::Json;
use crate::failure::{Failure, Result};
use crate::{terminal, text};

pub async fn print(
    context: &Context,
    daemon: &Daemon,
    path: Option<String>,
    show_secrets: bool,
    json: bool,
) -> Result<()> {
    let request = GetOutputsRequest { stack: context.wire_name(), show_secrets };
    let mut outputs = daemon.connection.stacks().get_outputs(request).await?.into_inner().outputs;
    outputs.remove(TYPES);
    if let Some(path) = path {
        let value = Json(find(&outputs, &path, &context.stack)?);
        return if json {
            terminal::print_json(&value)
        } else {
            terminal::print_value(&value.to_text())
        };
    }
    let outputs: BTreeMap<_, _> = outputs.iter().map(|(key, value)| (key, Json(value))).collect();
    if json {
        return terminal::print_json(&outputs);
    }
    let rows: Vec<_> =
        outputs.iter().map(|(key, value)| [key.to_string(), value.to_text()]).collect();
    terminal::print(&text::table(["OUTPUT", "VALUE"], &rows))
}

/// An output's whole name wins, even if it reads like a path.
fn find<'a>(
    outputs: &'a BTreeMap<String, Value>,
    text: &str,
    stack: &StackName,
) -> Result<&'a Value> {
    if let Some(whole) = outputs.get(text) {
        return Ok(whole);
    }
    let missing = |name: &str| {
        Failure::failed(format!("{stack} has no output `{name}`"))
            .suggest(name, outputs.keys().map(String::as_str))
            .hint("`resmon stack output` lists them")
    };
    let path = text.parse::<PropertyPath>().map_err(|why| missing(text).hint(why.to_string()))?;
    let name = path.first_key().unwrap_or(text);
    let mut value = outputs.get(name).ok_or_else(|| missing(name))?;
    for (depth, segment) in path.0.iter().enumerate().skip(1) {
        value = part(value, segment).map_err(|why| {
            let reached = PropertyPath(path.0[..depth].to_vec());
            Failure::failed(format!("{stack} has no output `{text}`: `{reached}` {why}"))
        })?;
    }
    Ok(value)
}

/// The error says what the value is instead.
fn part<'a>(value: &'a Value, segment: &Segment) -> Result<&'a Value, String> {
    match (&value.kind, segment) {
        (_, Segment::Any) => Err("is followed by `*`, but a path names one value".into()),
        // Each part of a withheld secret is withheld too.
        (None, _) => Ok(value),
        (Some(Kind::Secret(inner)), _) => part(inner, segment),
        (Some(Kind::Map(map)), Segment::Key(key)) => map.entries.get(key).ok_or_else(|| {
            let keys: Vec<_> = map.entries.keys().map(|key| format!("`{key}`")).collect();
            if keys.is_empty() {
                "is empty".into()
            } else {
                format!("has only {}", keys.join(", "))
            }
        }),
        (Some(Kind::List(list)), Segment::Index(index)) => list
            .items
            .get(*index)
            .ok_or_else(|| format!("has {}", text::counted(list.items.len(), "item"))),
        (Some(Kind::List(_)), _) => Err("is a list: give an index, such as `[0]`".into()),
        (Some(Kind::Map(_)), _) => Err("is a map: give a key".into()),
        _ => Err("is neither a map nor a list".into()),
    }
}
