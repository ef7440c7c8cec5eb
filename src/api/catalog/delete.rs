//! Deletes a tensor, a signature, or every tensor under a prefix.

use super::context::Context;
use crate::api::error::Error;
use crate::api::session::{check_folder, check_name, not_found};
use crate::store::{NameRange, Table};

pub(crate) async fn delete_tensor(context: &Context, name: &str, allow_missing: bool) -> Result<(), Error> {
    delete(context, Table::Tensors, name, allow_missing).await
}

pub(crate) async fn delete_signature(context: &Context, name: &str, allow_missing: bool) -> Result<(), Error> {
    delete(context, Table::Signatures, name, allow_missing).await
}

/// Gives the number of tensors that were deleted.
pub(crate) async fn purge_tensors(context: &Context, prefix: &str) -> Result<u64, Error> {
    check_folder("prefix", prefix)?;
    Ok(context.store.delete(Table::Tensors, NameRange::with_prefix(prefix)).await?)
}

async fn delete(context: &Context, table: Table, name: &str, allow_missing: bool) -> Result<(), Error> {
    check_name(name).map_err(|error| error.subject("name"))?;
    let deleted = context.store.delete(table, NameRange::only(name)).await?;
    if deleted > 0 || allow_missing { Ok(()) } else { Err(not_found(table, name)) }
}
