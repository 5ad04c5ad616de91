//! Pieces of messages.

use std::fmt::Display;

use resmon_model::Urn;

/// The first few of `items`, separated by commas.
pub(crate) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    first_of(12, items)
}

pub(crate) fn first_of<T: Display>(most: usize, items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub(crate) fn code_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    list(items.into_iter().map(|item| format!("`{item}`")))
}

/// A `resmon state` command about a resource, safe to paste into a shell.
pub(crate) fn state_command(verb: &str, urn: &Urn, rest: &str) -> String {
    command(&format!("state {verb}"), urn, rest)
}

/// The same for any command. The `resmon` command adds the other flags that it was started with.
pub(crate) fn command(start: &str, urn: &Urn, rest: &str) -> String {
    let stack = match urn.stack() {
        "dev" => String::new(),
        name if name.starts_with('-') => format!(" --stack={name}"),
        name => format!(" --stack {name}"),
    };
    let space = if rest.is_empty() { "" } else { " " };
    format!("`resmon {start} {}{space}{rest}{stack}`", urn.quoted())
}

/// `value` between two texts, or nothing.
pub(crate) fn optional<T: Display>(before: &str, value: &Option<T>, after: &str) -> String {
    value.as_ref().map(|value| format!("{before}{value}{after}")).unwrap_or_default()
}

pub(crate) fn either(condition: &bool, yes: &'static str, no: &'static str) -> &'static str {
    if *condition { yes } else { no }
}
