//! gRPC's reflection service. tonic-reflection's own ends the stream at a miss, which the protocol answers in it.

use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use prost::Message;
use prost_reflect::FileDescriptor;
use tonic::{Code, Request, Response, Status, Streaming};
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::{v1, v1alpha};

use super::handlers::Outcome;
use crate::server::error::malformed;
use crate::server::methods::DESCRIPTORS;

pub(super) struct Reflection;

#[tonic::async_trait]
impl v1::server_reflection_server::ServerReflection for Reflection {
    type ServerReflectionInfoStream = BoxStream<'static, Result<v1::ServerReflectionResponse, Status>>;

    async fn server_reflection_info(
        &self,
        request: Request<Streaming<v1::ServerReflectionRequest>>,
    ) -> Outcome<Self::ServerReflectionInfoStream> {
        Ok(Response::new(request.into_inner().map_ok(reflect).boxed()))
    }
}

#[tonic::async_trait]
impl v1alpha::server_reflection_server::ServerReflection for Reflection {
    type ServerReflectionInfoStream = BoxStream<'static, Result<v1alpha::ServerReflectionResponse, Status>>;

    async fn server_reflection_info(
        &self,
        request: Request<Streaming<v1alpha::ServerReflectionRequest>>,
    ) -> Outcome<Self::ServerReflectionInfoStream> {
        let responses = request.into_inner().map(|request| other_version(&reflect(other_version(&request?)?)));
        Ok(Response::new(responses.boxed()))
    }
}

/// The two versions have the same messages under other names.
fn other_version<M: Message + Default>(message: &impl Message) -> Result<M, Status> {
    Ok(M::decode(&*message.encode_to_vec()).map_err(malformed)?)
}

fn reflect(request: v1::ServerReflectionRequest) -> v1::ServerReflectionResponse {
    let error = |code: Code, error_message: String| {
        MessageResponse::ErrorResponse(v1::ErrorResponse { error_code: code.into(), error_message })
    };
    let missing = |what: &str, name: &str| error(Code::NotFound, format!("there is no {what} {name:?}"));
    let file = |file: FileDescriptor| {
        let file_descriptor_proto = vec![file.encode_to_vec()];
        MessageResponse::FileDescriptorResponse(v1::FileDescriptorResponse { file_descriptor_proto })
    };
    let response = match &request.message_request {
        Some(MessageRequest::FileByFilename(name)) => {
            DESCRIPTORS.get_file_by_name(name).map_or_else(|| missing("file", name), file)
        }
        Some(MessageRequest::FileContainingSymbol(name)) => file_of(name).map_or_else(|| missing("symbol", name), file),
        Some(MessageRequest::FileContainingExtension(extension)) => missing("extension of", &extension.containing_type),
        Some(MessageRequest::AllExtensionNumbersOfType(name)) => match DESCRIPTORS.get_message_by_name(name) {
            Some(_) => MessageResponse::AllExtensionNumbersResponse(v1::ExtensionNumberResponse {
                base_type_name: name.clone(),
                extension_number: Vec::new(),
            }),
            None => missing("message", name),
        },
        Some(MessageRequest::ListServices(_)) => {
            let services =
                DESCRIPTORS.services().map(|service| v1::ServiceResponse { name: service.full_name().into() });
            MessageResponse::ListServicesResponse(v1::ListServiceResponse { service: services.collect() })
        }
        None => error(Code::InvalidArgument, "the request asks for nothing that this server knows".into()),
    };
    v1::ServerReflectionResponse {
        valid_host: request.host.clone(),
        original_request: Some(request),
        message_response: Some(response),
    }
}

/// The file of a message, an enum, a service, or a member of one.
fn file_of(symbol: &str) -> Option<FileDescriptor> {
    let with_members = |name: &str| -> Option<(FileDescriptor, Vec<String>)> {
        if let Some(message) = DESCRIPTORS.get_message_by_name(name) {
            let fields = message.fields().map(|field| field.name().into());
            let members = fields.chain(message.oneofs().map(|oneof| oneof.name().into())).collect();
            Some((message.parent_file(), members))
        } else if let Some(values) = DESCRIPTORS.get_enum_by_name(name) {
            Some((values.parent_file(), values.values().map(|value| value.name().into()).collect()))
        } else {
            let service = DESCRIPTORS.get_service_by_name(name)?;
            Some((service.parent_file(), service.methods().map(|method| method.name().into()).collect()))
        }
    };
    let member = || {
        let (parent, name) = symbol.rsplit_once('.')?;
        with_members(parent).filter(|(_, members)| members.iter().any(|member| member == name))
    };
    with_members(symbol).or_else(member).map(|(file, _)| file)
}
