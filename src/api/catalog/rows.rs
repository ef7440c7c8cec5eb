//! The store's rows: how large one may be, and reading a tensor from one.

use super::limits::MAX_ROW_BYTES;
use crate::api::error::Error;
use crate::api::session::damaged;
use crate::encoding::saved::SavedTensor;
use crate::engine::{Budget, Descriptor};
use crate::store::Table;

pub(super) fn check_row_size(table: Table, row: &[u8]) -> Result<(), Error> {
    if row.len() <= MAX_ROW_BYTES {
        return Ok(());
    }
    let noun = table.noun();
    let message = format!("the {noun} takes {} bytes to store; the limit is {MAX_ROW_BYTES}", row.len());
    Err(Error::past_limit(message).subject(noun))
}

pub(super) fn read_tensor(name: &str, row: &[u8], budget: &Budget) -> Result<Descriptor, Error> {
    let saved = SavedTensor::from_row(row).map_err(|error| damaged(Table::Tensors, name, error))?;
    saved.descriptor(budget).map_err(|error| damaged(Table::Tensors, name, error))
}
