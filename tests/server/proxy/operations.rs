//! Settings, TLS, telemetry, outages and stopping.

use axum::body::Body;
use http::Method;
use rustix::process::Signal;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::mpsc;
use tonic::Code;

use super::peers::{MockServer, Writer};
use super::protocol::{INFER, STREAM, UNARY, framed, json_body, request, signature};
use super::rig::{Rig, call, folder_with, grpc_call, start_proxy};
use crate::cli::run::local;
use crate::serving::telemetry::collect_spans;
use crate::serving::watching::{eventually, get, metric};
use crate::support::{Certificates, Server, command};

#[test]
fn a_wrong_setting_stops_the_start_and_says_why() {
    let folder = folder_with(&signature(8));
    for (flags, words) in [
        ("--model m=m.json", "--upstream"),
        ("--upstream localhost:1", "--model"),
        ("--upstream localhost:1/v2 --model m=m.json", "no path"),
        ("--upstream 9000 --model m=m.json", "HOST:PORT"),
        ("--upstream localhost:1 --listen 127.0.0.1:1 --model m=m.json", "own address"),
        ("--upstream localhost:1 --model m.json", "minilm=model.onnx"),
        ("--upstream localhost:1 --model m=missing.onnx", "missing.onnx"),
        ("--upstream localhost:1 --model m=m.json --model m=m.json", "twice"),
        ("--upstream localhost:1 --repository missing", "--repository"),
        ("--upstream localhost:1 --repository .", "--model NAME=PATH"),
        ("--upstream localhost:1 --store memory", "would stay empty"),
        ("--upstream localhost:1 --model m=m.json --memory 2G", "24GiB"),
        ("--upstream localhost:1 --model m=m.json --max-body-bytes 2MiB --max-buffered-bytes 3MiB", "twice"),
    ] {
        let log = start_proxy(&folder, &Vec::from_iter(flags.split(' '))).err().unwrap();
        assert!(log.contains(words), "{flags}: {log}");
    }
}

#[test]
fn the_manual_has_every_flag() {
    let help = local(&["proxy", "--help"]).ok();
    let variables: Vec<_> = help.split("TENSORMETA_PROXY_").skip(1).collect();
    assert!(variables.len() > 10);
    for variable in variables {
        let flag = variable.split(['=', ']']).next().unwrap().to_lowercase().replace('_', "-");
        let has_row = |end| include_str!("../../../docs/reference/proxy.md").contains(&format!("| `--{flag}{end}"));
        assert!(has_row(' ') || has_row('`'), "{flag}");
    }
}

