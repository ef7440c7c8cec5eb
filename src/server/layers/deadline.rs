//! Enforces the caller's `grpc-timeout`.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use http::HeaderValue;
use tokio::time::{sleep_until, timeout_at};
use tonic::Status;

use super::middleware::{HttpRequest, HttpResult, Next, cut_short, map_frames};
use crate::server::methods::Method;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// A request extension, by which a handler can stop work that nobody waits for.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(pub(crate) Instant);

pub(crate) async fn enforce(mut request: HttpRequest, next: Next) -> HttpResult {
    let Some(header) = request.headers().get("grpc-timeout") else { return next.run(request).await };
    let timeout = parse(header)?;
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

fn parse(header: &HeaderValue) -> Result<Duration, Failure> {
    duration_of(header).ok_or_else(|| {
        let message = format!("grpc-timeout is {header:?}; write up to 8 digits and one of H, M, S, m, u and n");
        Failure::new(Reason::InvalidField, message).subject("grpc-timeout")
    })
}

fn duration_of(header: &HeaderValue) -> Option<Duration> {
    let mut characters = header.to_str().ok()?.chars();
    let unit = match characters.next_back()? {
        'H' => Duration::from_hours(1),
        'M' => Duration::from_mins(1),
        'S' => Duration::from_secs(1),
        'm' => Duration::from_millis(1),
        'u' => Duration::from_micros(1),
        'n' => Duration::from_nanos(1),
        _ => return None,
    };
    let count = characters.as_str().parse().ok()?;
    unit.checked_mul(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_is_exact() {
        let count = 99_999_999;
        for (unit, expected) in [
            ("H", Duration::from_hours(count)),
            ("M", Duration::from_mins(count)),
            ("S", Duration::from_secs(count)),
            ("m", Duration::from_millis(count)),
            ("u", Duration::from_micros(count)),
            ("n", Duration::from_nanos(count)),
        ] {
            assert_eq!(parse(&format!("{count}{unit}").parse().unwrap()), Ok(expected));
        }
        for wrong in ["", "S", "5", "5s", "5mS", "-5S", "1.5S"] {
            assert_eq!(parse(&HeaderValue::from_static(wrong)).unwrap_err().reason(), Reason::InvalidField, "{wrong}");
        }
    }
}
