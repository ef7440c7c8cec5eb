//! Enforces the caller's `grpc-timeout`.

use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt};
use http::HeaderValue;
use tokio::time::{sleep_until, timeout_at};
use tonic::Status;

use super::middleware::{HttpService, cut_short, from_fn, map_frames};
use crate::server::methods::Method;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// A request extension, by which a handler can stop work that nobody waits for.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(pub(crate) Instant);

pub(crate) fn enforce_deadline(inner: impl HttpService) -> impl HttpService {
    from_fn(inner, |mut request, inner| {
        let timeout = request.headers().get("grpc-timeout").map(parse).transpose();
        let deadline = timeout.as_ref().ok().and_then(|timeout| Instant::now().checked_add((*timeout)?));
        if let Some(deadline) = deadline {
            request.extensions_mut().insert(Deadline(deadline));
        }
        let streams_responses = Method::of(&request).streams_responses;
        let responding = inner.call(request);
        async move {
            let (Some(timeout), Some(deadline)) = (timeout?, deadline) else { return responding.await };
            let expired = move || {
                let message = format!("the call's deadline of {timeout:?} passed");
                Status::from(Failure::new(Reason::DeadlineExceeded, message))
            };
            // Work that the deadline cut short can finish before the timer fires.
            let check = move || if Instant::now() < deadline { Ok(()) } else { Err(expired()) };
            check()?;
            let outcome = timeout_at(deadline.into(), responding).await;
            check()?;
            let response = outcome.map_err(|_| expired())??;
            if !streams_responses {
                return Ok(response);
            }
            let end = sleep_until(deadline.into()).map(move |()| expired());
            Ok(map_frames(response, |frames| cut_short(frames.map(move |frame| check().and(frame)), end)))
        }
    })
}

fn parse(header: &HeaderValue) -> Result<Duration, Failure> {
    let read = || {
        let (digits, unit) = header.to_str().ok()?.split_at_checked(header.len().checked_sub(1)?)?;
        let unit = match unit {
            "H" => Duration::from_hours(1),
            "M" => Duration::from_mins(1),
            "S" => Duration::from_secs(1),
            "m" => Duration::from_millis(1),
            "u" => Duration::from_micros(1),
            "n" => Duration::from_nanos(1),
            _ => return None,
        };
        unit.checked_mul(digits.parse().ok()?)
    };
    read().ok_or_else(|| {
        let message = format!("grpc-timeout is {header:?}; write up to 8 digits and one of H, M, S, m, u and n");
        Failure::new(Reason::InvalidField, message).subject("grpc-timeout")
    })
}
