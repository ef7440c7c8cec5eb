//! A size that the data decides, with the node that makes it, so that an answer can say what to bound.

use std::fmt;

use crate::engine::symbolic::Name;

#[derive(Clone)]
pub(crate) struct Unbounded {
    /// The symbol to bound: an output's size that follows from it, if there is one.
    pub symbol: Name,
    /// As in `Range at node "frames"`.
    pub maker: String,
    pub is_in_peak: bool,
}

impl fmt::Display for Unbounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`, which {} makes", self.symbol, self.maker)
    }
}
