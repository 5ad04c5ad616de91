//! Messages on their way to one client. Sending never waits, and the queue is bounded.

use std::collections::VecDeque;
use std::pin::Pin;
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
/// Work in hand may still add to it. Beyond this, the client is cut off.
const OVERFLOW_BYTES: usize = 128 << 20;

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
    closed: bool,
    /// What follows the last message.
    error: Option<Error>,
    reader: Option<Waker>,
}

impl<M> Queue<M> {
    fn wake_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

pub fn channel<M>() -> (Sender<M>, Batches<M>) {
    let queue =
        Queue { messages: VecDeque::new(), bytes: 0, closed: false, error: None, reader: None };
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
        (queue.messages, queue.bytes) = (VecDeque::new(), 0);
        self.gone.cancel();
        self.drained.notify_waiters();
    }
}

impl<M: Message> Sender<M> {
    pub fn send(&self, message: M) {
        let size = message.encoded_len() + size_of::<M>();
        let mut queue = self.0.queue();
        if queue.bytes > OVERFLOW_BYTES {
            drop(queue);
            let why = format!("the client left more than {} MiB unread", OVERFLOW_BYTES >> 20);
            self.0.abandon(Some(Error::over_limit(why)));
        } else if !queue.closed {
            queue.bytes += size;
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
        queue.bytes -= bytes;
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
