//! What is kept of a run. Its size follows what the run changed, not the size of the stack.

use std::collections::BTreeMap;

use jiff::Timestamp;
use prost::Message;
use resmon_engine::{Event, Problem};
use resmon_model::{Properties, Redactor, Urn};
use resmon_proto::v1;
use resmon_proto::v1::event::Kind;
use resmon_store::RunRecord;

use super::events;
use super::selection::Selection;
use super::tally::Tally;

const URNS_OF_AN_EDIT: usize = 100;
const CONFIG_BYTES: usize = 64 << 10;

/// The stored form of a run. Its events have been masked already.
#[derive(Clone, PartialEq, Message)]
pub struct Report {
    #[prost(message, required, tag = "1")]
    pub info: v1::RunInfo,
    #[prost(message, repeated, tag = "2")]
    pub events: Vec<v1::Event>,
}

/// A report, less its events.
#[derive(Message)]
struct Heading {
    #[prost(message, required, tag = "1")]
    info: v1::RunInfo,
}

impl Report {
    pub fn of(record: RunRecord) -> Self {
        let report = Self::decode(record.report.as_slice()).unwrap_or_default();
        Self { info: Self::info_of(&record), ..report }
    }

    /// A record that cannot be read still shows that there was a run.
    pub fn info_of(record: &RunRecord) -> v1::RunInfo {
        let Heading { info } = Heading::decode(record.report.as_slice()).unwrap_or_default();
        v1::RunInfo { id: record.id.clone(), started_ms: record.started.as_millisecond(), ..info }
    }

    /// Its events, ending with its summary if it has one.
    pub fn into_events(self) -> impl Iterator<Item = v1::Event> {
        let time_ms = self.info.ended_ms;
        let last = |summary| v1::Event { time_ms, pass: 0, kind: Some(Kind::Summary(summary)) };
        self.events.into_iter().chain(self.info.summary.map(last))
    }
}

pub struct Recorder {
    report: Report,
    selection: Selection,
    tally: Tally,
}

impl Recorder {
    pub fn new(info: v1::RunInfo) -> Self {
        Self {
            report: Report { info, events: Vec::new() },
            selection: Selection::default(),
            tally: Tally::default(),
        }
    }

    pub fn of_edit(info: v1::RunInfo, detail: String, urns: &[Urn]) -> Self {
        let urns = urns.iter().take(URNS_OF_AN_EDIT).map(ToString::to_string).collect();
        Self::new(v1::RunInfo { detail, urns, ..info })
    }

    pub fn end_edit(&mut self, succeeded: bool) {
        let outcome = if succeeded { v1::Outcome::Succeeded } else { v1::Outcome::Failed };
        self.end(v1::Summary { outcome: outcome.into(), ..v1::Summary::default() });
    }

    pub fn note(&mut self, event: &v1::Event) {
        self.tally.note(event);
        self.selection.offer(event, &mut self.report.events);
    }

    /// Gives the run's last event. Unlike the history, that has the outputs.
    pub fn end(&mut self, summary: v1::Summary) -> v1::Event {
        let time_ms = now_ms();
        let summary = v1::Summary {
            structural: Some(self.tally.structural),
            gone: self.tally.gone,
            ..summary
        };
        if let Some(left_out) = self.selection.left_out() {
            let warning = Event::Diagnostic(Problem::HistoryAbridged(left_out).warning());
            let kind = Some(events::event(&warning, &mut Redactor::default()));
            self.report.events.push(v1::Event { time_ms, pass: 0, kind });
        }
        self.report.info.ended_ms = time_ms;
        self.report.info.summary = Some(v1::Summary { outputs: Default::default(), ..summary });
        v1::Event { time_ms, pass: 0, kind: Some(Kind::Summary(summary)) }
    }

    pub fn record(&self) -> RunRecord {
        RunRecord {
            id: self.report.info.id.clone(),
            started: Timestamp::from_millisecond(self.report.info.started_ms).unwrap_or_default(),
            report: self.report.encode_to_vec(),
        }
    }
}

/// A run's config as its history keeps it.
pub fn config(config: &Properties, redactor: &mut Redactor) -> BTreeMap<String, v1::ConfigValue> {
    let (mut kept, mut room) = (BTreeMap::new(), CONFIG_BYTES);
    for (key, value) in config {
        let secret = value.has_secret();
        let text = value.as_str().filter(|_| !secret).unwrap_or_default();
        if let Some(left) = room.checked_sub(key.len() + text.len()) {
            room = left;
            kept.insert(
                key.clone(),
                v1::ConfigValue { text: redactor.redact(text).into(), secret },
            );
        }
    }
    kept
}

pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}
