//! Accounts for the two buffers that tonic keeps for a stream. They grow with its messages and never shrink.
//!
//! Only the end of tonic's call frees them. So when a stream of questions rests after a large message, that call is
//! ended and a new one takes over the stream. Otherwise a few idle streams would hold all the room there is.

use std::sync::Arc;
use std::time::Duration;

use async_stream::try_stream;
use bytes::Bytes;
use futures_util::StreamExt;
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream};
use parking_lot::Mutex;
use tokio::time::timeout;
use tonic::body::Body;

use super::middleware::{HttpRequest, HttpResult, Next, body_of, map_frames};
use crate::server::methods::{Method, Work};
use crate::server::resources::{Buffers, Permit};

/// A stream rests once it has waited this long for a whole request. What has come of one stays with the guard.
const REST: Duration = Duration::from_millis(20);
const DECODING: usize = 0;
const ENCODING: usize = 1;

pub(crate) async fn count(buffers: &'static Buffers, request: HttpRequest, next: Next) -> HttpResult {
    let method = Method::of(&request);
    if !method.streams_requests {
        return next.run(request).await;
    }
    let (head, requests) = request.into_parts();
    let call = Arc::<Mutex<Call>>::default();
    let start = move |requests, call| {
        let requests = until_rest(requests, call, method.work == Work::Question, buffers);
        next.run(HttpRequest::from_parts(head.clone(), requests))
    };
    let response = start(requests, call.clone()).await?;
    Ok(map_frames(response, |mut responses| {
        try_stream! {
            while let Some(frame) = responses.next().await.transpose()? {
                call.lock().note(ENCODING, &frame, buffers);
                // With its trailers tonic's call is over, and its buffers are free.
                let rest = if frame.is_trailers() { std::mem::take(&mut *call.lock()).later_requests } else { None };
                match rest {
                    Some(requests) => responses = BodyStream::new(start(requests, call.clone()).await?.into_body()),
                    None => yield frame,
                }
            }
        }
    }))
}

/// The same requests, which end early if the stream rests while a buffer is large.
fn until_rest(mut requests: Body, call: Arc<Mutex<Call>>, may_restart: bool, buffers: &'static Buffers) -> Body {
    body_of(try_stream! {
        loop {
            let frame = match timeout(REST, requests.frame()).await {
                Ok(frame) => frame,
                Err(_) if may_restart && call.lock().permits.iter().any(Option::is_some) => break,
                Err(_) => requests.frame().await,
            };
            let Some(frame) = frame.transpose()? else { return };
            call.lock().note(DECODING, &frame, buffers);
            yield frame;
        }
        call.lock().later_requests = Some(requests);
    })
}

/// One call of tonic's.
#[derive(Default)]
struct Call {
    capacities: [usize; 2],
    /// For those of the buffers that are large.
    permits: [Option<Permit>; 2],
    /// What it leaves to the next call, if it was ended early.
    later_requests: Option<Body>,
}

impl Call {
    /// A message that does not fit goes after the room that is there. It has been admitted, so this cannot fail.
    fn note(&mut self, buffer: usize, frame: &Frame<Bytes>, buffers: &Buffers) {
        if let Some(message) = frame.data_ref().filter(|message| message.len() > self.capacities[buffer]) {
            self.capacities[buffer] += message.len();
            self.permits[buffer] = buffers.overdraw(self.capacities[buffer]);
        }
    }
}
