//! PyTorch's ops on metadata, which add strides and dtypes to the rules in `shape`.

mod access;
mod argument;
mod blocks;
mod call;
mod compute;
mod copy;
mod data;
mod limits;
mod observer;
mod parameter;
mod promote;
mod table;
mod value;
mod views;

pub(crate) use argument::Sizes;
pub(crate) use call::Form;
#[cfg(test)]
pub(crate) use call::Op;
pub(crate) use limits::integer_range;
pub(crate) use observer::{Observer, run_observed};
pub(crate) use parameter::{Keywords, Parameters, is_device};
#[cfg(test)]
pub(crate) use table::all_ops;
pub(crate) use table::{bind_op, op_computes, op_signatures, overloads, pytorch_has, unknown_op};
pub(crate) use value::{BoundArguments, Closure, Float, Object, Tuple, Value, check_items};
pub(crate) use views::broadcast::{expand, expand_into};
pub(crate) use views::permute::permute;
pub(crate) use views::reshape::view;
pub(crate) use views::split::unbind;
