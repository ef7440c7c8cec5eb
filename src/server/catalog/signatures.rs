//! `PutSignature` and `GetSignature`.

use prost::Message;

use super::names::{check_name, not_found};
use super::{damaged, encode_row};
use crate::server::Context;
use crate::server::questions::Ask;
use crate::store::{Row, Snapshot, Table, Wanted};
use crate::wire::Failure;
use crate::wire::pb::{self, Reason};

pub(crate) async fn put_signature(
    context: &Context,
    pb::PutSignatureRequest { name, signature }: pb::PutSignatureRequest,
) -> Result<pb::PutSignatureResponse, Failure> {
    check_name(&name).map_err(|failure| failure.subject("name"))?;
    let Some(draft) = signature else {
        let message = "signature is missing; give the model's inputs and outputs";
        return Err(Failure::new(Reason::InvalidField, message).subject("signature"));
    };
    // A port cannot name a stored tensor, so there is nothing to fetch.
    let signature = context.answer(Ok(&Snapshot::default()), |session| draft.answer(session))?;
    let value = encode_row(Table::Signatures, &signature).map_err(|failure| failure.subject("signature"))?;
    context.store.put_signature(Row { name, value }).await?;
    Ok(pb::PutSignatureResponse { signature: Some(signature) })
}

pub(crate) async fn get_signature(
    context: &Context,
    pb::GetSignatureRequest { name }: pb::GetSignatureRequest,
) -> Result<pb::GetSignatureResponse, Failure> {
    check_name(&name).map_err(|failure| failure.subject("name"))?;
    let stored = context.store.fetch(&Wanted { signatures: vec![&name], ..Wanted::default() }).await?;
    let value = stored.signature(&name).ok_or_else(|| not_found(Table::Signatures, &name))?;
    let signature = pb::Signature::decode(value).map_err(|error| damaged(Table::Signatures, &name, error))?;
    Ok(pb::GetSignatureResponse { signature: Some(signature) })
}
