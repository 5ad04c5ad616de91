//! The way of log lines to stderr. A thread of its own writes them, so that a log which nobody
//! reads holds up nothing else.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

/// With this much unwritten, further lines are dropped.
const MOST_BYTES: usize = 4 << 20;
const LAST_WRITE: Duration = Duration::from_secs(2);

enum Item {
    Line(Vec<u8>),
    /// Dropped when all before it has been written.
    Mark(Sender<()>),
}

#[derive(Clone)]
pub struct LogQueue {
    items: Sender<Item>,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    unwritten_bytes: AtomicUsize,
    dropped_lines: AtomicUsize,
}

impl LogQueue {
    pub fn start() -> io::Result<Self> {
        let ((items, queued), counts) = (mpsc::channel(), Arc::<Counts>::default());
        let shared = counts.clone();
        thread::Builder::new().spawn(move || write_all(queued, &shared))?;
        Ok(Self { items, counts })
    }

    /// Waits a short while for the lines so far to be written.
    pub fn drain(&self) {
        let (mark, passed) = mpsc::channel();
        _ = self.items.send(Item::Mark(mark));
        _ = passed.recv_timeout(LAST_WRITE);
    }
}

/// The subscriber writes each line in one call.
impl Write for LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.counts.unwritten_bytes.load(Ordering::Relaxed) > MOST_BYTES {
            self.counts.dropped_lines.fetch_add(1, Ordering::Relaxed);
        } else {
            self.counts.unwritten_bytes.fetch_add(line.len(), Ordering::Relaxed);
            _ = self.items.send(Item::Line(line.into()));
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_all(items: Receiver<Item>, counts: &Counts) {
    for item in items {
        let line = match item {
            Item::Line(line) => line,
            Item::Mark(_mark) => continue,
        };
        _ = io::stderr().write_all(&line);
        if counts.unwritten_bytes.fetch_sub(line.len(), Ordering::Relaxed) == line.len()
            && let lines @ 1.. = counts.dropped_lines.swap(0, Ordering::Relaxed)
        {
            tracing::warn!(lines, "part of the log was dropped, since nothing read it");
        }
    }
}
