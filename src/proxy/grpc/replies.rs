//! The half of a stream that takes the server's answers to the caller, with the proxy's refusals among them.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::header::{CONTENT_TYPE, DATE};
use http::{HeaderMap, StatusCode};
use tokio::sync::mpsc::{Receiver, Sender};
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::answers::FromServer;
use super::deadline::Deadline;
use super::ledger::{Entry, Ledger, Refusal};
use crate::formats::StreamAnswer;
use crate::proxy::refusal::{grpc_status, grpc_trailers, unavailable};
use crate::serving::grpc::HEADER_BYTES;
use crate::wire::Failure;

const QUIET_CHECK: Duration = Duration::from_secs(1);
/// Answers that a caller does not read hide later ones, whose memory then stays taken. After this long it is cut off.
const LONGEST_STALL: Duration = Duration::from_secs(10);

pub(super) enum Reply {
    /// Only ever the first, and left out if a refusal comes before the server's headers.
    Head(StatusCode, HeaderMap),
    Data(Bytes),
    Trailers(HeaderMap),
}

pub(super) struct Replies {
    to_caller: Sender<Reply>,
    /// Cancelled once nothing more can be sent to the caller.
    caller_is_gone: CancellationToken,
    new_entries: Receiver<Entry>,
    ledger: Ledger,
    has_begun: bool,
    /// The server's metadata, if it came too late to be headers. It goes in the trailers.
    late_headers: HeaderMap,
}

impl Replies {
    pub(super) fn new(
        to_caller: Sender<Reply>,
        caller_is_gone: CancellationToken,
        new_entries: Receiver<Entry>,
    ) -> Self {
        let (ledger, late_headers) = Default::default();
        Self { to_caller, caller_is_gone, new_entries, ledger, has_begun: false, late_headers }
    }

    /// Returns once the server has ended the stream, or the caller has left and no request holds memory.
    pub(super) async fn relay(
        mut self,
        from_server: impl Stream<Item = Result<FromServer, Failure>>,
        deadline: Option<Deadline>,
        closing: CancellationToken,
    ) {
        let mut from_server = pin!(from_server);
        let mut deadline_passes = pin!(Deadline::passing(deadline));
        let mut quiet_checks = interval(QUIET_CHECK);
        quiet_checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_between_messages = true;
        let (trailers, may_still_run) = loop {
            if is_between_messages {
                self.send_refusals().await;
            }
            let is_abandoned = self.caller_is_gone.is_cancelled();
            if is_abandoned && !self.holds_memory() {
                return;
            }
            let next = tokio::select! {
                biased;
                () = closing.cancelled() => Some(Err(unavailable("the proxy is shutting down; open the stream again"))),
                () = &mut deadline_passes, if !is_abandoned => {
                    self.finish(grpc_trailers(&grpc_status(Deadline::expired()))).await;
                    continue;
                }
                Some(entry) = self.new_entries.recv(), if !self.ledger.is_full() => {
                    self.ledger.push(entry);
                    continue;
                }
                _ = quiet_checks.tick(), if !self.ledger.is_empty() => {
                    self.ledger.forget_quiet_requests();
                    continue;
                }
                () = self.caller_is_gone.cancelled(), if !is_abandoned => continue,
                next = from_server.next() => next,
            };
            match next {
                Some(Ok(FromServer::Head(status, headers))) if !self.has_begun => {
                    self.send(Reply::Head(status, headers)).await;
                }
                Some(Ok(FromServer::Head(_, headers))) => self.late_headers = headers,
                Some(Ok(FromServer::Piece { bytes, is_first, is_last })) => {
                    if is_first {
                        self.take_new_entries();
                        let is_plain = bytes[0] == 0;
                        self.ledger.settle(&StreamAnswer::at(if is_plain { &bytes[HEADER_BYTES..] } else { &[] }));
                    }
                    is_between_messages = is_last;
                    self.send(Reply::Data(bytes)).await;
                }
                Some(Ok(FromServer::Trailers(trailers))) => {
                    let has_failed = trailers.get(Status::GRPC_STATUS).is_none_or(|code| code != "0");
                    break (trailers, has_failed);
                }
                // A server resets a stream whose deadline has passed.
                Some(Err(_)) if deadline.is_some_and(Deadline::is_near) => {
                    break (grpc_trailers(&grpc_status(Deadline::expired())), true);
                }
                Some(Err(failure)) => break (grpc_trailers(&grpc_status(failure)), false),
                None => return,
            }
        };
        self.take_new_entries();
        self.ledger.close(may_still_run);
        if is_between_messages {
            self.send_refusals().await;
        }
        self.finish(trailers).await;
    }

    /// Takes in what is on its way, even if the ledger is full.
    fn take_new_entries(&mut self) {
        if let Ok(entry) = self.new_entries.try_recv() {
            self.ledger.push(entry);
        }
    }

    fn holds_memory(&mut self) -> bool {
        self.take_new_entries();
        self.ledger.holds_memory()
    }

    async fn send_refusals(&mut self) {
        while let Some(refusal) = self.ledger.next_refusal() {
            match refusal {
                Refusal::OfMessage(frame) => self.send(Reply::Data(frame)).await,
                Refusal::OfStream(status) => self.finish(grpc_trailers(&status)).await,
            }
        }
    }

    async fn finish(&mut self, mut trailers: HeaderMap) {
        for (name, value) in &self.late_headers {
            if ![CONTENT_TYPE, DATE].contains(name) && !name.as_str().starts_with("grpc-") {
                trailers.append(name, value.clone());
            }
        }
        self.send(Reply::Trailers(trailers)).await;
        self.caller_is_gone.cancel();
    }

    async fn send(&mut self, reply: Reply) {
        self.has_begun = true;
        while !self.caller_is_gone.is_cancelled() {
            let room = timeout(LONGEST_STALL, self.to_caller.clone().reserve_owned()).await;
            match room {
                Ok(Ok(room)) => return drop(room.send(reply)),
                Err(_stalled) if !self.holds_memory() => {}
                _ => self.caller_is_gone.cancel(),
            }
        }
    }
}
