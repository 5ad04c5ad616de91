//! From the parser's events to a tree.

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Span, StrInput, StructureStyle};

use crate::limits::{DEEPEST, Limit, MOST_COPIED, MOST_NODES};
use crate::node::{Data, Entry, Node, Place, Scalar};

/// A line, and what is wrong there.
type Problem = (usize, String);

pub fn parse(text: &str) -> Result<Node, Problem> {
    let parser = Parser::new_from_str(text);
    let mut reader = Reader { text, parser, anchors: HashMap::new(), nodes: 0, copied: 0 };
    let mut root = Node::null();
    loop {
        let (event, span) = reader.next()?;
        if matches!(event, Event::StreamEnd { .. }) {
            return Ok(root);
        }
        let node = reader.node(event, span, 0)?;
        if root.is_null() {
            root = node;
        } else if !node.is_null() {
            return Err((span.start.line(), "a second document starts here; keep one".into()));
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, (Node, Size)>,
    nodes: usize,
    /// Bytes that anchors and aliases have taken.
    copied: usize,
}

/// What a copy of a node costs.
#[derive(Clone, Copy)]
struct Size {
    nodes: usize,
    bytes: usize,
    /// How many collections its deepest member is inside.
    height: usize,
}

impl Size {
    fn of(node: &Node) -> Self {
        let mut size = Self { nodes: 1, bytes: size_of::<Node>(), height: 0 };
        match &node.data {
            Data::Scalar(_, text) => size.bytes += text.len(),
            Data::List(items) => items.iter().for_each(|item| size.add(item)),
            Data::Map(entries) => {
                for Entry { key, value, .. } in entries {
                    size.add(value);
                    size.nodes += 1;
                    size.bytes += key.len();
                }
            }
        }
        size
    }

    fn add(&mut self, member: &Node) {
        let member = Self::of(member);
        self.nodes += member.nodes;
        self.bytes += member.bytes;
        self.height = self.height.max(member.height + 1);
    }
}

impl<'a> Reader<'a> {
    /// The next event that starts or ends a node, or ends the file.
    fn next(&mut self) -> Result<(Event<'a>, Span), Problem> {
        for next in &mut self.parser {
            let (event, span) = next.map_err(|error| match error.kind() {
                ErrorKind::RecursionLimitExceeded => {
                    (error.marker().line(), Limit::Depth.to_string())
                }
                _ => (error.marker().line(), format!("this is not valid YAML: {}", error.info())),
            })?;
            let ends = matches!(
                event,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. }
            );
            if ends || event.is_node() {
                return Ok((event, span));
            }
        }
        Err((self.text.lines().count(), "the file ends too early".into()))
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Problem> {
        let mut place = self.place(span);
        self.nodes += 1;
        self.check(place, depth)?;
        let anchor = event.anchor_id();
        let data = match event {
            Event::Scalar { value, style, tag, .. } => {
                if tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                    return Err((place.line, "a value that starts with `!` needs quotes".into()));
                }
                let forced = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !forced;
                Data::Scalar(if plain { Scalar::of(&value) } else { Scalar::String }, value.into())
            }
            Event::SequenceStart { style, .. } => {
                place.block = style == StructureStyle::Block;
                Data::List(self.members(&mut place, depth)?)
            }
            Event::MappingStart { style, .. } => {
                place.block = style == StructureStyle::Block;
                Data::Map(entries(self.members(&mut place, depth)?)?)
            }
            other => {
                let target = other.alias_id().and_then(|id| self.anchors.get(&id));
                let (node, size) = target.ok_or((place.line, "an alias holds itself".into()))?;
                self.nodes += size.nodes - 1;
                self.copied += size.bytes;
                self.check(place, depth + size.height)?;
                node.data.clone()
            }
        };
        let node = Node { data, place };
        if let Some(anchor) = anchor {
            let size = Size::of(&node);
            self.copied += size.bytes;
            self.check(place, depth)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn check(&self, place: Place, depth: usize) -> Result<(), Problem> {
        let limit = if depth > DEEPEST {
            Limit::Depth
        } else if self.nodes > MOST_NODES {
            Limit::Nodes
        } else if self.copied > MOST_COPIED {
            Limit::Copies
        } else {
            return Ok(());
        };
        Err((place.line, limit.to_string()))
    }

    /// Reads to the end of a collection, and makes its place reach that far.
    fn members(&mut self, place: &mut Place, depth: usize) -> Result<Vec<Node>, Problem> {
        let mut members: Vec<Node> = Vec::new();
        loop {
            let (event, span) = self.next()?;
            if !event.is_node() {
                if !place.block {
                    place.end = self.place(span).start + 1;
                }
                return Ok(members);
            }
            let omitted =
                matches!(event.scalar(), Some((_, ScalarStyle::Plain { implicit: true, .. })));
            let mut member = self.node(event, span, depth + 1)?;
            if omitted {
                // A missing value has no text: it stands right after its `:` or `-`.
                let from = members.last().map_or(place.start, |last| last.place.end);
                let sign = self.text.get(from..).and_then(|rest| rest.find([':', '-']));
                let at = sign.map_or(from, |offset| from + offset + 1);
                member.place = Place { start: at, end: at, ..member.place };
            }
            place.end = member.place.end;
            members.push(member);
        }
    }

    fn place(&self, span: Span) -> Place {
        let range = span.byte_range().unwrap_or_default();
        let length = self.text.get(range.clone()).map_or(0, |text| text.trim_end().len());
        Place {
            line: span.start.line(),
            start: range.start,
            end: range.start + length,
            block: false,
        }
    }
}

/// Pairs keys with values, and takes in the maps under a merge key (`<<`).
fn entries(members: Vec<Node>) -> Result<Vec<Entry>, Problem> {
    let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let mut members = members.into_iter();
    while let (Some(Node { data, place }), Some(value)) = (members.next(), members.next()) {
        let Data::Scalar(_, key) = data else {
            return Err((place.line, "a key must be text; a value with `{` needs quotes".into()));
        };
        if !seen.insert(key.clone()) {
            return Err((place.line, format!("`{key}` is given twice")));
        }
        if key != "<<" {
            entries.push(Entry { key, value, place });
        } else if let Data::List(sources) = value.data {
            merged.extend(sources);
        } else {
            merged.push(value);
        }
    }
    for source in merged {
        let Data::Map(inherited) = source.data else {
            return Err((source.place.line, "`<<` needs a map".into()));
        };
        entries.extend(inherited.into_iter().filter(|entry| seen.insert(entry.key.clone())));
    }
    Ok(entries)
}
