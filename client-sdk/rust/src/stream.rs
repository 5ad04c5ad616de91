//! One `Monitor/Run` stream, and the passes that run on it.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll};
use std::thread;

use prost::Message;
use resmon_proto::v1::{
    Answer, ClientMessage, End, RunRequest, RunResponse, ServerMessage, StartPass, client_message,
    server_message,
};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, WeakUnboundedSender};
use tonic::{Status, Streaming};

use crate::execution::Execution;
use crate::{Connection, Program, RunError};

/// A request is closed once it is this large, which keeps it under the daemon's limit.
const BATCH_BYTES: usize = 256 << 10;
/// What a main thread usually gets.
const PROGRAM_STACK_BYTES: usize = 8 << 20;

pub(crate) struct RunStream {
    connection: Connection,
    program: Arc<dyn Program>,
    sender: UnboundedSender<ClientMessage>,
    responses: Streaming<RunResponse>,
    received: VecDeque<ServerMessage>,
    /// Where each running pass gets its answers. Dropping the sender stops the pass.
    passes: HashMap<u32, mpsc::Sender<Answer>>,
}

impl RunStream {
    /// `first` is an Open or a Join.
    pub async fn begin(
        connection: &Connection,
        first: client_message::Kind,
        program: Arc<dyn Program>,
    ) -> Result<Self, RunError> {
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        Requests(sender.downgrade()).send(0, first);
        let responses = connection.monitor().run(Batches(receiver)).await;
        Ok(Self {
            responses: responses.map_err(|status| call_failed(connection, &status))?.into_inner(),
            connection: connection.clone(),
            program,
            sender,
            received: VecDeque::new(),
            passes: HashMap::new(),
        })
    }

    pub fn send(&self, pass: u32, message: client_message::Kind) {
        Requests(self.sender.downgrade()).send(pass, message);
    }

    /// Plays the program's part, and returns each message that concerns the caller too.
    pub async fn next(&mut self) -> Result<Option<server_message::Kind>, RunError> {
        use server_message::Kind;
        loop {
            let Some(message) = self.received.pop_front() else {
                let response = self.responses.message().await;
                match response.map_err(|status| call_failed(&self.connection, &status))? {
                    Some(response) => self.received = response.messages.into(),
                    None => return Ok(None),
                }
                continue;
            };
            match message.kind {
                Some(Kind::StartPass(start)) => self.start_pass(start),
                Some(Kind::Answer(answer)) => {
                    // A pass that has failed no longer listens.
                    let _ = self.passes.get(&answer.pass).map(|pass| pass.send(answer));
                }
                Some(Kind::StopPass(stop)) => {
                    self.passes.remove(&stop.pass);
                    return Ok(Some(Kind::StopPass(stop)));
                }
                Some(other) => return Ok(Some(other)),
                None => {}
            }
        }
    }

    fn start_pass(&mut self, start: StartPass) {
        let (number, (sender, answers)) = (start.pass, mpsc::channel());
        self.passes.insert(number, sender);
        let (program, requests) = (self.program.clone(), Requests(self.sender.downgrade()));
        let thread = thread::Builder::new().name("program".into()).stack_size(PROGRAM_STACK_BYTES);
        if let Err(error) =
            thread.spawn(move || Execution::execute(&*program, start, requests, &answers))
        {
            let error = format!("cannot start a thread for the program: {error}");
            self.send(number, client_message::Kind::End(End { error, ..End::default() }));
        }
    }
}

fn call_failed(connection: &Connection, status: &Status) -> RunError {
    RunError::Call { code: status.code(), message: connection.explain(status) }
}

/// Does not keep the stream open: once the run is dropped, no program can still end it well.
pub(crate) struct Requests(WeakUnboundedSender<ClientMessage>);

impl Requests {
    pub fn send(&self, pass: u32, message: client_message::Kind) {
        if let Some(sender) = self.0.upgrade() {
            // If the stream has broken, its reading half says why.
            let _ = sender.send(ClientMessage { pass, kind: Some(message) });
        }
    }
}

/// Puts whatever is waiting into one request.
struct Batches(UnboundedReceiver<ClientMessage>);

impl tokio_stream::Stream for Batches {
    type Item = RunRequest;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<RunRequest>> {
        self.0.poll_recv(context).map(|first| {
            let mut messages = vec![first?];
            let mut bytes = messages[0].encoded_len();
            while bytes < BATCH_BYTES
                && let Ok(message) = self.0.try_recv()
            {
                bytes += message.encoded_len();
                messages.push(message);
            }
            Some(RunRequest { messages })
        })
    }
}
