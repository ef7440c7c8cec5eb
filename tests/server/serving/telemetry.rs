//! Metrics and traces.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::stream;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::raw::{Connection, frame};
use super::watching::{WITH_METRICS, eventually, get, metric};
use super::{expand, program};
use crate::support::{Server, command, named, pb, text};

#[tokio::test]
async fn metrics_count_calls_errors_latency_and_the_store() {
    let server = Server::with(&WITH_METRICS);
    let mut client = server.tensors();
    for target in [3, 3, 4] {
        assert_eq!(client.validate_expand(expand("f32[3]", &[target])).await.is_ok(), target == 3);
    }
    client.query(pb::QueryRequest { questions: vec![program("f32[")] }).await.unwrap();
    client.create_tensor(pb::CreateTensorRequest { name: "x".into(), tensor: text("f32[]") }).await.unwrap();
    client.describe(pb::DescribeRequest { tensor: named("x") }).await.unwrap();

    let method = r#"service="tensormeta.v1.TensorService",method="ValidateExpand""#;
    for (series, value) in [
        (format!(r#"calls_total{{{method},code="OK"}}"#), 2.0),
        (format!(r#"calls_total{{{method},code="INVALID_ARGUMENT"}}"#), 1.0),
        (format!("call_seconds_count{{{method}}}"), 3.0),
        (r#"errors_total{reason="EXPAND_SIZE_MISMATCH"}"#.into(), 1.0),
        (r#"question_errors_total{reason="SYNTAX"}"#.into(), 1.0),
        (r#"store_seconds_count{operation="fetch"}"#.into(), 1.0),
        (r#"store_seconds_count{operation="catalog"}"#.into(), 1.0),
    ] {
        eventually(&format!("{series} is {value}"), || metric(&server, &series) == value).await;
    }
    assert!(get(&server, "/").starts_with("HTTP/1.1 404"));
}

#[tokio::test]
async fn callers_cannot_add_labels() {
    let server = Server::with(&WITH_METRICS);
    let connection = Connection::to(&server).await;
    for path in ["/made.Up/Method", "/tensormeta.v1.TensorService/MadeUp", "/made"] {
        connection.call(path, &[], frame(0, b"")).await.unwrap_err();
    }
    let series = r#"calls_total{service="unknown",method="unknown",code="UNIMPLEMENTED"}"#;
    eventually("they are counted", || metric(&server, series) == 3.0).await;
    assert!(!get(&server, "/metrics").to_lowercase().contains("made"));
}

/// The fields of OTLP's Span that the test looks at.
#[derive(Message)]
pub struct Span {
    #[prost(bytes, tag = 1)]
    pub trace_id: Vec<u8>,
    #[prost(bytes, tag = 4)]
    pub parent_span_id: Vec<u8>,
    #[prost(string, tag = 5)]
    pub name: String,
    /// Not a field of OTLP's: the resource that the span came with, encoded.
    #[prost(bytes, tag = 99)]
    resource: Vec<u8>,
}

/// An export holds resources in field 1. They hold scopes, and those hold spans, in field 2.
#[derive(Message)]
struct Level {
    #[prost(bytes, repeated, tag = 1)]
    first: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = 2)]
    second: Vec<Vec<u8>>,
}

pub async fn collect_spans(listener: TcpListener, spans: mpsc::UnboundedSender<Span>) {
    let export = move |request: http::Request<Incoming>| {
        let spans = spans.clone();
        async move {
            assert_eq!(request.uri().path(), "/opentelemetry.proto.collector.trace.v1.TraceService/Export");
            let body = request.into_body().collect().await.unwrap().to_bytes();
            let inside = |level: Vec<u8>| Level::decode(&*level).unwrap().second;
            for group in Level::decode(&body[5..]).unwrap().first {
                let resource = Level::decode(&*group).unwrap().first.concat();
                for span in inside(group).into_iter().flat_map(inside) {
                    spans.send(Span { resource: resource.clone(), ..Span::decode(&*span).unwrap() }).unwrap();
                }
            }
            let ok = http::HeaderMap::from_iter([(tonic::Status::GRPC_STATUS, 0.into())]);
            let frames = [Frame::data(frame(0, b"")), Frame::trailers(ok)].map(Ok::<Frame<Bytes>, Infallible>);
            http::Response::builder()
                .header("content-type", "application/grpc")
                .body(StreamBody::new(stream::iter(frames)))
        }
    };
    let socket = TokioIo::new(listener.accept().await.unwrap().0);
    let builder = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    // The server hangs up without a goodbye when it exits.
    let _ = builder.serve_connection(socket, hyper::service::service_fn(export)).await;
}

#[tokio::test]
async fn spans_join_the_callers_trace_and_are_exported_before_the_exit() {
    let collector = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let (sender, mut spans) = mpsc::unbounded_channel();
    tokio::spawn(collect_spans(collector, sender));
    let server = Server::spawn(command().arg("serve").env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)).unwrap();

    for parent in [format!("00-{}-{}-01", "ab".repeat(16), "cd".repeat(8)), "garbled".into()] {
        let mut request = tonic::Request::new(pb::GetCapabilitiesRequest {});
        request.metadata_mut().insert("traceparent", parent.parse().unwrap());
        server.tensors().get_capabilities(request).await.unwrap();
    }
    server.stop().await;

    let mut spans = [spans.try_recv().unwrap(), spans.try_recv().unwrap()];
    spans.sort_by_key(|span| span.parent_span_id.len());
    let [fresh, joined] = spans;
    assert_eq!(joined.name, "tensormeta.v1.TensorService/GetCapabilities");
    assert_eq!((joined.trace_id, joined.parent_span_id), (vec![0xab; 16], vec![0xcd; 8]));
    assert!(fresh.parent_span_id.is_empty() && fresh.trace_id.len() == 16);
}

/// The span of one call, if a server with these variables exports it, and the server's log.
/// `COLLECTOR` in a value stands for the collector's host and port.
async fn export_with(variables: &[(&str, &str)]) -> (Option<Span>, String) {
    let collector = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = collector.local_addr().unwrap().to_string();
    let (sender, mut spans) = mpsc::unbounded_channel();
    tokio::spawn(collect_spans(collector, sender));
    let variables = [("EXPORTER_OTLP_ENDPOINT", "http://COLLECTOR")].iter().chain(variables);
    let variables = variables.map(|(name, value)| (format!("OTEL_{name}"), value.replace("COLLECTOR", &address)));
    let server = Server::spawn(command().arg("serve").envs(variables)).unwrap();
    server.tensors().get_capabilities(pb::GetCapabilitiesRequest {}).await.unwrap();
    let log = server.log();
    server.stop().await;
    (spans.try_recv().ok(), log)
}

#[tokio::test]
async fn the_standard_variables_turn_the_export_off_and_name_the_service() {
    let attribute = ("RESOURCE_ATTRIBUTES", "team=ml,service.name=shapes");
    for (variables, service) in [
        (&[][..], Some("tensormeta")),
        (&[attribute], Some("shapes")),
        (&[attribute, ("SERVICE_NAME", "gateway")], Some("gateway")),
        (&[("EXPORTER_OTLP_ENDPOINT", " COLLECTOR"), ("EXPORTER_OTLP_INSECURE", "true")], Some("tensormeta")),
        (&[("SDK_DISABLED", "false"), ("TRACES_EXPORTER", "otlp"), ("LOG_LEVEL", "")], Some("tensormeta")),
        (&[("SDK_DISABLED", "True")], None),
        (&[("TRACES_EXPORTER", "none")], None),
    ] {
        let (span, log) = export_with(variables).await;
        let resource = span.map(|span| String::from_utf8_lossy(&span.resource).into_owned());
        let named = resource.as_ref().and_then(|resource| resource.split("service.name").nth(1)?.get(4..));
        assert_eq!(named.is_some(), service.is_some(), "{variables:?}");
        assert!(named.unwrap_or_default().starts_with(service.unwrap_or_default()), "{variables:?}: {resource:?}");
        assert!(!log.contains("WARN"), "{log}");
    }
}

#[tokio::test]
async fn a_variable_that_has_no_effect_is_warned_of_without_its_value() {
    let unsupported = [
        ("EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf"),
        ("EXPORTER_OTLP_CLIENT_KEY", "hunter2"),
        ("EXPORTER_OTLP_TIMEOUT", "10 sec"),
    ];
    let (_, log) = export_with(&unsupported).await;
    assert!(unsupported.iter().all(|(name, value)| log.contains(name) && !log.contains(value)), "{log}");
    let (_, log) = export_with(&[("EXPORTER_OTLP_ENDPOINT", ""), ("TRACES_EXPORTER", "otlp")]).await;
    assert!(log.contains("OTEL_EXPORTER_OTLP_ENDPOINT is not set"), "{log}");
}

#[tokio::test]
async fn an_export_that_fails_is_logged() {
    // Bound and not listening, so it refuses connections and nobody else can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", socket.local_addr().unwrap().to_string()),
        ("OTEL_BSP_SCHEDULE_DELAY", "10".into()),
    ];
    let server = Server::spawn(command().arg("serve").envs(variables)).unwrap();
    assert!(server.log().contains("no scheme, so it means TLS"));
    server.tensors().get_capabilities(pb::GetCapabilitiesRequest {}).await.unwrap();
    eventually("the failure is logged", || server.log().contains("ExportError")).await;
}
