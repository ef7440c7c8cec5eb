//! Accounts for the two buffers that tonic keeps for a stream. They grow with its messages and never shrink.
//!
//! Only the end of tonic's call frees them. So when a stream of questions rests after a large message, that call is
//! dropped and a new one takes over the stream. Otherwise a few idle streams would hold all the room there is.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::Either;
use futures_util::{StreamExt, stream};
use http::request::Parts;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyStream, StreamBody};
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;

use super::middleware::{HttpService, from_fn, map_frames};
use crate::server::methods::{Method, Work};
use crate::server::resources::{Buffers, Permit};

/// A stream rests once it has waited this long for a request.
const REST: Duration = Duration::from_millis(20);

pub(crate) fn count_stream_buffers(inner: impl HttpService, buffers: Arc<Buffers>) -> impl HttpService {
    from_fn(inner, move |request, inner| {
        let method = Method::of(&request);
        if !method.streams_requests {
            return Either::Left(inner.call(request));
        }
        let (head, body) = request.into_parts();
        let (requests, buffers) = (BodyStream::new(body), buffers.clone());
        let state = Arc::new(Mutex::new(State { requests, is_waiting: false, buffers, kept: Default::default() }));
        let mut call = Call { service: inner.clone(), head, state, may_restart: method.work == Work::Question };
        Either::Right(Box::pin(async move {
            Ok(map_frames(call.start().await?, |responses| {
                stream::try_unfold((call, responses), |(mut call, mut responses)| async {
                    Ok(call.next_response(&mut responses).await?.map(|frame| (frame, (call, responses))))
                })
            }))
        }))
    })
}

struct Call<S> {
    service: S,
    head: Parts,
    state: Arc<Mutex<State>>,
    may_restart: bool,
}

struct State {
    requests: BodyStream<Body>,
    /// The handler has asked for a request that has not come.
    is_waiting: bool,
    buffers: Arc<Buffers>,
    kept: [KeptBuffer; 2],
}

#[derive(Default)]
struct KeptBuffer {
    capacity: usize,
    permit: Option<Permit>,
}

const DECODING: usize = 0;
const ENCODING: usize = 1;

impl<S: HttpService> Call<S> {
    async fn start(&mut self) -> Result<Response<Body>, Status> {
        let state = self.state.clone();
        let requests = stream::poll_fn(move |cx| {
            let mut state = lock(&state);
            let frame = state.requests.poll_next_unpin(cx);
            state.is_waiting = frame.is_pending();
            frame.map_ok(|frame| state.note(DECODING, frame))
        });
        let request = Request::from_parts(self.head.clone(), Body::new(StreamBody::new(requests)));
        self.service.ready().await?.call(request).await
    }

    async fn next_response(&mut self, responses: &mut BodyStream<Body>) -> Result<Option<Frame<Bytes>>, Status> {
        loop {
            let is_worth_restarting =
                self.may_restart && lock(&self.state).kept.iter().any(|kept| kept.permit.is_some());
            let state = &self.state;
            let rest = async {
                tokio::time::sleep(REST).await;
                poll_fn(|_| if lock(state).is_waiting { Poll::Ready(()) } else { Poll::Pending }).await;
            };
            tokio::select! {
                biased;
                frame = responses.next() => return Ok(frame.transpose()?.map(|frame| lock(state).note(ENCODING, frame))),
                () = rest, if is_worth_restarting => {}
            }
            *responses = BodyStream::new(self.start().await?.into_body());
            lock(&self.state).kept = Default::default();
        }
    }
}

impl State {
    fn note(&mut self, buffer: usize, frame: Frame<Bytes>) -> Frame<Bytes> {
        let (kept, length) = (&mut self.kept[buffer], frame.data_ref().map_or(0, Bytes::len));
        // A message that does not fit goes after the room that is there. It has been admitted, so this cannot fail.
        if length > kept.capacity {
            kept.capacity += length;
            kept.permit = self.buffers.overdraw(kept.capacity);
        }
        frame
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
