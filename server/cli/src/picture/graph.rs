//! A stack's resources and what each depends on, for Graphviz or Mermaid.

use std::collections::HashSet;

use resmon_model::Urn;
use resmon_proto::v1::{EntryInfo, PendingReason};

use crate::display::words;
use crate::text::escape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Dot,
    Mermaid,
}

#[derive(Clone, Copy)]
enum Edge {
    Needs,
    Deferred,
    Parent,
}

pub fn draw(entries: &[EntryInfo], language: Language) -> String {
    // Everything hangs on the root and the default providers, so their edges would say nothing.
    let implied = |urn: Urn| urn.is_root() || urn.is_default_provider();
    let entries: Vec<_> =
        entries.iter().filter(|entry| !Urn::parse(&entry.urn).is_ok_and(implied)).collect();
    let drawn: HashSet<_> = entries.iter().map(|entry| entry.entry).collect();
    let (head, tail) = match language {
        Language::Dot => {
            ("digraph stack {\n  rankdir=RL;\n  node [shape=box, style=rounded];\n", "}\n")
        }
        Language::Mermaid => {
            ("flowchart RL\n", "  classDef pending stroke:#c00,stroke-dasharray:4\n")
        }
    };
    let mut text = head.to_owned();
    text.extend(entries.iter().map(|entry| node(entry, language)));
    for entry in entries {
        let edges = edges(entry).filter(|(to, _)| drawn.contains(to));
        text.extend(edges.map(|(to, edge)| arrow(entry.entry, to, edge, language)));
    }
    text + tail
}

fn edges(entry: &EntryInfo) -> impl Iterator<Item = (u64, Edge)> {
    let needs = entry.dependencies.iter().chain(&entry.provider);
    let needs = needs.filter(|to| !entry.links.contains(to)).map(|to| (*to, Edge::Needs));
    let links = entry.links.iter().map(|to| (*to, Edge::Deferred));
    needs.chain(links).chain(entry.parent.map(|to| (to, Edge::Parent)))
}

fn node(entry: &EntryInfo, language: Language) -> String {
    let (name, type_token) = words::name_and_type(&entry.urn);
    let protected = if entry.protected { "protected" } else { "" };
    let lines = [&name, &type_token, protected, words::pending(entry.pending())];
    let lines = lines.into_iter().filter(|line| !line.is_empty()).map(escape);
    let (id, pending) = (entry.entry, entry.pending() != PendingReason::Unspecified);
    match language {
        Language::Dot => {
            let quoted = |line: String| {
                line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
            };
            let label = lines.map(quoted).collect::<Vec<_>>().join("\\n");
            let style = if pending { ", color=red, style=\"rounded,dashed\"" } else { "" };
            format!("  n{id} [label=\"{label}\"{style}];\n")
        }
        Language::Mermaid => {
            let entity = |c: char| match c.is_alphanumeric() || " -_.,/:".contains(c) {
                true => c.to_string(),
                false => format!("#{};", u32::from(c)),
            };
            let lines: Vec<String> = lines.map(|line| line.chars().map(entity).collect()).collect();
            format!(
                "  n{id}[\"{}\"]{}\n",
                lines.join("<br>"),
                if pending { ":::pending" } else { "" }
            )
        }
    }
}

fn arrow(from: u64, to: u64, edge: Edge, language: Language) -> String {
    let (attributes, link) = match edge {
        Edge::Needs => ("", "-->"),
        Edge::Deferred => {
            (" [label=\"deferred\", style=dashed, color=blue, constraint=false]", "-.->|deferred|")
        }
        Edge::Parent => (" [label=\"in\", style=dotted, arrowhead=none]", "-.-|in|"),
    };
    match language {
        Language::Dot => format!("  n{from} -> n{to}{attributes};\n"),
        Language::Mermaid => format!("  n{from} {link} n{to}\n"),
    }
}
