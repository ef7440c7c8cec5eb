//! ProfilerService.

use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::time::Instant;
use tonic::{Request, Response, Status};

use super::{Outcome, Refusal, Services};
use crate::wire::Failure;
use crate::wire::pb::profiler_service_server::ProfilerService;
use crate::wire::pb::{Reason, RecordRequest, RecordResponse};

#[tonic::async_trait]
impl ProfilerService for Services {
    type RecordStream = BoxStream<'static, Result<RecordResponse, Status>>;

    async fn record(&self, request: Request<RecordRequest>) -> Outcome<Self::RecordStream> {
        let recording = bounds(request.get_ref()).and_then(|(end, wanted)| self.recordings.begin(end, wanted));
        let events = stream::unfold(recording.map_err(Refusal::Failed)?, |recording| async {
            // On a busy server there are always events, and other connections need the thread too.
            tokio::task::yield_now().await;
            Some((recording.next().await?, recording))
        });
        Ok(Response::new(stream::iter([RecordResponse::default()]).chain(events).map(Ok).boxed()))
    }
}

/// When the recording ends, and after how many events.
fn bounds(request: &RecordRequest) -> Result<(Option<Instant>, u64), Failure> {
    let negative = |field: &str, value: &dyn std::fmt::Display| {
        Failure::new(Reason::InvalidField, format!("{field} is {value}; write 0 for no limit, or more")).subject(field)
    };
    let duration = request.duration.unwrap_or_default();
    let duration = Duration::try_from(duration).map_err(|_| negative("duration", &duration))?;
    let wanted = u64::try_from(request.max_events).map_err(|_| negative("max_events", &request.max_events))?;
    // No recording lasts a century, and a timer cannot count much further.
    let is_bounded = !duration.is_zero() && duration.as_secs() <= u32::MAX.into();
    Ok((is_bounded.then(|| Instant::now() + duration), if wanted == 0 { u64::MAX } else { wanted }))
}
