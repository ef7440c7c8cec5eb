//! Messages to the store's rows and back.

use prost::Message;

use super::limits::MAX_ROW_BYTES;
use crate::engine::{Budget, Descriptor};
use crate::questions::damaged;
use crate::store::Table;
use crate::wire::pb::{self, Reason};
use crate::wire::{self, Failure};

pub(super) fn encode_row(table: Table, message: &impl Message) -> Result<Vec<u8>, Failure> {
    let bytes = message.encoded_len();
    if bytes > MAX_ROW_BYTES {
        let message = format!("the {} takes {bytes} bytes to store; the limit is {MAX_ROW_BYTES}", table.noun());
        return Err(Failure::new(Reason::LimitExceeded, message));
    }
    Ok(message.encode_to_vec())
}

pub(super) fn decode_tensor(name: &str, value: &[u8], budget: &Budget) -> Result<Descriptor, Failure> {
    let spec = pb::TensorSpec::decode(value).map_err(|error| damaged(Table::Tensors, name, error))?;
    wire::decode_spec(&spec, budget).map_err(|error| damaged(Table::Tensors, name, error))
}
