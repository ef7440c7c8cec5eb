//! Enforces the caller's `grpc-timeout`.

use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt};
use http::{HeaderName, HeaderValue};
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
    let timeout = request.headers().get(const { HeaderName::from_static("grpc-timeout") }).map(parse).transpose()?;
    let Some((timeout, deadline)) = timeout.and_then(|timeout| Some((timeout, Instant::now().checked_add(timeout)?)))
    else {
        return next.run(request).await;
    };
    request.extensions_mut().insert(Deadline(deadline));
    let method = Method::of(&request);
    let expired = move || {
        Status::from(Failure::new(Reason::DeadlineExceeded, format!("the call's deadline of {timeout:?} passed")))
    };
    // Work that the deadline cut short can finish before the timer fires.
    let check = move || if Instant::now() < deadline { Ok(()) } else { Err(expired()) };
    check()?;
    let outcome = timeout_at(deadline.into(), next.run(request)).await;
    let response = check().and(outcome.map_err(|_| expired()))??;
    if !method.streams_responses {
        return Ok(response);
    }
    let end = sleep_until(deadline.into()).map(move |()| expired());
    Ok(cut_short(map_frames(response, |frames| frames.map(move |frame| check().and(frame))), end))
}

fn parse(header: &HeaderValue) -> Result<Duration, Failure> {
    let units = [('H', 3600.0), ('M', 60.0), ('S', 1.0), ('m', 1e-3), ('u', 1e-6), ('n', 1e-9)];
    let read = |(unit, seconds): (char, f64)| {
        let count = header.to_str().ok()?.strip_suffix(unit)?.parse().ok()?;
        Duration::from_secs_f64(seconds).checked_mul(count)
    };
    units.into_iter().find_map(read).ok_or_else(|| {
        let message = format!("grpc-timeout is {header:?}; write up to 8 digits and one of H, M, S, m, u and n");
        Failure::new(Reason::InvalidField, message).subject("grpc-timeout")
    })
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
