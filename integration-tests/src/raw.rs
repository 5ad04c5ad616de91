//! A run driven message by message, for what no SDK would send.

use std::collections::VecDeque;

use resmon_sdk::Connection;
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{
    ClientMessage, End, Open, RunRequest, RunResponse, ServerMessage, server_message,
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use crate::{Report, patiently};

/// Dropping it drops the stream.
pub struct RawRun {
    /// The events read so far.
    pub report: Report,
    requests: UnboundedSender<RunRequest>,
    responses: Streaming<RunResponse>,
    received: VecDeque<ServerMessage>,
}

impl RawRun {
    /// Opens a run, and waits for the daemon to accept or refuse it.
    pub async fn open(daemon: &Connection, open: Open) -> Result<Self, Status> {
        let mut run = Self::begin(daemon, Kind::Open(Box::new(open))).await?;
        run.next().await?;
        Ok(run)
    }

    /// Begins a stream with any message.
    pub async fn begin(daemon: &Connection, first: Kind) -> Result<Self, Status> {
        let (requests, receiver) = unbounded_channel();
        requests.send(request(0, [first])).unwrap();
        let mut monitor = daemon.monitor();
        let call = monitor.run(UnboundedReceiverStream::new(receiver));
        let responses = patiently("the run to open", call).await?.into_inner();
        Ok(Self { report: Report::default(), requests, responses, received: VecDeque::new() })
    }

    /// Sends one request for the first pass.
    pub fn send(&self, messages: impl IntoIterator<Item = Kind>) {
        self.send_in(0, messages);
    }

    pub fn send_in(&self, pass: u32, messages: impl IntoIterator<Item = Kind>) {
        // If the daemon has closed the stream, reading says why.
        let _ = self.requests.send(request(pass, messages));
    }

    /// Ends the first pass successfully.
    pub fn end(&self) {
        self.send([Kind::End(End { succeeded: true, ..End::default() })]);
    }

    /// The next message, or nothing once the stream has closed.
    pub async fn next(&mut self) -> Result<Option<server_message::Kind>, Status> {
        while self.received.is_empty() {
            match patiently("the daemon to answer", self.responses.message()).await? {
                Some(response) => self.received = response.messages.into(),
                None => return Ok(None),
            }
        }
        let message = self.received.pop_front().and_then(|message| message.kind);
        if let Some(server_message::Kind::Event(event)) = &message {
            self.report.record(event.clone());
        }
        Ok(message)
    }

    /// Reads until the events so far meet a condition.
    pub async fn read_until(&mut self, condition: impl Fn(&Report) -> bool) {
        while !condition(&self.report) {
            assert!(self.next().await.unwrap().is_some(), "it ended first: {:?}", self.report);
        }
    }

    /// Reads until the stream closes.
    pub async fn finish(mut self) -> Result<Report, Status> {
        while self.next().await?.is_some() {}
        Ok(self.report)
    }
}

fn request(pass: u32, messages: impl IntoIterator<Item = Kind>) -> RunRequest {
    let message = |kind| ClientMessage { pass, kind: Some(kind) };
    RunRequest { messages: messages.into_iter().map(message).collect() }
}
