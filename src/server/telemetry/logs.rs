//! Sends events to standard error and, if a collector is named, spans to it.

use std::io::IsTerminal;
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{EnvFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::server::StartError;
use crate::server::config::LogFormat;

const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
const LAST_EXPORT_TIMEOUT: Duration = Duration::from_secs(2);

pub(in crate::server) struct Logs {
    traces: Option<SdkTracerProvider>,
}

impl Logs {
    /// The current runtime must outlive the result.
    pub(in crate::server) fn start(format: LogFormat) -> Result<Self, StartError> {
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
        let lines = match format {
            LogFormat::Text => {
                lines.with_ansi(std::io::stderr().is_terminal() && variable("NO_COLOR").is_none()).boxed()
            }
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        // Added to the default, so that naming one target, or misspelling a level, does not hide the server's faults.
        let filter = EnvFilter::builder().parse_lossy(format!("info,{}", variable("RUST_LOG").unwrap_or_default()));

        let endpoint = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
        let traces = endpoint.map(exporter).transpose();
        let traces = traces.map_err(|error| StartError(format!("OTEL_EXPORTER_OTLP_ENDPOINT: {error}")))?;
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
        Ok(Self { traces })
    }

    /// Exports the last spans.
    pub(in crate::server) async fn finish(self) {
        let Some(provider) = self.traces else { return };
        let flush = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(LAST_EXPORT_TIMEOUT));
        if let Ok(Err(error)) = flush.await {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

fn exporter(endpoint: String) -> Result<SdkTracerProvider, Box<dyn std::error::Error>> {
    let mut exporter = SpanExporter::builder().with_tonic();
    if endpoint.starts_with("https://") {
        // The exporter's own channel trusts no authority. This one trusts the system's.
        let endpoint = tonic::transport::Endpoint::new(endpoint)?;
        exporter = exporter.with_channel(endpoint.timeout(EXPORT_TIMEOUT).connect_lazy());
    }
    let name = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| "tensormeta".into());
    let resource = Resource::builder().with_service_name(name).build();
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter.build()?).with_resource(resource).build())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
