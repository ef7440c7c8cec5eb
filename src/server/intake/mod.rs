//! Takes each request message in, within the bounds on memory, and picks the thread that answers it.
//!
//! tonic's services decode and encode on whichever thread calls them. So they are called once for each
//! message, also on a stream, and only after the message has been measured.

mod buffers;
mod census;
mod frames;
mod workers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tonic::Code;

use self::buffers::{Buffers, MODEST_BYTES, guarded};
pub(super) use self::census::{Schema, malformed};
use self::frames::{Frames, HEADER_BYTES};
use self::workers::Workers;
use super::limits::MIB;
use super::methods::{Flow, Method};
use super::quota::Share;
use super::services::{Effort, Refusal, Routes};
use super::stack::{Call, Parts, Reply, Scope};
use super::telemetry::Metrics;
use super::transport::Peer;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// A larger message is not even looked at on a connection's thread.
const QUICK_BYTES: usize = 128 * 1024;
/// Nor is a larger one inflated there: some gzip data is slow to read however little it yields.
const QUICK_GZIP_BYTES: usize = 4 * 1024;
/// After an answer that took longer, the connection lets others have the thread.
const LONG_ANSWER: Duration = Duration::from_micros(200);
/// Memory for the heavy questions that run at once, and what one needs besides its request.
const QUESTION_POOL_BYTES: usize = 112 * MIB;
const QUESTION_WORK_BYTES: usize = 32 * MIB;
/// A question that decodes to more takes its turn with the batches: memory allows one of those at a time.
const BULK_BYTES: usize = 16 * MIB;
/// Catalog calls mostly wait for the store. One counts once more for each so many bytes, since those mean work.
const CATALOG_THREADS: usize = 32;
const CATALOG_WEIGHT_BYTES: usize = 16 * 1024;

pub(super) struct Intake {
    routes: Routes,
    buffers: Buffers,
    // Apart, so that a slow write holds up no ordinary question, and a large batch no small write.
    unpackers: Workers,
    questions: Workers,
    catalog: Workers,
    bulk: Workers,
}

impl Intake {
    pub(super) fn new(routes: Routes, metrics: &Metrics) -> Self {
        Self {
            routes,
            buffers: Buffers::new(metrics),
            unpackers: Workers::new("queued_messages", 2, metrics),
            questions: Workers::new("queued_questions", QUESTION_POOL_BYTES, metrics),
            catalog: Workers::new("queued_catalog_calls", CATALOG_THREADS, metrics),
            bulk: Workers::new("queued_bulk_calls", 1, metrics),
        }
    }
}

/// The innermost service of the stack.
pub(super) async fn serve(call: Call) -> Result<Reply, Failure> {
    let Parts { method, deadline, peer, request } = *call;
    let (mut head, body) = request.into_parts();
    let mut frames = Frames::new(body, head.headers.remove("grpc-encoding"), method.max_request_bytes);
    let exchange = Exchange { method, deadline, peer };
    let intake = exchange.intake();
    match method.flow {
        Flow::Unary => exchange.answer(frames.only(&intake.buffers).await?).await.map(Reply::One),
        Flow::Feed => {
            let (frame, _) = exchange.unpack(frames.only(&intake.buffers).await?).await?;
            intake.routes.feed(method, frame).await.map(Reply::Many)
        }
        Flow::Dialogue => {
            let answers = stream::try_unfold((frames, exchange), |(mut frames, exchange)| async {
                let Some(frame) = frames.next(&exchange.intake().buffers).await? else { return Ok(None) };
                Ok(Some((exchange.answer(frame).await?, (frames, exchange))))
            });
            Ok(Reply::Many(answers.boxed()))
        }
        Flow::Unknown => {
            let message = format!("there is no method {:?}; reflection lists those that exist", head.uri.path());
            Err(Failure::new(Reason::UnknownName, message).with_code(Code::Unimplemented))
        }
    }
}

/// What is the same for every message of a call.
#[derive(Clone)]
struct Exchange {
    method: &'static Method,
    deadline: Option<Instant>,
    peer: Arc<Peer>,
}

