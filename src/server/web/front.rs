//! The layers in front of the gRPC stack.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::FutureExt;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::validate_request::ValidateRequestHeaderLayer;

use super::connect::connect;
use super::grpc_web::cut_up_for_base64;
use super::origins::{AllowedOrigins, cors};
use super::pages::Pages;
use super::protocol::is_plain_grpc;
use crate::server::layers::middleware::{Next, from_fn};
use crate::server::stack::Stack;

/// Turns each other protocol into gRPC, so that all pass the same tokens, limits and metrics.
pub(crate) fn in_front_of(grpc: Next<Infallible>, stack: &'static Stack, origins: AllowedOrigins) -> Next<Infallible> {
    let grpc_web = ServiceBuilder::new()
        .layer(tonic_web::GrpcWebLayer::new())
        .layer(from_fn(cut_up_for_base64))
        .service(grpc.clone());
    let web = ServiceBuilder::new()
        .layer(ValidateRequestHeaderLayer::custom(origins))
        .layer(cors())
        .layer(ValidateRequestHeaderLayer::custom(Pages { hosts: &stack.hosts, shutdown: &stack.shutdown }))
        .layer(from_fn(|request, next| connect(&stack.buffers, &stack.workers, request, next)))
        .service(Next(Arc::new(move |request| grpc_web.clone().oneshot(request).boxed())));
    Next(Arc::new(
        move |request| {
            if is_plain_grpc(&request) { grpc.run(request) } else { web.clone().oneshot(request).boxed() }
        },
    ))
}