#[tokio::test]
async fn a_server_that_is_down_gives_502_or_unavailable() {
    // The port is ours, and nothing listens on it.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let folder = folder_with(&signature(8));
    let flags = ["--upstream", &address, "--grpc-upstream", &address, "--model", "m=m.json", "--memory", "1000"];
    let proxy = start_proxy(&folder, &flags).unwrap();
    for path in [INFER, INFER, "/v2/repository/index"] {
        let answer = call(&proxy, Method::POST, false, path, &[], json_body([1, 1], 1).into()).answer().await;
        assert!(answer.error(502).await.contains("cannot be reached"));
    }
    for path in [UNARY, STREAM, "/inference.GRPCInferenceService/ServerLive"] {
        let answer = grpc_call(&proxy, path, &[], framed(&request("", [1, 1], 1)).into()).answer().await;
        assert_eq!(answer.grpc_status().await.code(), Code::Unavailable);
    }
    assert_eq!(metric(&proxy, r#"proxy_upstream_errors_total{protocol="http"}"#), 3.0);
    eventually("each port's outage is logged once", || proxy.log().matches("upstream fail").count() == 2).await;
}

#[tokio::test]
async fn tls_works_on_both_sides() {
    let certificates = Certificates::generate();
    let [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map(|name| certificates.path(name));
    let mut inner = Rig::start(&["--tls-cert", &cert, "--tls-key", &key]).await;
    let url = format!("https://{}", inner.proxy.address);
    let flags = ["--upstream", &url, "--grpc-upstream", &url, "--model", "m=m.json"];
    let outer = start_proxy(&inner.folder, &[&flags[..], &["--upstream-ca", &ca]].concat()).unwrap();
    let (body, frame) = (json_body([1, 1], 1), framed(&request("", [1, 1], 1)));
    inner.passes(call(&outer, Method::POST, false, INFER, &[], body.clone().into()), &body).await;
    inner.passes(grpc_call(&outer, UNARY, &[], frame.clone().into()), frame).await;

    let distrustful = start_proxy(&inner.folder, &flags).unwrap();
    let answer = call(&distrustful, Method::POST, false, INFER, &[], body.into()).answer().await;
    assert!(answer.error(502).await.contains("certificate"));
}

#[tokio::test]
async fn only_known_models_are_labels() {
    let folder = folder_with(&signature(8));
    let mut rig = Rig::in_folder(folder, &["--model", "m\"}=m.json"]).await;
    rig.passes_post("/v2/models/made-up/infer", &[], "x").await;
    rig.passes_post("/v2/models/m%22%7D/versions/31337/infer", &[], json_body([1, 1], 1)).await;
    assert_eq!(rig.verdicts(r#"m\"}"#, "proved", ""), 1.0);
    let metrics = get(&rig.proxy, "/metrics");
    assert!(!metrics.contains("made-up") && !metrics.contains("\"31337"));
}

#[tokio::test]
async fn a_span_stands_between_the_callers_and_the_servers() {
    let collector = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let (sender, mut spans) = mpsc::unbounded_channel();
    tokio::spawn(collect_spans(collector, sender));
    let (mut server, folder) = (MockServer::start().await, folder_with(&signature(8)));
    let flags = ["proxy", "--listen", "127.0.0.1:0", "--model", "m=m.json", "--upstream", &server.address.to_string()];
    let proxy = Server::spawn(command().current_dir(&folder).args(flags).env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint));
    let proxy = proxy.unwrap();

    let (trace, parent) = ("ab".repeat(16), "cd".repeat(8));
    let headers = [("traceparent", &*format!("00-{trace}-{parent}-01"))];
    let call = call(&proxy, Method::POST, false, INFER, &headers, Body::from(json_body([1, 1], 1)));
    let arrival = server.next().await;
    let passed_on = arrival.head.headers["traceparent"].to_str().unwrap();
    assert!(passed_on.contains(&trace) && !passed_on.contains(&parent), "{passed_on}");
    arrival.echo().await;
    call.answer().await.body.rest().await;
    proxy.stop().await;
    let span = spans.try_recv().unwrap();
    assert_eq!((&*span.name, span.trace_id, span.parent_span_id), ("infer", vec![0xab; 16], vec![0xcd; 8]));
}

#[tokio::test]
async fn a_drain_finishes_queued_requests_and_then_ends_streams() {
    let mut rig = Rig::start(&["--memory", "10000", "--drain-seconds", "3"]).await;
    let (_requests, body) = Writer::new();
    let stream = rig.grpc(STREAM, &[], body);
    let _stream_at_server = rig.server.next().await;
    let first = rig.post(INFER, &[], json_body([8, 1], 1));
    let running = rig.server.next().await;
    let second = rig.post(INFER, &[], json_body([7, 1], 1));
    rig.wait_until_queued(1).await;

    rig.proxy.signal(Signal::TERM);
    eventually("it drains", || get(&rig.proxy, "/healthz").contains("NOT_SERVING")).await;
    running.echo().await;
    assert_eq!(first.answer().await.status, 200);
    rig.passes(second, json_body([7, 1], 1)).await;
    let status = stream.answer().await.grpc_status().await;
    assert!(status.code() == Code::Unavailable && status.message().contains("shutting down"), "{status:?}");
    assert!(rig.proxy.exit().await.success());
}

#[tokio::test]
async fn a_request_that_still_waits_after_the_drain_is_told_to_retry() {
    let mut rig = Rig::start(&["--memory", "10000", "--drain-seconds", "0"]).await;
    let first = rig.post(INFER, &[], json_body([8, 1], 1));
    let _running = rig.server.next().await;
    first.0.abort();
    let waiting = rig.post(INFER, &[], json_body([1, 1], 1));
    rig.wait_until_queued(1).await;
    rig.proxy.signal(Signal::TERM);
    assert!(waiting.answer().await.error(429).await.contains("has not sent the request"));
}
