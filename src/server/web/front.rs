//! The layers in front of the gRPC stack.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::Either;
use tower::{ServiceBuilder, ServiceExt, service_fn};
use tower_http::validate_request::ValidateRequestHeaderLayer;

use super::connect::connect;
use super::grpc_web::cut_up_for_base64;
use super::origins::{AllowedOrigins, cors};
use super::pages::Pages;
use super::protocol::is_plain_grpc;
use crate::server::layers::middleware::{HttpService, from_fn};
use crate::server::stack::Stack;

/// Turns each other protocol into gRPC, so that all pass the same tokens, limits and metrics.
pub(crate) fn in_front_of(
    grpc: impl HttpService<Infallible>,
    stack: &'static Stack,
    origins: AllowedOrigins,
) -> impl HttpService<Infallible> {
    let web = ServiceBuilder::new()
        .layer(ValidateRequestHeaderLayer::custom(origins))
        .layer(cors())
        .layer(ValidateRequestHeaderLayer::custom(Pages(&stack.shutdown)))
        .layer(from_fn(|request, next| connect(&stack.buffers, &stack.workers, request, next)))
        .layer(tonic_web::GrpcWebLayer::new())
        .layer(from_fn(cut_up_for_base64))
        .service(grpc.clone());
    // Shared, so that a gRPC call clones none of those layers.
    let services = Arc::new((grpc, web));
    service_fn(move |request| {
        let (grpc, web) = &*services;
        if is_plain_grpc(&request) {
            Either::Left(grpc.clone().oneshot(request))
        } else {
            Either::Right(Box::pin(web.clone().oneshot(request)))
        }
    })
}
