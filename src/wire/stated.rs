//! The tensors and signatures of requests, lent to `api` with no copy.

use std::collections::BTreeMap;

use prost::Message;

use crate::api::{SignatureFields, TensorFields, TensorRef, TensorSource};
use crate::encoding::pb::{self, tensor_ref};
use crate::encoding::signature::decode_signature;
use crate::encoding::spec::{decode_spec_into, has_no_symbols};
use crate::engine::{Budget, Declaration, Error, SignatureSpec, TensorSpec};

static NO_BINDINGS: BTreeMap<String, i64> = BTreeMap::new();

#[inline]
pub(super) fn tensor_ref(tensor: Option<&pb::TensorRef>) -> TensorRef<'_> {
    let Some(pb::TensorRef { source, bindings }) = tensor else {
        return TensorRef { source: TensorSource::Missing, bindings: &NO_BINDINGS };
    };
    let source = match source {
        Some(tensor_ref::Source::Name(name)) => TensorSource::Stored(name),
        Some(tensor_ref::Source::Text(text)) => TensorSource::Text(text),
        Some(tensor_ref::Source::Spec(spec)) => TensorSource::Fields(&**spec),
        None => TensorSource::Missing,
    };
    TensorRef { source, bindings }
}

impl TensorFields for pb::TensorSpec {
    fn is_all_numbers(&self) -> bool {
        has_no_symbols(self)
    }

    fn parse_into(&self, spec: &mut TensorSpec, budget: &Budget) -> Result<Vec<Declaration>, Error> {
        decode_spec_into(self, spec, budget)
    }

    fn is_same_as_row(&self, row: &[u8]) -> bool {
        self.encoded_len() == row.len() && self.encode_to_vec() == row
    }
}

impl SignatureFields for pb::Signature {
    fn parse(&self, budget: &Budget) -> Result<SignatureSpec<'_>, Error> {
        decode_signature(self, budget)
    }
}
