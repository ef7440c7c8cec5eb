//! gRPC's reflection service.
//!
//! The protocol answers an unknown name with an error message, and the stream goes on. tonic-reflection's server ends
//! the stream instead, so we use only its messages.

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
        let responses = request.into_inner().map(|request| {
            let request: v1::ServerReflectionRequest = other_version(&request?)?;
            other_version(&reflect(request))
        });
        Ok(Response::new(responses.boxed()))
    }
}

/// The two versions have the same messages under other names.
fn other_version<M: Message + Default>(message: &impl Message) -> Result<M, Status> {
    Ok(M::decode(&*message.encode_to_vec()).map_err(malformed)?)
}

fn reflect(request: v1::ServerReflectionRequest) -> v1::ServerReflectionResponse {
    let response = match &request.message_request {
        Some(MessageRequest::FileByFilename(name)) => match DESCRIPTORS.get_file_by_name(name) {
            Some(file) => file_response(&file),
            None => not_found("file", name),
        },
        Some(MessageRequest::FileContainingSymbol(name)) => match file_of(name) {
            Some(file) => file_response(&file),
            None => not_found("symbol", name),
        },
        // None of our messages has extensions.
        Some(MessageRequest::FileContainingExtension(extension)) => {
            not_found("extension of", &extension.containing_type)
        }
        Some(MessageRequest::AllExtensionNumbersOfType(name)) => match DESCRIPTORS.get_message_by_name(name) {
            Some(_) => MessageResponse::AllExtensionNumbersResponse(v1::ExtensionNumberResponse {
                base_type_name: name.clone(),
                extension_number: Vec::new(),
            }),
            None => not_found("message", name),
        },
        Some(MessageRequest::ListServices(_)) => {
            let services =
                DESCRIPTORS.services().map(|service| v1::ServiceResponse { name: service.full_name().into() });
            MessageResponse::ListServicesResponse(v1::ListServiceResponse { service: services.collect() })
        }
        None => error_response(Code::InvalidArgument, "the request asks for nothing that this server knows".into()),
    };
    v1::ServerReflectionResponse {
        valid_host: request.host.clone(),
        original_request: Some(request),
        message_response: Some(response),
    }
}

fn file_response(file: &FileDescriptor) -> MessageResponse {
    let file_descriptor_proto = vec![file.encode_to_vec()];
    MessageResponse::FileDescriptorResponse(v1::FileDescriptorResponse { file_descriptor_proto })
}

fn not_found(what: &str, name: &str) -> MessageResponse {
    error_response(Code::NotFound, format!("there is no {what} {name:?}"))
}

fn error_response(code: Code, error_message: String) -> MessageResponse {
    MessageResponse::ErrorResponse(v1::ErrorResponse { error_code: code.into(), error_message })
}

/// The file of a message, an enum, a service, or a member of one.
fn file_of(symbol: &str) -> Option<FileDescriptor> {
    if let Some(definition) = Definition::named(symbol) {
        return Some(definition.file);
    }
    let (parent, member) = symbol.rsplit_once('.')?;
    let parent = Definition::named(parent)?;
    if parent.members.iter().any(|name| name == member) { Some(parent.file) } else { None }
}

/// A message, an enum or a service.
struct Definition {
    file: FileDescriptor,
    /// The names of its fields and oneofs, its values, or its methods.
    members: Vec<String>,
}

impl Definition {
    fn named(name: &str) -> Option<Self> {
        if let Some(message) = DESCRIPTORS.get_message_by_name(name) {
            let fields = message.fields().map(|field| field.name().into());
            let oneofs = message.oneofs().map(|oneof| oneof.name().into());
            return Some(Self { file: message.parent_file(), members: fields.chain(oneofs).collect() });
        }
        if let Some(enumeration) = DESCRIPTORS.get_enum_by_name(name) {
            let values = enumeration.values().map(|value| value.name().into());
            return Some(Self { file: enumeration.parent_file(), members: values.collect() });
        }
        let service = DESCRIPTORS.get_service_by_name(name)?;
        let methods = service.methods().map(|method| method.name().into());
        Some(Self { file: service.parent_file(), members: methods.collect() })
    }
}
