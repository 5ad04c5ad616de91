//! Where engine events go: a file, a script's gRPC server, or standard output.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use resmon_proto_pulumi::EventRequest;
use resmon_proto_pulumi::events_client::EventsClient;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::args::loopback;
use crate::failure::{Failure, Result};
use crate::{terminal, text};

pub struct EventLog {
    sink: Option<Sink>,
    prints: bool,
    sequence: u64,
    /// Why events are missing, which is no reason to abandon a run half-way.
    failure: Option<Failure>,
}

enum Sink {
    File(PathBuf, File),
    Script(mpsc::UnboundedSender<EventRequest>, JoinHandle<Result<(), tonic::Status>>),
}

impl EventLog {
    pub async fn open(target: Option<&str>, prints: bool) -> Result<Self> {
        let sink = match target.map(|target| (Path::new(target), target.strip_prefix("tcp://"))) {
            None => None,
            Some((_, Some(address))) => Some(connect(address).await?),
            Some((path, None)) => {
                let file = File::create(path).map_err(|error| Failure::unwritable(path, error))?;
                Some(Sink::File(path.into(), file))
            }
        };
        Ok(Self { sink, prints, sequence: 0, failure: None })
    }

    pub fn is_read(&self) -> bool {
        self.sink.is_some() || self.prints
    }

    pub fn write(&mut self, kind: &str, body: Value) {
        let event = serde_json::json!({"sequence": self.sequence, "timestamp": text::now_ms() / 1000, kind: body});
        let line = text::inert_json(&event.to_string()) + "\n";
        self.sequence += 1;
        let printed = if self.prints { terminal::print_bytes(line.as_bytes()) } else { Ok(()) };
        let written = match &mut self.sink {
            Some(Sink::File(path, file)) => {
                file.write_all(line.as_bytes()).map_err(|it| Failure::unwritable(path, it))
            }
            // If the call has ended, `close` says why.
            Some(Sink::Script(sender, _)) => {
                _ = sender.send(EventRequest { event: line });
                Ok(())
            }
            None => Ok(()),
        };
        self.failure = self.failure.take().or(printed.and(written).err());
    }

    pub async fn close(self) -> Result<()> {
        if let Some(Sink::Script(sender, call)) = self.sink {
            drop(sender);
            if let Ok(Err(status)) = call.await {
                return Err(Failure::failed(format!(
                    "the script has not had all events: {}",
                    status.message()
                )));
            }
        }
        self.failure.map_or(Ok(()), Err)
    }
}

async fn connect(address: &str) -> Result<Sink> {
    let failed = |why: String| Failure::failed(format!("cannot send events to {address}: {why}"));
    let url = format!("http://{}", loopback(address).map_err(failed)?);
    let mut client = EventsClient::connect(url).await.map_err(|error| failed(error.to_string()))?;
    let (sender, events) = mpsc::unbounded_channel();
    let call =
        async move { client.stream_events(UnboundedReceiverStream::new(events)).await.map(drop) };
    Ok(Sink::Script(sender, tokio::spawn(call)))
}
