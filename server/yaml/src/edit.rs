//! Turns the difference between two trees into the smallest change to the text of the first.

use std::ops::Range;

use resmon_model::inert_json;

use crate::node::{Data, Entry, Node, Scalar, by_key};

/// `None` if the changes overlap, which only aliases can cause.
pub fn rewrite(text: &str, old: &Node, new: &Node) -> Option<String> {
    if old.is_null() {
        let comments = text.trim_end();
        return Some(format!("{comments}{}\n", block(new, 0)).trim_start_matches('\n').into());
    }
    let text = &if text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    let mut editor = Editor { text, splices: Vec::new() };
    editor.change(old, new, None);
    editor.splices.sort_by_key(|(range, _)| range.start);
    let (mut result, mut done) = (String::new(), 0);
    for (range, replacement) in &editor.splices {
        result.extend([text.get(done..range.start)?, replacement]);
        done = range.end;
    }
    Some(result + text.get(done..)?)
}

struct Editor<'a> {
    text: &'a str,
    splices: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    /// `holder` is the entry that `old` is the value of, if it is not an item or the root.
    fn change(&mut self, old: &Node, new: &Node, holder: Option<&Entry>) {
        if old == new || (old.place.block && self.change_members(old, new)) {
            return;
        }
        let Some(holder) = holder else {
            let gap = if old.place.start == old.place.end { " " } else { "" };
            return self
                .splices
                .push((old.place.start..old.place.end, gap.to_owned() + &flow(new)));
        };
        let value = match &old.data {
            Data::List(items) if !old.place.block && !items.is_empty() => format!(" {}", flow(new)),
            _ => block(new, self.column(holder.place.start) + 2),
        };
        self.splices.push((holder.place.end..old.place.end, format!(":{value}")));
    }

    /// False, with nothing changed, if the collection has to be written anew.
    fn change_members(&mut self, old: &Node, new: &Node) -> bool {
        match (&old.data, &new.data) {
            (Data::Map(olds), Data::Map(news)) if !news.is_empty() => {
                let kept = by_key(news);
                let stuck = |entry: &Entry| {
                    !kept.contains_key(&*entry.key) && !self.starts_line(entry.place.start)
                };
                let possible = !olds.iter().any(stuck);
                if possible {
                    self.change_entries(old, olds, news);
                }
                possible
            }
            (Data::List(olds), Data::List(news)) if !news.is_empty() => {
                self.change_items(old, olds, news).is_some()
            }
            _ => false,
        }
    }

    fn change_entries(&mut self, old: &Node, olds: &[Entry], news: &[Entry]) {
        let (before, after) = (by_key(olds), by_key(news));
        for entry in olds {
            match after.get(&*entry.key) {
                Some(value) => self.change(&entry.value, value, Some(entry)),
                None => self.remove_lines(entry.place.start, entry.value.place.end),
            }
        }
        let column = self.column(olds.first().map_or(old.place.start, |first| first.place.start));
        for entry in news.iter().filter(|entry| !before.contains_key(&*entry.key)) {
            self.append(old, block_entry(entry, column));
        }
    }

    fn change_items(&mut self, old: &Node, olds: &[Node], news: &[Node]) -> Option<()> {
        let dash = |item: &Node| self.text.get(..item.place.start)?.rfind('-');
        if news.len() + 1 == olds.len() {
            let gone = olds.iter().zip(news).position(|(old, new)| old != new);
            let index = gone.unwrap_or(news.len());
            let gone = (olds[index + 1..] == news[index..]).then_some(&olds[index])?;
            let start = dash(gone).filter(|start| self.starts_line(*start))?;
            self.remove_lines(start, gone.place.end);
            return Some(());
        }
        let (added, column) = (news.get(olds.len()..)?, self.column(dash(olds.first()?)?));
        for (old, new) in olds.iter().zip(news) {
            self.change(old, new, None);
        }
        for item in added {
            self.append(old, block_item(item, column));
        }
        Some(())
    }

    fn append(&mut self, collection: &Node, lines: String) {
        let end = self.next_line(collection.place.end);
        self.splices.push((end..end, format!("{}\n", lines.trim_start_matches('\n'))));
    }

    fn remove_lines(&mut self, start: usize, end: usize) {
        let range = start - self.column(start)..self.next_line(end);
        self.splices.push((range, String::new()));
    }

    fn before_on_line(&self, offset: usize) -> &str {
        self.text.get(..offset).and_then(|before| before.rsplit('\n').next()).unwrap_or_default()
    }

    fn column(&self, offset: usize) -> usize {
        self.before_on_line(offset).len()
    }

    fn starts_line(&self, offset: usize) -> bool {
        self.before_on_line(offset).trim().is_empty()
    }

    fn next_line(&self, offset: usize) -> usize {
        let rest = self.text.get(offset..).and_then(|rest| rest.find('\n'));
        rest.map_or(self.text.len(), |length| offset + length + 1)
    }
}

/// What follows a `:`, with any members on lines of their own.
fn block(node: &Node, column: usize) -> String {
    match &node.data {
        Data::Map(entries) if !entries.is_empty() => {
            entries.iter().map(|entry| block_entry(entry, column)).collect()
        }
        Data::List(items) if !items.is_empty() => {
            items.iter().map(|item| block_item(item, column)).collect()
        }
        _ => format!(" {}", flow(node)),
    }
}

fn block_entry(entry: &Entry, column: usize) -> String {
    format!("\n{:column$}{}:{}", "", string(&entry.key), block(&entry.value, column + 2))
}

fn block_item(item: &Node, column: usize) -> String {
    format!("\n{:column$}- {}", "", block(item, column + 2).trim_start())
}

fn flow(node: &Node) -> String {
    match &node.data {
        Data::Scalar(Scalar::Null, _) => "null".into(),
        Data::Scalar(Scalar::String, text) => string(text),
        Data::Scalar(_, text) => text.clone(),
        Data::List(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Data::Map(entries) => {
            let pair = |entry: &Entry| format!("{}: {}", string(&entry.key), flow(&entry.value));
            format!("{{{}}}", entries.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
    }
}

/// Quoted unless every YAML reader, of version 1.1 too, takes it for text.
fn string(text: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:+=@".contains(c))
        && !text.ends_with(':')
        && !WORDS.contains(&text.to_lowercase().as_str());
    if plain { text.into() } else { inert_json(&serde_json::Value::from(text).to_string()) }
}
