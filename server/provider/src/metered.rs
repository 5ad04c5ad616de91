//! A connection to a provider that takes in only so many bytes of large replies at once.
//!
//! Each reply may be within its limit, while those to all the calls in flight would fill memory.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt, stream};
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::Semaphore;
use tonic::body::Body;
use tonic::transport::{Channel, Endpoint, Error};

const ROOM: u32 = 64 << 20;
/// A reply no longer than this never waits. It is also what a provider may send of one that does.
const SMALL: u32 = 1 << 20;

#[derive(Clone)]
pub struct Metered {
    channel: Channel,
    room: Arc<Semaphore>,
}

impl Metered {
    /// Without this, replies that wait would use up the window that all replies share.
    pub fn prepare(endpoint: Endpoint) -> Endpoint {
        endpoint.initial_stream_window_size(SMALL).initial_connection_window_size(i32::MAX as u32)
    }

    /// `channel` comes from an endpoint that was [prepared](Self::prepare).
    pub fn new(channel: Channel) -> Self {
        Self { channel, room: Arc::new(Semaphore::new(ROOM as usize)) }
    }
}

impl tower::Service<http::Request<Body>> for Metered {
    type Response = http::Response<Body>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Self::Response, Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.channel.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let room = self.room.clone();
        FutureExt::boxed(self.channel.call(request).map_ok(|it| it.map(|body| meter(body, room))))
    }
}

/// Holds a large reply back until there is room, which it keeps until it has been read.
fn meter(body: Body, room: Arc<Semaphore>) -> Body {
    let next = |(mut body, room, mut taken): (Body, Option<Arc<Semaphore>>, _)| async move {
        let frame = body.frame().await?;
        // gRPC starts a message with a flag and its length.
        if let (Some(room), Ok(first)) = (room, &frame)
            && let Some(&[_, a, b, c, d, ..]) = first.data_ref().map(|data| &data[..])
            && let length @ SMALL.. = u32::from_be_bytes([a, b, c, d])
        {
            taken = room.acquire_many_owned(length.min(ROOM)).await.ok();
        }
        Some((frame, (body, None, taken)))
    };
    Body::new(StreamBody::new(stream::unfold((body, Some(room), None), next).fuse()))
}
