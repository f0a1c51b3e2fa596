//! Time limits that hyper does not have: on a connection's first bytes, on a body, and on a client that stops reading.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep, sleep_until};

/// Hyper's own limits start once it knows the protocol, which may take as many bytes as HTTP/2's preface.
const PREFACE_BYTES: usize = 24;
/// Each byte of a body buys this much more time, so it must come at a kilobyte a second.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);

fn too_slow() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "the client is slower than limits.patience allows")
}

pub struct TimedStream<S> {
    stream: S,
    patience: Duration,
    /// Until the protocol is known, how many bytes have come and when the rest is due.
    greeting: Option<(usize, Pin<Box<Sleep>>)>,
    /// Set while a write is blocked.
    stall: Option<Pin<Box<Sleep>>>,
}

impl<S> TimedStream<S> {
    pub fn new(stream: S, patience: Duration) -> Self {
        Self { stream, patience, greeting: Some((0, Box::pin(sleep(patience)))), stall: None }
    }

    fn timed<T>(&mut self, context: &mut Context<'_>, write: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if write.is_ready() {
            self.stall = None;
            return write;
        }
        let stall = self.stall.get_or_insert_with(|| Box::pin(sleep(self.patience)));
        stall.as_mut().poll(context).map(|()| Err(too_slow()))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for TimedStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        if let Some((bytes, deadline)) = &mut self.greeting {
            *bytes += buffer.filled().len() - before;
            if *bytes >= PREFACE_BYTES {
                self.greeting = None;
            } else if read.is_pending() {
                return deadline.as_mut().poll(context).map(|()| Err(too_slow()));
            }
        }
        read
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TimedStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.timed(context, write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.timed(context, write)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.stream).poll_flush(context) {
            Poll::Pending => self.timed(context, Poll::Pending),
            // A socket has nothing to flush, so this is no sign that the client reads.
            done => done,
        }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let shutdown = Pin::new(&mut self.stream).poll_shutdown(context);
        self.timed(context, shutdown)
    }
}

pub struct TimedBody {
    body: Body,
    deadline: Instant,
    timer: Option<Pin<Box<Sleep>>>,
}

impl TimedBody {
    pub fn wrap(body: Body, patience: Duration) -> Body {
        Body::new(Self { body, deadline: Instant::now() + patience, timer: None })
    }
}

impl http_body::Body for TimedBody {
    type Data = Bytes;
    type Error = axum::BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
            let deadline = self.deadline;
            let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
            timer.as_mut().reset(deadline);
            return timer.as_mut().poll(context).map(|()| Some(Err(too_slow().into())));
        };
        if let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            self.deadline += TIME_PER_BYTE * data.len() as u32;
        }
        Poll::Ready(frame.map(|frame| frame.map_err(axum::Error::into_inner)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
