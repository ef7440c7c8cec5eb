//! The caller's `grpc-timeout`.

use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt};
use http::HeaderValue;

use super::{Call, Next, Reply, cut_short};
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(super) async fn enforce(mut call: Call, mut next: impl Next) -> Result<Reply, Failure> {
    let timeout = call.request.headers().get("grpc-timeout").map(parse).transpose()?;
    call.deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let (Some(timeout), Some(deadline)) = (timeout, call.deadline) else { return next.call(call).await };

    let expired = move || Failure::new(Reason::DeadlineExceeded, format!("the call's deadline of {timeout:?} passed"));
    // Work that the deadline cut short can finish before the timer fires.
    let check = move || if Instant::now() < deadline { Ok(()) } else { Err(expired()) };
    check()?;
    let outcome = tokio::time::timeout_at(deadline.into(), next.call(call)).await;
    check()?;
    Ok(match outcome.map_err(|_| expired())?? {
        Reply::Many(replies) => {
            let replies = replies.map(move |reply| check().and(reply)).boxed();
            Reply::Many(cut_short(replies, tokio::time::sleep_until(deadline.into()).map(move |()| expired())))
        }
        reply => reply,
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
