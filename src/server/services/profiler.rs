//! ProfilerService.

use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::time::Instant;
use tonic::{Request, Response, Status};

use super::handlers::{Handlers, Outcome};
use crate::wire::Failure;
use crate::wire::pb::profiler_service_server::ProfilerService;
use crate::wire::pb::{Reason, RecordRequest, RecordResponse};

/// A clock cannot count much further.
const CENTURY_SECONDS: u64 = 100 * 365 * 24 * 3600;

#[tonic::async_trait]
impl ProfilerService for Handlers {
    type RecordStream = BoxStream<'static, Result<RecordResponse, Status>>;

    async fn record(&self, request: Request<RecordRequest>) -> Outcome<Self::RecordStream> {
        let recording = bounds(request.get_ref()).and_then(|(end, wanted)| self.recordings.begin(end, wanted));
        let events = stream::unfold(recording?, |recording| async {
            // On a busy server there are always events, and other connections need the thread too.
            tokio::task::yield_now().await;
            Some((recording.next().await?, recording))
        });
        Ok(Response::new(stream::iter([RecordResponse::default()]).chain(events).map(Ok).boxed()))
    }
}

/// When the recording ends, and after how many events.
fn bounds(request: &RecordRequest) -> Result<(Option<Instant>, u64), Failure> {
    let whole = |field: &str, value: i64| {
        u64::try_from(value).map_err(|_| {
            let message = format!("{field} is {value}; write 0 for no limit, or more");
            Failure::new(Reason::InvalidField, message).subject(field)
        })
    };
    // prost's own conversion overflows on the most negative duration.
    let prost_types::Duration { seconds, nanos } = request.duration.unwrap_or_default();
    let seconds = whole("duration.seconds", seconds)?;
    let nanos = whole("duration.nanos", nanos.into())?;
    let duration = Duration::from_secs(seconds.min(CENTURY_SECONDS)) + Duration::from_nanos(nanos);
    let wanted = whole("max_events", request.max_events)?;
    Ok(((!duration.is_zero()).then(|| Instant::now() + duration), if wanted == 0 { u64::MAX } else { wanted }))
}
