//! `bench TYPE ATTRIBUTE` declares the graph in `graph.jsonl`, which scripts/bench writes.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::ExitCode;

use resmon_sdk::{Inputs, Result, Stack};
use serde::Deserialize;

#[derive(Deserialize)]
struct Node {
    name: String,
    fields: BTreeMap<String, String>,
    /// The resources whose ids this one holds.
    needs: Vec<String>,
    /// The same, for links that close a cycle.
    later: Vec<String>,
}

fn program(stack: &Stack) -> Result {
    let mut arguments = env::args().skip(1);
    let (type_token, attribute) =
        arguments.next().zip(arguments.next()).ok_or("usage: bench TYPE ATTRIBUTE")?;
    let id = |name: &str| stack.reference(&type_token, name).id();
    for line in BufReader::new(File::open("graph.jsonl")?).lines() {
        let node: Node = serde_json::from_str(&line?)?;
        let mut map: Inputs = node.fields.into_iter().map(|(k, text)| (k, text.into())).collect();
        map.extend(node.needs.iter().map(|name| (name.clone(), id(name))));
        map.extend(node.later.iter().map(|name| (name.clone(), id(name).deferred("none"))));
        stack.resource(&type_token, &node.name, Inputs::from([(attribute.clone(), map.into())]));
    }
    Ok(())
}

fn main() -> ExitCode {
    resmon_sdk::main(program)
}
