//! `tensormeta profile`

mod tally;
mod trace;

use std::path::PathBuf;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use crate::cli::client::{ClientOptions, MAX_RESPONSE_BYTES, seconds};
use crate::cli::error::{Error, Result};
use crate::cli::output::units::counted;
use crate::cli::output::{FAINT, NOTICE, Output, PLAIN, remark, to_json};
use crate::wire::pb;
use crate::wire::pb::profiler_service_client::ProfilerServiceClient;
use tally::Tally;
use trace::Trace;

#[derive(clap::Args)]
pub(crate) struct Profile {
    /// How long to record. 0 records until Ctrl-C
    #[arg(long, value_name = "N", default_value = "10", value_parser = seconds)]
    seconds: Duration,
    /// Stop after this many events
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    max_events: Option<i64>,
    /// Also write every event to this file, as a Chrome trace
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Show this many groups, those that took longest
    #[arg(long, value_name = "N", default_value_t = 40)]
    rows: usize,
    #[command(flatten)]
    client: ClientOptions,
}

impl Profile {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let client = self.client.connect()?;
        let duration = self.seconds.try_into().map_err(|_| Error::Usage("--seconds is too long; write 0".into()))?;
        let request = pb::RecordRequest { duration: Some(duration), max_events: self.max_events.unwrap_or(0) };
        let mut profiler = ProfilerServiceClient::new(client.channel()).max_decoding_message_size(MAX_RESPONSE_BYTES);
        let mut stream = client.call(profiler.record(request))?;
        // The first response marks the start. A file is replaced only once there is a recording.
        client.call(async { stream.message().await.map(tonic::Response::new) })?;
        let mut trace = self.out.as_deref().map(Trace::create).transpose()?;
        let mut tally = Tally::default();
        let mut dropped = 0i64;

        let recorded: Result = client.block_on(async {
            let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::failed)?;
            let mut terminate = signal(SignalKind::terminate()).map_err(Error::failed)?;
            let span = if self.seconds.is_zero() { String::new() } else { format!(" for {:?}", self.seconds) };
            remark(FAINT, "recording", &format!("{}{span}; Ctrl-C stops", client.url()));
            loop {
                let response = tokio::select! {
                    response = stream.message() => response.map_err(|status| client.explain(&status))?,
                    _ = interrupt.recv() => None,
                    _ = terminate.recv() => None,
                };
                let Some(response) = response else { return Ok(()) };
                dropped = dropped.saturating_add(response.dropped);
                for event in &response.events {
                    tally.add(event);
                    trace.as_mut().map_or(Ok(()), |trace| trace.add(event))?;
                }
                if out.is_json() {
                    out.line(PLAIN, &to_json(&response)?.to_string())?;
                    out.flush()?;
                }
            }
        });

        // What was recorded is kept, even if the stream broke.
        let written = trace.map_or(Ok(()), Trace::finish);
        let printed = if out.is_json() { Ok(()) } else { tally.print(out, self.rows).and_then(|()| out.flush()) };
        if dropped > 0 {
            let lost = counted(dropped, "event");
            remark(NOTICE, "warning", &format!("the server dropped {lost}, which came faster than they were read"));
        }
        written.and(recorded).and(printed)
    }
}
