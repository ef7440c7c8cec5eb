//! `DeleteTensor`, `PurgeTensors` and `DeleteSignature`.

use super::context::Context;
use crate::questions::{check_folder, check_name, not_found};
use crate::store::{NameRange, Table};
use crate::wire::{Failure, pb};

pub(crate) async fn delete_tensor(
    context: &Context,
    request: pb::DeleteTensorRequest,
) -> Result<pb::DeleteTensorResponse, Failure> {
    delete(context, Table::Tensors, &request.name, request.allow_missing).await?;
    Ok(pb::DeleteTensorResponse {})
}

pub(crate) async fn delete_signature(
    context: &Context,
    request: pb::DeleteSignatureRequest,
) -> Result<pb::DeleteSignatureResponse, Failure> {
    delete(context, Table::Signatures, &request.name, request.allow_missing).await?;
    Ok(pb::DeleteSignatureResponse {})
}

pub(crate) async fn purge_tensors(
    context: &Context,
    request: pb::PurgeTensorsRequest,
) -> Result<pb::PurgeTensorsResponse, Failure> {
    check_folder("prefix", &request.prefix)?;
    let deleted = context.store.delete(Table::Tensors, NameRange::with_prefix(&request.prefix)).await?;
    Ok(pb::PurgeTensorsResponse { deleted: deleted as i64 })
}

async fn delete(context: &Context, table: Table, name: &str, allow_missing: bool) -> Result<(), Failure> {
    check_name(name).map_err(|failure| failure.subject("name"))?;
    let deleted = context.store.delete(table, NameRange::only(name)).await?;
    if deleted > 0 || allow_missing { Ok(()) } else { Err(not_found(table, name)) }
}
