//! gRPC-Web, and which pages may call. `.ci/web` does the same from a real browser.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use http_body_util::BodyExt;

use super::http1::*;
use super::raw::{Connection, HEALTH_CHECK, QUERY, frame, framed};
use super::{expand, expands};
use crate::support::{Server, command, pb};

const CREATE: &str = "/tensormeta.v1.TensorService/CreateTensor";

#[tokio::test]
async fn grpc_web_gives_grpcs_answers_in_binary_and_in_text() {
    let server = Server::start();
    let request = framed(&pb::QueryRequest { questions: expands(2000) });
    let answers = Connection::to(&server).await.call(QUERY, &[], request.clone()).await.unwrap();
    let trailers = frame(0x80, b"grpc-status:0\r\n");
    assert!(post(&server, QUERY, &[GRPC_WEB], request.clone()).await.body == [&answers[..], &trailers].concat());
    let text = post(&server, QUERY, &GRPC_WEB_TEXT, STANDARD.encode(request)).await.body;
    assert!(text == STANDARD.encode(answers) + &STANDARD.encode(trailers));

    let path = "/tensormeta.v1.TensorService/ValidateExpand";
    for (reply, reason) in [
        (post(&server, path, &[GRPC_WEB], framed(&expand("f32[3]", &[4]))).await, pb::Reason::ExpandSizeMismatch),
        (post(&server, path, &GRPC_WEB_TEXT, "not base64!!").await, pb::Reason::InvalidField),
    ] {
        let status = tonic::Status::from_header_map(&reply.headers).unwrap();
        assert_eq!(crate::support::detail(&status).reason(), reason);
    }
}

#[tokio::test]
async fn a_stream_over_http1_goes_on_until_the_server_stops() {
    let mut server = Server::start();
    let watch = send(&server, Method::POST, "/grpc.health.v1.Health/Watch", &[GRPC_WEB], frame(0, b"")).await;
    let mut body = watch.into_body();
    assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), frame(0, b"\x08\x01"));
    server.signal(rustix::process::Signal::TERM);
    let rest = body.collect().await.unwrap().to_bytes();
    assert!(rest.starts_with(&frame(0, b"\x08\x02")) && String::from_utf8_lossy(&rest).contains("grpc-status:14"));
    assert!(server.exit().await.success());
}

#[tokio::test]
async fn a_page_is_refused_by_any_protocol_unless_its_origin_is_named() {
    let named = Server::with(&["--allow-origin", "http://localhost:5173"]);
    for (server, origin) in [
        (&Server::start(), "http://localhost:5173"),
        (&named, "http://localhost:51730"),
        (&named, "https://localhost:5173"),
        (&named, "null"),
    ] {
        let origin = ("origin", origin);
        let over_grpc = Connection::to(server).await.send(HEALTH_CHECK, &[origin], frame(0, b"")).await;
        for reply in [
            post(server, CREATE, &[JSON, origin], r#"{"tensor": {"text": "f32[]"}}"#).await,
            post(server, HEALTH_CHECK, &[GRPC_WEB, origin], frame(0, b"")).await,
            bodiless(server, Method::OPTIONS, CREATE, &[origin, ("access-control-request-method", "POST")]).await,
            Reply::read(over_grpc).await,
        ] {
            assert!(reply.refused(403, "permission_denied", "PERMISSION_DENIED").contains("--allow-origin"));
            assert!(!reply.headers.contains_key("access-control-allow-origin"));
        }
        assert!(
            server
                .tensors()
                .list_tensors(pb::ListTensorsRequest::default())
                .await
                .unwrap()
                .get_ref()
                .tensors
                .is_empty()
        );
    }
}

#[tokio::test]
async fn a_named_origin_may_be_typed_as_an_address_bar_shows_it() {
    let origins = "HTTPS://App.Example.com:443/, http://localhost:5173/,";
    let named = Server::spawn(command().arg("serve").env("TENSORMETA_ALLOW_ORIGIN", origins)).unwrap();
    let open = Server::with(&["--allow-origin", "*"]);
    assert!(open.log().contains("any web page can call"));
    for (server, origin) in [(&named, "https://app.example.com"), (&named, "http://localhost:5173"), (&open, "null")] {
        let asked = [("origin", origin), ("access-control-request-headers", "authorization,content-type")];
        let preflight = bodiless(server, Method::OPTIONS, GET_SHAPE, &asked).await;
        assert_eq!(preflight.headers["access-control-allow-headers"], "authorization,content-type");
        // A page must be able to read a refusal too.
        let refusal = post(server, GET_SHAPE, &[GRPC_WEB, asked[0]], frame(0, b"")).await;
        assert!(refusal.headers["access-control-expose-headers"].to_str().unwrap().contains("grpc-status-details-bin"));
        for reply in [preflight, refusal] {
            assert_eq!((reply.status, &reply.headers["access-control-allow-origin"]), (200, &origin.parse().unwrap()));
        }
    }
    for doubtful in ["localhost:5173", "example.com", "https://*.example.com", "https://example.com/app", "http://a:x"]
    {
        assert!(Server::try_with(&["--allow-origin", doubtful]).err().unwrap().contains("SCHEME://HOST"), "{doubtful}");
    }
}
