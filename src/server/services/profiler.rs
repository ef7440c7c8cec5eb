//! ProfilerService.

use std::time::Duration;

use futures_util::stream::BoxStream;
use tokio::time::Instant;
use tonic::{Request, Response, Status};

use super::handlers::{Handlers, Outcome};
use crate::wire::Failure;
use crate::wire::pb::profiler_service_server::ProfilerService;
use crate::wire::pb::{Reason, RecordRequest, RecordResponse};

/// A longer duration is cut to this, since adding it to the clock could overflow.
const CENTURY_SECONDS: u64 = 100 * 365 * 24 * 3600;

#[tonic::async_trait]
impl ProfilerService for Handlers {
    type RecordStream = BoxStream<'static, Result<RecordResponse, Status>>;

    async fn record(&self, request: Request<RecordRequest>) -> Outcome<Self::RecordStream> {
        let end = end_time(request.get_ref())?;
        let max_events = match non_negative("max_events", request.get_ref().max_events)? {
            0 => u64::MAX,
            count => count,
        };
        let recording = self.recordings.begin(end, max_events)?;
        Ok(Response::new(Box::pin(async_stream::stream! {
            // An empty first response tells the caller that the recording has begun.
            yield Ok(RecordResponse::default());
            loop {
                // On a busy server there are always events, and other connections need the thread too.
                tokio::task::yield_now().await;
                let Some(response) = recording.next().await else { break };
                yield Ok(response);
            }
        })))
    }
}

/// When the recording ends, or `None` if it has no limit in time.
fn end_time(request: &RecordRequest) -> Result<Option<Instant>, Failure> {
    // prost's own conversion overflows on the most negative duration.
    let prost_types::Duration { seconds, nanos } = request.duration.unwrap_or_default();
    let seconds = non_negative("duration.seconds", seconds)?;
    let nanos = non_negative("duration.nanos", nanos.into())?;
    let duration = Duration::from_secs(seconds.min(CENTURY_SECONDS)) + Duration::from_nanos(nanos);
    if duration.is_zero() { Ok(None) } else { Ok(Some(Instant::now() + duration)) }
}

fn non_negative(field: &str, value: i64) -> Result<u64, Failure> {
    u64::try_from(value).map_err(|_| {
        let message = format!("{field} is {value}; write 0 for no limit, or more");
        Failure::new(Reason::InvalidField, message).subject(field)
    })
}