impl Exchange {
    fn intake(&self) -> &Intake {
        &self.peer.server.intake
    }

    async fn answer(&self, frame: Bytes) -> Result<Bytes, Failure> {
        let (frame, decoded_bytes) = self.unpack(frame).await?;
        let is_modest = frame.len() <= QUICK_BYTES && decoded_bytes <= MODEST_BYTES;
        if is_modest && !self.method.is_catalog {
            match self.answer_here(frame.clone(), decoded_bytes).await {
                Ok(response) => return self.hold(response),
                Err(Refusal::Failed(failure)) => return Err(failure),
                Err(Refusal::TooHeavy) => {}
            }
        }
        let intake = self.intake();
        let (workers, weight) = match self.method.is_catalog {
            true if is_modest => (&intake.catalog, 1 + frame.len() / CATALOG_WEIGHT_BYTES),
            false if decoded_bytes <= BULK_BYTES => {
                (&intake.questions, QUESTION_WORK_BYTES + frame.len() + decoded_bytes)
            }
            _ => (&intake.bulk, 1),
        };
        let this = self.clone();
        let job = async move {
            let effort = Effort { is_full: true, deadline: this.deadline };
            let Intake { routes, buffers, .. } = this.intake();
            if this.method.scope != Scope::Write {
                return this.hold(routes.answer(this.method, frame, effort).await?);
            }
            // A refused write must store nothing, so a lack of room counts before it and not after.
            buffers.check_not_overdrawn()?;
            let response = routes.answer(this.method, frame, effort).await?;
            Ok(this.deliver(buffers.overdraw(response.len()), response))
        };
        Box::pin(workers.run(weight, job)).await
    }

    async fn answer_here(&self, frame: Bytes, decoded_bytes: usize) -> Result<Bytes, Refusal> {
        self.peer.wait_for_turn().await;
        let _share = self.intake().buffers.take(decoded_bytes)?;
        let start = Instant::now();
        let effort = Effort { is_full: false, deadline: self.deadline };
        let outcome = self.intake().routes.answer(self.method, frame, effort).await;
        if start.elapsed() > LONG_ANSWER {
            self.peer.give_way().await;
        }
        outcome
    }

    /// The frame without compression, and its size once decoded.
    async fn unpack(&self, mut frame: Bytes) -> Result<(Bytes, usize), Failure> {
        if !frames::is_compressed(&frame) {
            if frame.len() <= QUICK_BYTES {
                return self.weigh(frame);
            }
        } else if let Some(plain) = self.inflate_here(&frame).await {
            return self.weigh(plain);
        }
        let this = self.clone();
        let job = async move {
            if frames::is_compressed(&frame) {
                frame = frames::inflate(&frame, this.method.max_request_bytes, &this.intake().buffers)?;
            }
            this.weigh(frame)
        };
        Box::pin(self.intake().unpackers.run(1, job)).await
    }

    /// `None` leaves the frame to a worker, which also says what is wrong with it, if anything.
    async fn inflate_here(&self, frame: &[u8]) -> Option<Bytes> {
        if frame.len() > QUICK_GZIP_BYTES {
            return None;
        }
        self.peer.wait_for_turn().await;
        let start = Instant::now();
        let plain = frames::inflate(frame, self.method.max_request_bytes.min(QUICK_BYTES), &self.intake().buffers);
        if start.elapsed() > LONG_ANSWER {
            self.peer.give_way().await;
        }
        plain.ok()
    }

    fn weigh(&self, frame: Bytes) -> Result<(Bytes, usize), Failure> {
        let decoded_bytes = self.method.request.weigh(&frame[HEADER_BYTES..])?;
        Ok((frame, decoded_bytes))
    }

    /// Counts a response for as long as its caller has not read it.
    fn hold(&self, response: Bytes) -> Result<Bytes, Failure> {
        Ok(self.deliver(self.intake().buffers.take(response.len())?, response))
    }

    fn deliver(&self, share: Option<Share>, response: Bytes) -> Bytes {
        match share {
            Some(share) => guarded(response, (share, self.peer.begin_delivery())),
            None => response,
        }
    }
}
