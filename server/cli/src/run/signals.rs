//! The signals that ask a run to stop.

use std::time::{Duration, Instant};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::failure::{Failure, Result};
use crate::terminal::Stream;

/// Wrappers such as `timeout` signal a process and then its group: one request that arrives twice.
const ECHO: Duration = Duration::from_millis(50);

pub struct Signals {
    listeners: Vec<Signal>,
    last: Option<Instant>,
}

impl Signals {
    /// From now on these signals no longer end the process.
    pub fn listen() -> Result<Self> {
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        // Under nohup, which takes the output off the terminal, a hang-up has to stay ignored.
        if Stream::Out.is_terminal() || Stream::Err.is_terminal() {
            kinds.push(SignalKind::hangup());
        }
        let listeners = kinds.into_iter().map(signal).collect::<Result<_, _>>();
        let failed = |error| Failure::failed(format!("cannot listen for signals: {error}"));
        Ok(Self { listeners: listeners.map_err(failed)?, last: None })
    }

    pub async fn next(&mut self) {
        loop {
            let arrivals = self.listeners.iter_mut().map(|listener| Box::pin(listener.recv()));
            futures::future::select_all(arrivals).await;
            if self.last.replace(Instant::now()).is_none_or(|last| last.elapsed() > ECHO) {
                return;
            }
        }
    }
}
