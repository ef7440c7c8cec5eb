//! Turns a panic into INTERNAL for that call alone. The panic hook has logged it by then.

use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt, StreamExt};

use super::{Call, Next, Reply};
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(super) async fn contain(call: Call, mut next: impl Next) -> Result<Reply, Failure> {
    Ok(match AssertUnwindSafe(next.call(call)).catch_unwind().await.map_err(|_| internal_fault())?? {
        Reply::Many(replies) => Reply::Many(
            AssertUnwindSafe(replies).catch_unwind().map(|reply| reply.map_err(|_| internal_fault())?).boxed(),
        ),
        reply => reply,
    })
}

pub(in crate::server) fn internal_fault() -> Failure {
    Failure::new(Reason::Internal, "the server has a fault, which its log describes; please report it")
}
