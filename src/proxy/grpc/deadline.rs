//! A call's `grpc-timeout`.
//!
//! A server ends a call at its deadline, but cannot stop the model, and then never says when that is done. So if a
//! model that holds memory may outlast a deadline, the proxy enforces it alone, and the server is not told of it.

use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue};

use crate::serving::grpc::parse_timeout;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(super) const HEADER: &str = "grpc-timeout";
/// The server's clock starts later than ours and has its own rounding.
const SLACK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(super) struct Deadline(pub(super) Instant);

impl Deadline {
    /// A header that cannot be read is left for the server to refuse.
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        let timeout = parse_timeout(headers.get(HEADER)?).ok()?;
        Instant::now().checked_add(timeout).map(Self)
    }

    pub(super) fn expired() -> Failure {
        Failure::new(Reason::DeadlineExceeded, "the call's deadline passed")
    }

    /// Never returns if there is none.
    pub(super) async fn passing(deadline: Option<Self>) {
        match deadline {
            Some(Self(end)) => tokio::time::sleep_until(end.into()).await,
            None => std::future::pending().await,
        }
    }

    pub(super) fn time_left(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }

    pub(super) fn has_passed(self) -> bool {
        self.time_left().is_zero()
    }

    /// Whether the server may take it to have passed.
    pub(super) fn is_near(self) -> bool {
        self.time_left() <= SLACK
    }

    /// Gives the server the time that is left, in the finest unit that needs no more than gRPC's 8 digits.
    pub(super) fn pass_on(self, headers: &mut HeaderMap) {
        const UNITS: [(u128, char); 4] = [(1, 'u'), (1_000, 'm'), (1_000_000, 'S'), (3_600_000_000, 'H')];
        let microseconds = self.time_left().as_micros();
        let mut counts = UNITS.into_iter().map(|(length, unit)| (microseconds / length, unit));
        if let Some((count, unit)) = counts.find(|(count, _)| *count < 100_000_000)
            && let Ok(value) = HeaderValue::try_from(format!("{count}{unit}"))
        {
            headers.insert(HEADER, value);
        }
    }
}
