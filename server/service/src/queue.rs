//! Messages on their way to one client. Sending never waits, and the queue is bounded.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use futures::Stream;
use prost::Message;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::Error;

/// Well under the 4 MiB that gRPC clients accept by default.
const BATCH_BYTES: usize = 256 << 10;
/// With this much unread, a run stops taking on new work.
const BACKED_UP_BYTES: usize = 8 << 20;
/// Work in hand may still add to it. Beyond this and one message, which may be the plan of a whole
/// stack, the client is cut off.
const OVERFLOW_BYTES: usize = 128 << 20;
/// With this much unread by all watchers together, any that is a batch behind is cut off.
const WATCHERS_BYTES: usize = 256 << 20;

static UNREAD_BY_WATCHERS: AtomicUsize = AtomicUsize::new(0);

/// The sending half. The stream lasts until it is closed.
pub struct Sender<M>(Arc<Shared<M>>);

/// The receiving half: all that is waiting, in batches.
pub struct Batches<M>(Arc<Shared<M>>);

struct Shared<M> {
    queue: Mutex<Queue<M>>,
    drained: Notify,
    gone: CancellationToken,
}

struct Queue<M> {
    messages: VecDeque<(M, usize)>,
    bytes: usize,
    /// Of the messages since the queue was last empty.
    largest: usize,
    is_watcher: bool,
    closed: bool,
    /// What follows the last message.
    error: Option<Error>,
    reader: Option<Waker>,
}

impl<M> Queue<M> {
    fn set_bytes(&mut self, bytes: usize) {
        if self.is_watcher {
            UNREAD_BY_WATCHERS.fetch_add(bytes.wrapping_sub(self.bytes), Ordering::Relaxed);
        }
        (self.bytes, self.largest) = (bytes, if bytes == 0 { 0 } else { self.largest });
    }

    fn overflows(&self) -> bool {
        let crowded =
            self.is_watcher && UNREAD_BY_WATCHERS.load(Ordering::Relaxed) > WATCHERS_BYTES;
        self.bytes.saturating_sub(self.largest) > OVERFLOW_BYTES
            || (crowded && self.bytes > BATCH_BYTES)
    }

    fn wake_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

pub fn channel<M>() -> (Sender<M>, Batches<M>) {
    open(false)
}

/// A watcher holds back no run, so any number of them can fall behind.
pub fn channel_to_watcher<M>() -> (Sender<M>, Batches<M>) {
    open(true)
}

fn open<M>(is_watcher: bool) -> (Sender<M>, Batches<M>) {
    let (messages, bytes, largest, closed, error, reader) = Default::default();
    let queue = Queue { messages, bytes, largest, is_watcher, closed, error, reader };
    let shared = Shared { queue: queue.into(), drained: Notify::new(), gone: Default::default() };
    let shared = Arc::new(shared);
    (Sender(shared.clone()), Batches(shared))
}

impl<M> Shared<M> {
    fn queue(&self) -> MutexGuard<'_, Queue<M>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn close(&self, error: Option<Error>) {
        let mut queue = self.queue();
        if !std::mem::replace(&mut queue.closed, true) {
            queue.error = error;
        }
        queue.wake_reader();
    }

    fn abandon(&self, error: Option<Error>) {
        self.close(error);
        let mut queue = self.queue();
        queue.messages = VecDeque::new();
        queue.set_bytes(0);
        self.gone.cancel();
        self.drained.notify_waiters();
    }
}

impl<M: Message> Sender<M> {
    pub fn send(&self, message: M) {
        let size = message.encoded_len() + size_of::<M>();
        let mut queue = self.0.queue();
        if queue.overflows() {
            let why = format!("the client left {} KiB unread, and was cut off", queue.bytes >> 10);
            drop(queue);
            self.0.abandon(Some(Error::over_limit(why)));
        } else if !queue.closed {
            let bytes = queue.bytes + size;
            queue.set_bytes(bytes);
            queue.largest = queue.largest.max(size);
            queue.messages.push_back((message, size));
            queue.wake_reader();
        }
    }
}

impl<M> Sender<M> {
    /// Ends the stream after what has been sent.
    pub fn close(&self, result: Result<(), Error>) {
        self.0.close(result.err());
    }

    pub fn is_backed_up(&self) -> bool {
        self.0.queue().bytes > BACKED_UP_BYTES
    }

    /// Waits until it is not backed up.
    pub async fn room(&self) {
        loop {
            let drained = self.0.drained.notified();
            if !self.is_backed_up() {
                return;
            }
            drained.await;
        }
    }

    /// Cancelled once the client will get nothing more.
    pub fn gone(&self) -> &CancellationToken {
        &self.0.gone
    }
}

impl<M> Stream for Batches<M> {
    type Item = Result<Vec<M>, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut queue = self.0.queue();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some((message, size)) =
            queue.messages.pop_front_if(|(_, size)| bytes == 0 || bytes + *size <= BATCH_BYTES)
        {
            batch.push(message);
            bytes += size;
        }
        let left = queue.bytes - bytes;
        queue.set_bytes(left);
        if !batch.is_empty() {
            if queue.bytes <= BACKED_UP_BYTES {
                self.0.drained.notify_waiters();
            }
            Poll::Ready(Some(Ok(batch)))
        } else if queue.closed {
            Poll::Ready(queue.error.take().map(Err))
        } else {
            queue.reader = Some(context.waker().clone());
            Poll::Pending
        }
    }
}

impl<M> Drop for Batches<M> {
    fn drop(&mut self) {
        self.0.abandon(None);
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};

    use super::*;

    #[tokio::test]
    async fn messages_arrive_in_order_in_batches_and_then_the_error() {
        let (sender, batches) = channel();
        (0..100_000).for_each(|number: u32| sender.send(number));
        sender.close(Err(Error::invalid("no")));
        let mut batches: Vec<_> = batches.collect().await;
        assert_eq!(batches.pop().unwrap().unwrap_err(), Error::invalid("no"));
        assert!((2..10).contains(&batches.len()));
        assert!(batches.into_iter().flat_map(Result::unwrap).eq(0..100_000));
    }

    #[test]
    fn one_huge_message_cuts_nobody_off() {
        let (sender, _batches) = channel();
        sender.send(vec![0_u8; OVERFLOW_BYTES + 1]);
        sender.send(vec![0]);
        assert!(!sender.gone().is_cancelled());
    }

    #[test]
    fn watchers_that_read_nothing_share_one_bound() {
        let watchers: Vec<_> = (0..10).map(|_| channel_to_watcher()).collect();
        for _ in 0..100 {
            watchers.iter().for_each(|(sender, _)| sender.send(vec![0_u8; 1 << 20]));
        }
        let left = watchers.iter().filter(|(sender, _)| !sender.gone().is_cancelled());
        assert_eq!(left.count(), 2);
        drop(watchers);
        assert_eq!(UNREAD_BY_WATCHERS.load(Ordering::Relaxed), 0);
    }

    #[tokio::test]
    async fn a_client_that_reads_nothing_is_first_waited_for_and_then_cut_off() {
        let (sender, mut batches) = channel();
        let send = |mebibytes| (0..mebibytes).for_each(|_| sender.send(vec![0_u8; 1 << 20]));
        send(9);
        assert!(sender.room().now_or_never().is_none() && !sender.gone().is_cancelled());
        send(128);
        assert!(sender.gone().is_cancelled());
        let error = batches.next().await.unwrap().unwrap_err();
        assert_eq!(error.kind, crate::ErrorKind::OverLimit);
    }
}
