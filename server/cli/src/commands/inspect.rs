//! `resmon state list` and `show`.

use std::collections::{BTreeMap, HashMap};

use resmon_model::Urn;
use resmon_proto::v1::{EntryInfo, ListEntriesRequest, PendingReason, ResourceKind, Value};
use serde_json::json;

use crate::args::Globals;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::json::word;
use crate::display::value::Json;
use crate::display::{Detail, diff, words};
use crate::failure::Result;
use crate::text::{self, BOLD, Line};
use crate::{compat, entries, terminal};

pub async fn list(globals: &Globals, pattern: Option<String>, json: bool) -> Result<()> {
    let context = Context::new(globals, None).await?;
    let request = entries::request(&context, pattern.as_deref().unwrap_or_default());
    let entries = Daemon::with(globals, async |daemon| {
        if pattern.is_some() {
            compat::require_current(&daemon.connection, "a pattern").await?;
        }
        entries::fetch(daemon, request).await
    });
    let entries = entries.await?;
    if json {
        return terminal::print_json(&entries.iter().map(record).collect::<Vec<_>>());
    }
    let row = |entry: &EntryInfo| {
        let (name, kind) = name_and_type(entry);
        let is_provider = entry.kind() == ResourceKind::Provider;
        let id = if is_provider { &entry.provider_version } else { &entry.id };
        [name, kind, id.clone(), notes(entry).join(", ")]
    };
    let rows: Vec<_> = entries.iter().map(row).collect();
    terminal::print(&text::table(["NAME", "TYPE", "ID OR VERSION", "NOTES"], &rows))
}

pub async fn show(globals: &Globals, resource: &str, show_secrets: bool, json: bool) -> Result<()> {
    let context = Context::new(globals, None).await?;
    let request =
        ListEntriesRequest { show_secrets, ..entries::request_values(&context, resource) };
    let (shown, all) = Daemon::with(globals, async |daemon| {
        compat::require_current(&daemon.connection, "`state show`").await?;
        let shown = entries::fetch(daemon, request).await?;
        Ok((shown, entries::fetch(daemon, entries::request(&context, "")).await?))
    })
    .await?;
    let urns: HashMap<_, _> = all.iter().map(|entry| (entry.entry, entry.urn.as_str())).collect();
    let named = |ids: &[u64]| Vec::from_iter(ids.iter().filter_map(|id| urns.get(id).copied()));
    if json {
        let whole = |entry| {
            let (mut record, entry): (_, &EntryInfo) = (record(entry), entry);
            record["parent"] = named(entry.parent.as_slice()).pop().into();
            record["provider"] = named(entry.provider.as_slice()).pop().into();
            record["dependencies"] = named(&entry.dependencies).into();
            Whole { record, inputs: as_json(&entry.inputs), outputs: as_json(&entry.outputs) }
        };
        return terminal::print_json(&shown.iter().map(whole).collect::<Vec<_>>());
    }
    let mut lines = Vec::new();
    for entry in &shown {
        lines.extend((!lines.is_empty()).then(Line::default));
        lines.push(Line::new(BOLD, name_and_type(entry).0));
        let notes = notes(entry).join(", ");
        let facts = [
            ("urn", vec![entry.urn.as_str()]),
            ("id", vec![&entry.id]),
            ("version", vec![&entry.provider_version]),
            ("parent", named(entry.parent.as_slice())),
            ("provider", named(entry.provider.as_slice())),
            ("depends on", named(&entry.dependencies)),
            ("notes", vec![&notes]),
        ];
        for (label, texts) in facts {
            let fact = |text| Line::indented(2).then(format!("{label}:")).pad(14).then(text);
            lines.extend(texts.into_iter().filter(|text| !text.is_empty()).map(fact));
        }
        for (title, values) in [("inputs:", &entry.inputs), ("outputs:", &entry.outputs)] {
            lines.extend((!values.is_empty()).then(|| Line::indented(2).then(title)));
            let values = diff::outputs(values, Detail::Full).into_iter();
            lines.extend(values.map(|line| Line::indented(2).join(line)));
        }
    }
    terminal::print(&lines)
}

/// Not one `serde_json::Value`, which would round long numbers.
#[derive(serde::Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    record: serde_json::Value,
    inputs: BTreeMap<&'a str, Json<'a>>,
    outputs: BTreeMap<&'a str, Json<'a>>,
}

fn as_json(values: &BTreeMap<String, Value>) -> BTreeMap<&str, Json<'_>> {
    values.iter().map(|(name, value)| (name.as_str(), Json(value))).collect()
}

fn name_and_type(entry: &EntryInfo) -> (String, String) {
    let urn = Urn::parse(&entry.urn);
    urn.map_or((entry.urn.clone(), String::new()), |urn| {
        (urn.name().into(), urn.type_token().into())
    })
}

fn notes(entry: &EntryInfo) -> Vec<&'static str> {
    let notes = [
        (entry.kind() == ResourceKind::External, "external"),
        (entry.protected, "protected"),
        (entry.tainted, "tainted"),
        (entry.pending() != PendingReason::Unspecified, words::pending(entry.pending())),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}

fn record(entry: &EntryInfo) -> serde_json::Value {
    let ((name, token), pending) = (name_and_type(entry), entry.pending());
    let filled = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    json!({
        "urn": entry.urn, "name": name, "type": token, "id": filled(&entry.id),
        "kind": word(entry.kind().as_str_name(), "RESOURCE_KIND_"),
        "version": filled(&entry.provider_version),
        "protected": entry.protected, "tainted": entry.tainted,
        "pending": (pending != PendingReason::Unspecified)
            .then(|| word(pending.as_str_name(), "PENDING_REASON_")),
    })
}
