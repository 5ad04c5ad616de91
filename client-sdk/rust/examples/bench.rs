//! `bench TYPE ATTRIBUTE [LISTS]` declares the graph in `graph.jsonl`, which scripts/bench writes.
//! `LISTS` is JSON for the inputs that every resource has besides.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::ExitCode;

use resmon_sdk::{Inputs, Options, Output, Result, Stack};
use serde::Deserialize;

#[derive(Deserialize)]
struct Node {
    name: String,
    fields: BTreeMap<String, String>,
    /// The resources whose ids this one holds.
    needs: Vec<String>,
    /// The same, for links that close a cycle.
    later: Vec<String>,
    #[serde(default)]
    secret: bool,
    /// The component that it is in.
    parent: Option<String>,
    /// A component that it comes after.
    depends_on: Option<String>,
    after_delete_of: Option<String>,
    /// The projects whose output `id` it holds. With this field, its own id is such an output.
    reads: Option<Vec<String>>,
}

const GROUP: &str = "bench:index:Group";

fn program(stack: &Stack) -> Result {
    let mut arguments = env::args().skip(1);
    let (type_token, attribute) =
        arguments.next().zip(arguments.next()).ok_or("usage: bench TYPE ATTRIBUTE")?;
    let constants: BTreeMap<String, Vec<String>> =
        serde_json::from_str(arguments.next().as_deref().unwrap_or("{}"))?;
    let id = |name: &str| stack.reference(&type_token, name).id();
    let mut groups = BTreeMap::new();
    for line in BufReader::new(File::open("graph.jsonl")?).lines() {
        let node: Node = serde_json::from_str(&line?)?;
        let field =
            |text: String| if node.secret { Output::from(text).secret() } else { text.into() };
        let mut map: Inputs = node.fields.into_iter().map(|(k, text)| (k, field(text))).collect();
        // A key stays as it is when the resource that it is named after is renamed.
        let key = |name: &str| name.trim_start_matches("new-").to_owned();
        map.extend(node.needs.iter().map(|name| (key(name), id(name))));
        map.extend(node.later.iter().map(|name| (name.clone(), id(name).deferred("none"))));
        let read = |name: &String| stack.outputs_of(&format!("{name}/dev")).key("id");
        map.extend(node.reads.iter().flatten().map(|name| (name.clone(), read(name))));
        let mut inputs = Inputs::from([(attribute.clone(), map.into())]);
        inputs.extend(constants.iter().map(|(key, list)| (key.clone(), list.clone().into())));

        let mut options = Options::new();
        if let Some(group) = node.depends_on {
            options = options.depends_on(stack.reference(GROUP, &group));
        }
        if let Some(pattern) = node.after_delete_of {
            options = options.after_delete_of(pattern);
        }
        let scope = match node.parent {
            Some(group) => &*groups.entry(group).or_insert_with_key(|name| open(stack, name)),
            None => stack,
        };
        let resource = scope.with(options).resource(&type_token, &node.name, inputs);
        if node.reads.is_some() {
            stack.export("id", resource.id());
        }
    }
    Ok(())
}

/// The component stays open for as long as its scope is kept.
fn open(stack: &Stack, name: &str) -> Stack {
    let mut scope = stack.with(Options::new());
    stack.component(GROUP, name, |inside| {
        scope = inside.with(Options::new());
        Ok(Inputs::new())
    });
    scope
}

fn main() -> ExitCode {
    resmon_sdk::main(program)
}
