//! How a caller says which tensor or signature it means.
//!
//! These types only borrow. Parsing a tensor's expressions costs steps and memory, so it is left to the session that
//! pays for them. A batch of 100,000 tensors is thus never parsed, or copied, all at once.

use std::collections::BTreeMap;

use crate::engine::{Budget, Declaration, Error, SignatureSpec, TensorSpec};
use crate::store::StoredNames;

#[derive(Clone, Copy)]
pub(crate) struct TensorRef<'a> {
    pub(crate) source: TensorSource<'a>,
    /// Values for some or all of its symbols.
    pub(crate) bindings: &'a BTreeMap<String, i64>,
}

#[derive(Clone, Copy)]
pub(crate) enum TensorSource<'a> {
    Stored(&'a str),
    /// Such as `f32[batch<=8, 3]`.
    Text(&'a str),
    Fields(&'a dyn TensorFields),
    /// The caller gave none, which is refused with advice.
    Missing,
}

/// A tensor given as its dtype, sizes, strides and so on.
pub(crate) trait TensorFields: Sync {
    /// Whether no field is an expression, and no symbol is declared.
    fn is_all_numbers(&self) -> bool;

    /// Fills a default spec, and gives the symbols that the fields declare.
    fn parse_into(&self, spec: &mut TensorSpec, budget: &Budget) -> Result<Vec<Declaration>, Error>;

    /// Whether reading this stored row is sure to take the same work as reading the fields.
    fn is_same_as_row(&self, row: &[u8]) -> bool;
}

impl<'a> TensorRef<'a> {
    /// Adds the name that the store must fetch before the tensor can be read, if there is one.
    pub(crate) fn add_stored_name(self, names: &mut StoredNames<'a>) {
        if let TensorSource::Stored(name) = self.source {
            names.tensors.push(name);
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum SignatureRef<'a> {
    Stored(&'a str),
    Fields(&'a dyn SignatureFields),
}

/// A signature given as its ports, symbols and conditions.
pub(crate) trait SignatureFields: Sync {
    fn parse(&self, budget: &Budget) -> Result<SignatureSpec<'_>, Error>;
}
