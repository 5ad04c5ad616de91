//! What is kept of a run. Its size follows what the run changed, not the size of the stack.

use jiff::Timestamp;
use prost::Message;
use resmon_proto::v1;
use resmon_proto::v1::event::Kind;
use resmon_store::RunRecord;

/// Steps and chatter are kept up to this size, and warnings and errors up to twice that.
const BUDGET_BYTES: usize = 1 << 20;

/// The stored form of a run. Its events have been masked already.
#[derive(Clone, PartialEq, Message)]
pub struct Report {
    #[prost(message, required, tag = "1")]
    pub info: v1::RunInfo,
    #[prost(message, repeated, tag = "2")]
    pub events: Vec<v1::Event>,
}

impl Report {
    /// A record that cannot be read still shows that there was a run.
    pub fn of(record: RunRecord) -> Self {
        let mut report = Self::decode(record.report.as_slice()).unwrap_or_default();
        report.info.id = record.id;
        report.info.started_ms = record.started.as_millisecond();
        report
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
    bytes: usize,
    left_out: u64,
}

impl Recorder {
    pub fn new(info: v1::RunInfo) -> Self {
        Self { report: Report { info, events: Vec::new() }, bytes: 0, left_out: 0 }
    }

    pub fn note(&mut self, event: &v1::Event) {
        let budget = match &event.kind {
            Some(Kind::Step(step)) if step.action() == v1::Action::Same => return,
            Some(Kind::Step(_)) => BUDGET_BYTES,
            Some(Kind::Diagnostic(it)) if it.severity() == v1::Severity::Info => BUDGET_BYTES,
            _ => 2 * BUDGET_BYTES,
        };
        if self.bytes > budget {
            self.left_out += 1;
            return;
        }
        let mut kept = event.clone();
        if let Some(Kind::Step(step)) = &mut kept.kind {
            // The history is not encrypted, so it holds paths but no values.
            step.changes.iter_mut().for_each(|it| (it.before, it.after) = (None, None));
        }
        self.bytes += kept.encoded_len();
        self.report.events.push(kept);
    }

    /// Gives the run's last event. Unlike the history, that has the outputs.
    pub fn end(&mut self, summary: v1::Summary) -> v1::Event {
        let time_ms = now_ms();
        if self.left_out > 0 {
            let note = v1::Diagnostic {
                severity: v1::Severity::Info.into(),
                message: format!("{} more events were not recorded", self.left_out),
                ..Default::default()
            };
            let kind = Some(Kind::Diagnostic(note));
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

pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}
