//! The six screens. Each first makes its calls, in `ask`, and then draws what they gave, in `draw`.

mod fit;
mod memory;
mod overview;
mod request;
mod show;
mod start;
mod subject;
mod tensors;

pub(super) use show::show;
