//! What a client can learn without the proto files: health, reflection and capabilities.

use prost::Message;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::v1::{ServerReflectionRequest, ServerReflectionResponse};

use super::raw::{Connection, framed, refusal};
use crate::support::{Server, pb};

#[tokio::test]
async fn health_knows_the_server_and_each_service() {
    let server = Server::start();
    let mut health = HealthClient::new(server.channel());
    for service in ["", "tensormeta.v1.TensorService", "tensormeta.v1.SignatureService"] {
        let response = health.check(HealthCheckRequest { service: service.into() }).await.unwrap();
        assert_eq!(response.get_ref().status(), ServingStatus::Serving);
    }
    let unknown = health.check(HealthCheckRequest { service: "other".into() }).await;
    assert_eq!(refusal(unknown), (Code::NotFound, pb::Reason::NotFound));

    let mut watch = health.watch(HealthCheckRequest { service: "other".into() }).await.unwrap().into_inner();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::ServiceUnknown);
    assert!(tokio::time::timeout(std::time::Duration::from_millis(200), watch.message()).await.is_err());
}

#[tokio::test]
async fn a_reflection_miss_is_answered_and_the_stream_goes_on() {
    let server = Server::start();
    let symbol = |name: &str| Some(MessageRequest::FileContainingSymbol(name.into()));
    let cases = [
        (symbol("no.Such"), Code::NotFound),
        (symbol("tensormeta.v1.TensorService.Multiply"), Code::NotFound),
        (Some(MessageRequest::FileByFilename("none.proto".into())), Code::NotFound),
        (Some(MessageRequest::FileContainingExtension(Default::default())), Code::NotFound),
        (None, Code::InvalidArgument),
        (symbol("tensormeta.v1.TensorService.Query"), Code::Ok),
        (symbol("tensormeta.v1.TensorSpec.shape"), Code::Ok),
        (symbol("tensormeta.v1.Dtype"), Code::Ok),
        (Some(MessageRequest::ListServices(String::new())), Code::Ok),
    ];
    let requests =
        cases.clone().map(|(message_request, _)| ServerReflectionRequest { message_request, ..Default::default() });
    let mut client = ServerReflectionClient::new(server.channel());
    let mut responses = client.server_reflection_info(tokio_stream::iter(requests)).await.unwrap().into_inner();
    for (request, expected) in cases {
        let code = match responses.message().await.unwrap().unwrap().message_response.unwrap() {
            MessageResponse::ErrorResponse(error) => error.error_code.into(),
            _ => Code::Ok,
        };
        assert_eq!(code, expected, "{request:?}");
    }
}

#[tokio::test]
async fn both_versions_of_reflection_describe_the_error_types_and_all_that_they_import() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    // The two versions have the same messages under other names.
    for version in ["v1", "v1alpha"] {
        let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
        let symbols = ["google.rpc.ErrorInfo", "tensormeta.v1.ErrorDetail", "tensormeta.v1.ProfilerService"];
        let mut wanted = Vec::from(symbols.map(|name| MessageRequest::FileContainingSymbol(name.into())));
        while let Some(request) = wanted.pop() {
            let request = ServerReflectionRequest { message_request: Some(request), ..Default::default() };
            let response = connection.call(&path, &[], framed(&request)).await.unwrap();
            let response = ServerReflectionResponse::decode(&response[5..]).unwrap().message_response;
            let Some(MessageResponse::FileDescriptorResponse(files)) = response else { panic!("{response:?}") };
            let file = prost_types::FileDescriptorProto::decode(&*files.file_descriptor_proto[0]).unwrap();
            wanted.extend(file.dependency.into_iter().map(MessageRequest::FileByFilename));
        }
    }
}

#[tokio::test]
async fn capabilities_report_the_limits_that_the_manual_states() {
    let server = Server::start();
    let capabilities = server.tensors().get_capabilities(pb::GetCapabilitiesRequest {}).await.unwrap().into_inner();
    assert_eq!(capabilities.version, env!("CARGO_PKG_VERSION"));
    assert!(capabilities.ops.contains(&"narrow(self, dim, start, length)".into()));

    let limit = |row: &str| {
        let [_, name, number, unit, ..] = row.split(' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let shift = match unit {
            "KiB" => 10,
            "MiB" => 20,
            _ => 0,
        };
        (name.trim_matches(['`', ':']).to_owned(), number.replace(',', "").parse::<i64>().unwrap() << shift)
    };
    let rows = include_str!("../../../docs/reference/limits.md").lines().filter(|line| line.starts_with("- `max_"));
    assert_eq!(capabilities.limits, rows.map(limit).collect());
}
