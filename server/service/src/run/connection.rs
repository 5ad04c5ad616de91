//! The way from a client into its run.

use std::sync::Arc;

use resmon_engine::PassId;
use tokio::sync::Semaphore;

use super::client::Origin;
use super::handle::Message;
use super::{Client, Content, FromClient, RunHandle};
use crate::Result;

/// How many batches may be sent before the run has taken the first of them.
const READ_AHEAD: u32 = 4;

pub struct Connection {
    run: Arc<RunHandle>,
    origin: Origin,
    client: Arc<dyn Client>,
    window: Arc<Semaphore>,
}

impl Connection {
    pub(crate) fn of_opener(run: Arc<RunHandle>, client: Arc<dyn Client>) -> Self {
        Self::new(run, Origin::Opener, client)
    }

    pub(crate) fn join(run: Arc<RunHandle>, pass: PassId, client: Arc<dyn Client>) -> Self {
        run.send(Message::Joined(pass, client.clone()));
        Self::new(run, Origin::Joined(pass), client)
    }

    fn new(run: Arc<RunHandle>, origin: Origin, client: Arc<dyn Client>) -> Self {
        Self { run, origin, client, window: Arc::new(Semaphore::new(READ_AHEAD as usize)) }
    }

    pub fn run(&self) -> &Arc<RunHandle> {
        &self.run
    }

    /// Passes on all of a batch or none, so that an `end` never counts after a registration that
    /// could not be read. Returns when there is room for the next.
    pub async fn send(
        &self,
        messages: impl Iterator<Item = Result<FromClient>>,
        is_large: bool,
    ) -> Result<()> {
        let mut batch = Vec::with_capacity(messages.size_hint().0);
        for message in messages {
            let message = message?;
            match message.content {
                // Not queued, since it must also end a wait for the lock.
                Content::Cancel { interrupt } if self.origin == Origin::Opener => {
                    self.run.cancel(&self.run.caller, interrupt);
                }
                Content::PathAnswer { id, exists } if self.origin == Origin::Opener => {
                    self.run.path_queries.answered(id, exists);
                }
                _ => batch.push(message),
            }
        }
        let places = if is_large { READ_AHEAD } else { 1 };
        let permit = self.window.clone().acquire_many_owned(places).await.ok();
        self.run.send(Message::Batch(self.origin, batch, permit));
        self.run.wait_for_opener().await;
        self.run.wait_for(&*self.client).await;
        Ok(())
    }

    /// Nothing more will come from the client. An error is a broken protocol or connection.
    pub fn hang_up(&self, ending: Result<()>) {
        self.run.send(Message::HungUp(self.origin, ending));
    }
}
