//! The signals that ask a run to stop. They have a task of their own, since the one that shows the
//! run stands still whenever nothing reads its output.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use resmon_proto::v1::client_message::Kind as Say;
use resmon_proto::v1::{Cancellation, RunRequest};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::session::say;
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

pub type Notices = mpsc::UnboundedReceiver<Notice>;

/// The way from signals to the runs of this process.
#[derive(Clone, Default)]
pub struct Interrupts(Arc<Mutex<Covered>>);

#[derive(Default)]
struct Covered {
    /// A sender that outlived its conversation would keep the stream open.
    runs: Vec<mpsc::WeakUnboundedSender<RunRequest>>,
    has_come: bool,
}

impl Interrupts {
    /// From now on the first signal cancels the runs, the second interrupts their providers, and
    /// the third ends the process.
    pub fn listen() -> Result<(Self, Notices)> {
        let (mut signals, interrupts) = (Signals::listen()?, Self::default());
        let ((display, notices), ours) = (mpsc::unbounded_channel(), interrupts.clone());
        tokio::spawn(async move {
            for (text, interrupt_providers) in [(FIRST, false), (SECOND, true)] {
                signals.next().await;
                ours.covered().has_come = true;
                ours.cancel(interrupt_providers);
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
        Ok((interrupts, notices))
    }

    pub(super) fn cover(&self, requests: &mpsc::UnboundedSender<RunRequest>) {
        let mut covered = self.covered();
        covered.runs.retain(|it| it.strong_count() > 0);
        covered.runs.push(requests.downgrade());
        if covered.has_come {
            say(requests, 0, Say::Cancellation(Cancellation::default()));
        }
    }

    pub fn has_come(&self) -> bool {
        self.covered().has_come
    }

    pub fn cancel_runs(&self) {
        self.cancel(false);
    }

    fn cancel(&self, interrupt_providers: bool) {
        for requests in self.covered().runs.iter().filter_map(|it| it.upgrade()) {
            say(&requests, 0, Say::Cancellation(Cancellation { interrupt_providers }));
        }
    }

    fn covered(&self) -> MutexGuard<'_, Covered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
