//! Inference over gRPC. Messages are passed on as the frames that they came in, so tonic's services play no part.

mod answers;
mod deadline;
mod ledger;
mod messages;
mod replies;
mod requests;
mod stream;
mod unary;

pub(super) use stream::stream;
pub(super) use unary::{infer, relayed};
