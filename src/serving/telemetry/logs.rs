//! Sends events to standard error and, if a collector is named, spans to it.

use std::io::IsTerminal;
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{EnvFilter, Targets, filter_fn};
use tracing_subscriber::prelude::*;

use super::export::{self, variable};
use crate::serving::error::ServeError;
use crate::serving::settings::LogFormat;

const LAST_EXPORT_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Logs {
    traces: Option<SdkTracerProvider>,
}

impl Logs {
    /// The current runtime must outlive the result.
    pub(crate) fn start(format: LogFormat) -> Result<Self, ServeError> {
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
        let lines = match format {
            LogFormat::Text => {
                lines.with_ansi(std::io::stderr().is_terminal() && variable("NO_COLOR").is_none()).boxed()
            }
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        // Added to the default, so that naming one target, or misspelling a level, does not hide the server's faults.
        let filter = EnvFilter::builder().parse_lossy(format!("info,{}", variable("RUST_LOG").unwrap_or_default()));
        // At its finest level the HTTP client shows all that it sends, with the hub's token and signed links.
        let lines = lines.with_filter(filter_fn(|event| !event.target().starts_with("ureq")));

        let traces = export::provider()?;
        let spans = traces.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("tensormeta"));
            let ours = Targets::new().with_target("tensormeta", LevelFilter::DEBUG);
            layer.with_location(false).with_threads(false).with_filter(ours)
        });

        // A program that embeds the server may have a subscriber already, and then keeps its own.
        if tracing_subscriber::registry().with(lines.with_filter(filter)).with(spans).try_init().is_ok() {
            std::panic::set_hook(Box::new(|panic| {
                let place = panic.location().map(ToString::to_string);
                tracing::error!(cause = panic.payload_as_str(), place, "panicked");
            }));
        }
        export::warn_of_unsupported_variables();
        Ok(Self { traces })
    }

    /// Exports the last spans.
    pub(crate) async fn finish(self) {
        let Some(provider) = self.traces else { return };
        let flush = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(LAST_EXPORT_TIMEOUT));
        if let Ok(Err(error)) = flush.await {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}
