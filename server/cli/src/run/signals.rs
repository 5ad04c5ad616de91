//! The signals that ask a run to stop. They have a task of their own, since the one that shows the
//! run stands still whenever nothing reads its output.

use std::thread;
use std::time::{Duration, Instant};

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::failure::{Exit, Failure, Result};
use crate::terminal::{self, Stream};

/// Wrappers such as `timeout` signal a process and then its group: one request that arrives twice.
const ECHO: Duration = Duration::from_millis(50);
/// How long an output has to take a notice before it counts as blocked.
const PATIENCE: Duration = Duration::from_millis(150);

const FIRST: &str = "Stopping when the running operations end. Interrupt again to cancel them.";
const SECOND: &str = "Asking providers to give up. Interrupt again to stop waiting for them.";
const THIRD: &str = "Stopped. The next run settles the operations that are in doubt.";

/// What a signal has done, for the display to say.
pub struct Notice {
    pub text: &'static str,
    /// The process is about to end.
    pub is_last: bool,
    taken: oneshot::Sender<()>,
}

impl Notice {
    /// Calls `show`, unless the notice was given up on and has been written some other way.
    pub fn show(self, show: impl FnOnce(&str)) {
        if !self.taken.is_closed() {
            show(self.text);
            let _ = self.taken.send(());
        }
    }
}

/// From now on the first two signals call `cancel`, the second with `true`, and the third ends the
/// process.
pub fn listen(cancel: impl Fn(bool) + Send + 'static) -> Result<mpsc::UnboundedReceiver<Notice>> {
    let mut signals = Signals::listen()?;
    let (display, notices) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        for (text, interrupt_providers) in [(FIRST, false), (SECOND, true)] {
            signals.next().await;
            cancel(interrupt_providers);
            if !display.is_closed() {
                tokio::spawn(tell(display.clone(), text));
            }
        }
        signals.next().await;
        tell(display, THIRD).await;
        // Shutting down would wait for the providers. Their process groups end with ours.
        resmon_process_group::terminal::reclaim();
        std::process::exit(Exit::Cancelled as i32);
    });
    Ok(notices)
}

async fn tell(display: mpsc::UnboundedSender<Notice>, text: &'static str) {
    let (taken, shown) = oneshot::channel();
    let _ = display.send(Notice { text, is_last: text == THIRD, taken });
    if let Ok(Ok(())) = timeout(PATIENCE, shown).await {
        return;
    }
    // Standard error may still be free, as in `resmon up | less`.
    let (done, written) = oneshot::channel();
    let _ = thread::Builder::new().spawn(move || {
        terminal::note(text);
        let _ = done.send(());
    });
    let _ = timeout(PATIENCE, written).await;
}

struct Signals {
    listeners: Vec<Signal>,
    last: Option<Instant>,
}

impl Signals {
    fn listen() -> Result<Self> {
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        // Under nohup, which takes the output off the terminal, a hang-up has to stay ignored.
        if Stream::Out.is_terminal() || Stream::Err.is_terminal() {
            kinds.push(SignalKind::hangup());
        }
        let listeners = kinds.into_iter().map(signal).collect::<Result<_, _>>();
        let failed = |error| Failure::failed(format!("cannot listen for signals: {error}"));
        Ok(Self { listeners: listeners.map_err(failed)?, last: None })
    }

    async fn next(&mut self) {
        loop {
            let arrivals = self.listeners.iter_mut().map(|listener| Box::pin(listener.recv()));
            futures::future::select_all(arrivals).await;
            if self.last.is_none_or(|last| last.elapsed() > ECHO) {
                self.last = Some(Instant::now());
                return;
            }
        }
    }
}
