//! Reads a body a piece at a time, and can hand on what is left of it.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use http::HeaderMap;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;

pub(super) struct Reader {
    /// Received and not yet taken.
    unread: Bytes,
    /// Absent once the body has ended.
    rest: Option<Incoming>,
    pub(super) trailers: Option<HeaderMap>,
    /// The body broke off, so it must not be passed on as if it were whole.
    pub(super) is_broken: bool,
}

impl Reader {
    pub(super) fn new(body: Incoming) -> Self {
        Self { unread: Bytes::new(), rest: Some(body), trailers: None, is_broken: false }
    }

    /// What `Content-Length` says is still to come.
    pub(super) fn stated_length(&self) -> Option<usize> {
        let length = self.rest.as_ref()?.size_hint().exact()?;
        Some(length.try_into().unwrap_or(usize::MAX))
    }

    /// Waits until there are bytes to take. Returns false if the body ends first.
    pub(super) async fn has_more(&mut self) -> hyper::Result<bool> {
        while self.unread.is_empty() {
            let Some(rest) = &mut self.rest else { return Ok(false) };
            match rest.frame().await.transpose().inspect_err(|_| self.is_broken = true)?.map(Frame::into_data) {
                Some(Ok(data)) => self.unread = data,
                Some(Err(other)) => self.trailers = other.into_trailers().ok(),
                None => self.rest = None,
            }
        }
        Ok(true)
    }

    /// Up to `most` of the bytes that have arrived, which stay until `advance`.
    pub(super) fn peek(&self, most: usize) -> &[u8] {
        &self.unread[..most.min(self.unread.len())]
    }

    pub(super) fn advance(&mut self, count: usize) {
        self.unread.advance(count);
    }

    /// Waits for some bytes, and takes up to `most`. `None` if the body has ended.
    pub(super) async fn take(&mut self, most: usize) -> hyper::Result<Option<Bytes>> {
        let has_more = self.has_more().await?;
        Ok(has_more.then(|| self.unread.split_to(most.min(self.unread.len()))))
    }

    /// The body as it came, given all that was taken from it.
    pub(super) fn rewind(self, taken: Bytes) -> axum::body::Body {
        axum::body::Body::new(Rewound { taken, reader: self })
    }
}

/// It states no length, so that the request is framed as its own headers say.
struct Rewound {
    taken: Bytes,
    reader: Reader,
}

impl Body for Rewound {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { taken, reader } = &mut *self;
        if let Some(data) = [taken, &mut reader.unread].into_iter().find(|data| !data.is_empty()) {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(data)))));
        }
        match (reader.trailers.take(), &mut reader.rest) {
            (Some(trailers), _) => Poll::Ready(Some(Ok(Frame::trailers(trailers)))),
            (None, Some(rest)) => Pin::new(rest).poll_frame(cx),
            (None, None) => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        let Reader { unread, rest, trailers, .. } = &self.reader;
        self.taken.is_empty()
            && unread.is_empty()
            && trailers.is_none()
            && rest.as_ref().is_none_or(Body::is_end_stream)
    }
}
