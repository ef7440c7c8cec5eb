//! What a call of the catalog works with.

use crate::api::session::Runner;
use crate::store::Store;

pub(crate) struct Context {
    pub(crate) store: Store,
    pub(crate) runner: Runner,
}
