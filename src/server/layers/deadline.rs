//! Enforces the caller's `grpc-timeout`.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use tokio::time::{sleep_until, timeout_at};
use tonic::Status;

use super::middleware::{HttpRequest, HttpResult, Next, cut_short, map_frames};
use crate::server::methods::Method;
use crate::serving::grpc::parse_timeout;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// A request extension, by which a handler can stop work that nobody waits for.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(pub(crate) Instant);

pub(crate) async fn enforce(mut request: HttpRequest, next: Next) -> HttpResult {
    let Some(header) = request.headers().get("grpc-timeout") else { return next.run(request).await };
    let timeout = parse_timeout(header)?;
    // A deadline that is too far off for the clock is no deadline.
    let Some(deadline) = Instant::now().checked_add(timeout) else { return next.run(request).await };
    request.extensions_mut().insert(Deadline(deadline));
    let method = Method::of(&request);

    // Work that stopped at the deadline may return before the timer fires, so each result is checked by the clock too.
    let check_in_time = move || if Instant::now() < deadline { Ok(()) } else { Err(expired(timeout)) };
    check_in_time()?;
    let Ok(outcome) = timeout_at(deadline.into(), next.run(request)).await else { return Err(expired(timeout)) };
    check_in_time()?;
    let response = outcome?;
    if !method.streams_responses {
        return Ok(response);
    }
    let response = map_frames(response, |frames| frames.map(move |frame| check_in_time().and(frame)));
    Ok(cut_short(response, async move {
        sleep_until(deadline.into()).await;
        expired(timeout)
    }))
}

fn expired(timeout: Duration) -> Status {
    Failure::new(Reason::DeadlineExceeded, format!("the call's deadline of {timeout:?} passed")).into()
}
