//! Tries a request again where its failure may pass.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use ureq::http::HeaderMap;

use crate::source::error::SourceError;
use crate::source::error::SourceErrorKind::Unavailable;
use crate::source::reading::Reading;

const ATTEMPTS: u32 = 5;
/// Each later pause is twice the one before.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// Rather than wait longer than this for a host, the user is told when to come back.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How soon a pause notices that the reading has been stopped.
const PAUSE_STEP: Duration = Duration::from_millis(50);

pub(super) enum Setback {
    MayPass { cause: String, retry_after: Option<Duration> },
    Final(SourceError),
}

impl From<SourceError> for Setback {
    fn from(error: SourceError) -> Self {
        Self::Final(error)
    }
}

pub(super) fn with_retries<T>(
    reading: &Reading,
    mut attempt: impl FnMut() -> Result<T, Setback>,
) -> Result<T, SourceError> {
    let mut attempts = 0;
    loop {
        let (cause, retry_after) = match attempt() {
            Ok(outcome) => return Ok(outcome),
            Err(Setback::Final(error)) => return Err(error),
            Err(Setback::MayPass { cause, retry_after }) => (cause, retry_after),
        };
        let pause = retry_after.unwrap_or_default().max(FIRST_PAUSE * 2_u32.pow(attempts));
        attempts += 1;
        if attempts == ATTEMPTS || pause > LONGEST_PAUSE.min(reading.time_left()?) {
            let when = retry_after.map_or("later".into(), |wait| format!("in {} s", wait.as_secs()));
            let mut error = Unavailable.error(format!("{cause}; try again {when}"));
            error.retry_after = retry_after;
            return Err(error);
        }
        let start = Instant::now();
        while let Some(left) = pause.checked_sub(start.elapsed()) {
            reading.check()?;
            sleep(left.min(PAUSE_STEP));
        }
    }
}

/// How long a host asks to be left alone. The hub says so in `RateLimit`, as in `"api";r=0;t=55`.
pub(super) fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    if let Some(value) = text("retry-after") {
        let until_date =
            || Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
        return value.parse().ok().map(Duration::from_secs).or_else(until_date);
    }
    let parameters: Vec<_> = text("ratelimit")?.split(';').map(str::trim).collect();
    let seconds = parameters.iter().find_map(|parameter| parameter.strip_prefix("t="))?.parse().ok()?;
    if parameters.contains(&"r=0") { Some(Duration::from_secs(seconds)) } else { None }
}
