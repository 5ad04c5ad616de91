//! Those who watch a run. One that falls behind is cut off, and never holds the run back.

use std::collections::BTreeMap;

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Event, PassKind, StepStatus};

use crate::queue::{self, Batches, Sender};

#[derive(Default)]
pub struct Watchers {
    streams: Vec<Sender<Event>>,
    closed: bool,
    /// What a latecomer needs to make sense of what follows.
    pass_began: Option<Event>,
    under_way: BTreeMap<u64, Event>,
}

impl Watchers {
    /// `None` if the run is over.
    pub fn add(&mut self) -> Option<Batches<Event>> {
        if self.closed {
            return None;
        }
        let (stream, events) = queue::channel_to_watcher();
        for event in self.pass_began.iter().chain(self.under_way.values()) {
            stream.send(event.clone());
        }
        self.streams.push(stream);
        Some(events)
    }

    pub fn show(&mut self, event: &Event) {
        match &event.kind {
            Some(Kind::PassBegan(began)) if began.kind() != PassKind::Survey => {
                self.pass_began = Some(event.clone());
            }
            Some(Kind::Step(step)) if step.status() == StepStatus::Started => {
                self.under_way.insert(step.id, event.clone());
            }
            Some(Kind::Step(step)) => _ = self.under_way.remove(&step.id),
            // From now on the history has all of it.
            Some(Kind::Summary(_)) => self.closed = true,
            _ => {}
        }
        self.streams.retain(|stream| !stream.gone().is_cancelled());
        self.streams.iter().for_each(|stream| stream.send(event.clone()));
    }

    pub fn close(&mut self) {
        self.closed = true;
        self.streams.drain(..).for_each(|stream| stream.close(Ok(())));
    }
}
