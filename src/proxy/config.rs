//! The settings of `tensormeta proxy`, once its flags are read.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use http::Uri;

use crate::serving::settings::Settings;
use crate::store::StoreUrl;

pub(crate) struct Config {
    pub(crate) listen: SocketAddr,
    pub(crate) upstreams: Upstreams,
    pub(crate) sources: Sources,
    pub(crate) policy: Policy,
    pub(crate) limits: Limits,
    pub(crate) serving: Settings,
}

/// Each address is a scheme and an authority.
pub(crate) struct Upstreams {
    pub(crate) http: Option<Uri>,
    pub(crate) grpc: Option<Uri>,
    /// The roots to trust in place of the system's.
    pub(crate) ca: Option<PathBuf>,
}

pub(crate) struct Sources {
    /// By `NAME` or `NAME/VERSION`.
    pub(crate) models: BTreeMap<String, PathBuf>,
    pub(crate) repositories: Vec<PathBuf>,
    pub(crate) store: Option<StoreUrl>,
    /// What stands before a model's name in the store.
    pub(crate) store_prefix: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub(crate) unchecked: UncheckedPolicy,
    /// Nothing is refused or made to wait.
    pub(crate) only_observes: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum UncheckedPolicy {
    Pass,
    Refuse,
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// What the requests in flight may take together in the server.
    pub(crate) memory: Option<usize>,
    pub(crate) queue_time: Duration,
    /// Of the bodies that wait for memory.
    pub(crate) queue_bytes: usize,
    /// Of one body or message, also after inflating.
    pub(crate) body_bytes: usize,
    /// For one body or message to arrive.
    pub(crate) body_time: Duration,
    /// Of all the bodies that the proxy holds.
    pub(crate) buffered_bytes: usize,
}
