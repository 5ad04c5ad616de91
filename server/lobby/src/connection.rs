//! A TCP stream that fails once its visitor has to go.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, FusedFuture};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tonic::transport::server::Connected;

use crate::Visitor;

pub struct Connection {
    stream: TcpStream,
    visitor: Visitor,
    time_is_up: Fuse<BoxFuture<'static, ()>>,
}

impl Connection {
    pub(crate) fn new(stream: TcpStream, visitor: Visitor) -> Self {
        Self { stream, time_is_up: visitor.clone().time_is_up().boxed().fuse(), visitor }
    }

    fn stream(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        let timer = &mut self.time_is_up;
        if self.visitor.is_waiting()
            && (timer.is_terminated() || timer.poll_unpin(context).is_ready())
        {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "it did not authenticate in time"));
        }
        Ok(Pin::new(&mut self.stream))
    }
}

impl Drop for Connection {
    /// A request can outlive its connection, and has a clone of the visitor.
    fn drop(&mut self) {
        self.visitor.give_up_place();
    }
}

impl Connected for Connection {
    type ConnectInfo = Visitor;

    fn connect_info(&self) -> Visitor {
        self.visitor.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream(context)?.poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream(context)?.poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_shutdown(context)
    }
}
