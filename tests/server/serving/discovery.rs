//! What a client can learn without the proto files: health, reflection and capabilities.

use prost::Message;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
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
        let [_, name, value, ..] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{row}") };
        let (number, unit) = value.split_once(' ').unwrap_or((value, ""));
        let units = ["", "KiB", "MiB"].iter().position(|known| *known == unit).unwrap();
        (name.trim_matches('`').to_owned(), number.replace(',', "").parse::<i64>().unwrap() << (10 * units))
    };
    let rows = include_str!("../../../docs/operations.md").lines().filter(|line| line.starts_with("| `max_"));
    assert_eq!(capabilities.limits, rows.map(limit).collect());
}
