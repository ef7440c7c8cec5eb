//! The export of spans over OTLP/gRPC, as OpenTelemetry's variables ask.

use std::time::Duration;

use opentelemetry::Key;
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::transport::Endpoint;
use tower::BoxError;

use crate::serving::error::ServeError;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// The variables that have an effect, without their `OTEL_`, and the values that each may have. An empty list allows
/// any. `EXPORTER_OTLP_TRACES_X` counts as `EXPORTER_OTLP_X`.
const SUPPORTED: &[(&str, &[&str])] = &[
    ("BSP_MAX_EXPORT_BATCH_SIZE", &[]),
    ("BSP_MAX_QUEUE_SIZE", &[]),
    ("BSP_SCHEDULE_DELAY", &[]),
    ("EXPORTER_OTLP_COMPRESSION", &["gzip", "none"]),
    ("EXPORTER_OTLP_ENDPOINT", &[]),
    ("EXPORTER_OTLP_HEADERS", &[]),
    ("EXPORTER_OTLP_INSECURE", &["true", "false"]),
    ("EXPORTER_OTLP_PROTOCOL", &["grpc"]),
    ("EXPORTER_OTLP_TIMEOUT", &[]),
    ("LOGS_EXPORTER", &["none"]),
    ("METRICS_EXPORTER", &["none"]),
    ("PROPAGATORS", &["tracecontext", "tracecontext,baggage"]),
    ("RESOURCE_ATTRIBUTES", &[]),
    ("SDK_DISABLED", &["true", "false"]),
    ("SERVICE_NAME", &[]),
    ("SPAN_ATTRIBUTE_COUNT_LIMIT", &[]),
    ("SPAN_EVENT_COUNT_LIMIT", &[]),
    ("SPAN_LINK_COUNT_LIMIT", &[]),
    ("TRACES_EXPORTER", &["otlp", "none"]),
    (
        "TRACES_SAMPLER",
        &[
            "always_on",
            "always_off",
            "traceidratio",
            "parentbased_always_on",
            "parentbased_always_off",
            "parentbased_traceidratio",
        ],
    ),
    ("TRACES_SAMPLER_ARG", &[]),
];

/// How the variables that hold a count or milliseconds end.
const NUMERIC_ENDINGS: [&str; 4] = ["_DELAY", "_LIMIT", "_SIZE", "_TIMEOUT"];

/// `None` if no collector is named, or exporting is turned off.
pub(super) fn provider() -> Result<Option<SdkTracerProvider>, ServeError> {
    let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(is_true);
    let wants_otlp = variable("OTEL_TRACES_EXPORTER").is_none_or(names_otlp);
    if is_disabled || !wants_otlp {
        return Ok(None);
    }
    let Some(endpoint) = exporter_setting("ENDPOINT") else { return Ok(None) };
    let exporter = exporter(&endpoint).map_err(|error| {
        ServeError(format!("cannot export spans as the OTEL_EXPORTER_OTLP_ variables ask: {error}; an endpoint is written http://HOST:PORT or https://HOST:PORT"))
    })?;
    let resource = Resource::builder().with_service_name(service_name()).build();
    Ok(Some(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build()))
}

fn service_name() -> String {
    if let Some(name) = variable("OTEL_SERVICE_NAME") {
        return name;
    }
    // The detector reads OTEL_RESOURCE_ATTRIBUTES.
    match EnvResourceDetector::new().detect().get(&Key::new("service.name")) {
        Some(name) => name.to_string(),
        None => "tensormeta".into(),
    }
}

fn exporter(endpoint: &str) -> Result<SpanExporter, BoxError> {
    // As OpenTelemetry specifies, an endpoint with no scheme uses TLS unless it is declared insecure.
    let scheme = if exporter_setting("INSECURE").is_some_and(is_true) { "http" } else { "https" };
    let url = if endpoint.contains("://") { endpoint.into() } else { format!("{scheme}://{endpoint}") };
    let milliseconds = exporter_setting("TIMEOUT").and_then(|timeout| timeout.parse().ok());
    // The channel that the exporter would make trusts no certificate authority. tonic's trusts the system's.
    let channel =
        Endpoint::new(url)?.timeout(milliseconds.map_or(DEFAULT_TIMEOUT, Duration::from_millis)).connect_lazy();
    Ok(SpanExporter::builder().with_tonic().with_channel(channel).build()?)
}

/// Values are not shown, since some hold secrets.
pub(super) fn warn_of_unsupported_variables() {
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let Some(setting) = name.strip_prefix("OTEL_") else { continue };
        let Some(value) = variable(&name) else { continue };
        let setting = setting.replace("OTLP_TRACES_", "OTLP_");
        let Some((_, choices)) = SUPPORTED.iter().find(|(supported, _)| *supported == setting) else {
            tracing::warn!("{name:?} is set, but is not supported");
            continue;
        };
        let is_numeric = NUMERIC_ENDINGS.iter().any(|ending| name.ends_with(ending));
        if is_numeric && value.parse::<u64>().is_err() {
            tracing::warn!("{name:?} has a value that is not supported; write a whole number, with no unit");
        } else if !choices.is_empty() && !choices.iter().any(|choice| choice.eq_ignore_ascii_case(&value)) {
            tracing::warn!("{name:?} has a value that is not supported; write {}", choices.join(" or "));
        }
    }
    if exporter_setting("ENDPOINT").is_none() && variable("OTEL_TRACES_EXPORTER").is_some_and(names_otlp) {
        tracing::warn!("no spans are exported, since OTEL_EXPORTER_OTLP_ENDPOINT is not set");
    }
    if exporter_setting("ENDPOINT").is_some_and(|endpoint| !endpoint.contains("://"))
        && exporter_setting("INSECURE").is_none()
    {
        tracing::warn!(
            "OTEL_EXPORTER_OTLP_ENDPOINT has no scheme, so it means TLS; for plain text, begin it with http://"
        );
    }
}

fn exporter_setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn names_otlp(exporters: String) -> bool {
    exporters.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp"))
}

fn is_true(value: String) -> bool {
    value.eq_ignore_ascii_case("true")
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
