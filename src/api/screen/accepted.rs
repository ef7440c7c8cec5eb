//! What is known of a request that was not refused.

use std::sync::Arc;

/// A request that is not known to fail.
#[derive(Clone)]
pub(crate) struct Accepted {
    /// Absent if it is proved to run.
    pub(crate) doubt: Option<Doubt>,
    /// What it adds to the loaded model if it runs by itself. Absent if that has no known bound.
    pub(crate) working_nbytes: Option<u64>,
    /// Its part of the memory of any batch that the server may join it into.
    pub(crate) share_nbytes: Option<u64>,
}

/// Why a request is not proved to run.
#[derive(Clone)]
pub(crate) struct Doubt {
    pub(crate) kind: DoubtKind,
    pub(crate) cause: Arc<str>,
}

#[derive(Clone, Copy)]
pub(crate) enum DoubtKind {
    /// The analysis left a part of the model unchecked at these sizes.
    Model,
    /// Values that matter are not in the request.
    Values,
    /// The request is in a form that is not read, or takes too long to check.
    Unread,
}

impl Accepted {
    /// A request of which nothing is known.
    pub(crate) fn unread(cause: impl Into<Arc<str>>) -> Self {
        let doubt = Doubt { kind: DoubtKind::Unread, cause: cause.into() };
        Self { doubt: Some(doubt), working_nbytes: None, share_nbytes: None }
    }
}
