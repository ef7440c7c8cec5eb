//! `PutSignature` and `GetSignature`.

use prost::Message;

use super::context::Context;
use super::rows::encode_row;
use crate::questions::{Question, Session, check_name, damaged, not_found};
use crate::store::{Row, Snapshot, StoredNames, Table};
use crate::wire::Failure;
use crate::wire::pb::{self, Reason};

pub(crate) async fn put_signature(
    context: &Context,
    request: pb::PutSignatureRequest,
) -> Result<pb::PutSignatureResponse, Failure> {
    // A port cannot name a stored tensor, so there is nothing to fetch.
    let (signature, row) = context.runner.run(Ok(&Snapshot::default()), |session| signature_row(request, session))?;
    context.store.put_signature(row).await?;
    Ok(pb::PutSignatureResponse { signature: Some(signature) })
}

/// The signature as it is stored, and its row.
pub(super) fn signature_row(
    pb::PutSignatureRequest { name, signature }: pb::PutSignatureRequest,
    session: &mut Session,
) -> Result<(pb::Signature, Row), Failure> {
    check_name(&name).map_err(|failure| failure.subject("name"))?;
    let Some(stated) = signature else {
        let message = "signature is missing; give the model's inputs and outputs";
        return Err(Failure::new(Reason::InvalidField, message).subject("signature"));
    };
    let signature = stated.answer(session)?;
    let value = encode_row(Table::Signatures, &signature).map_err(|failure| failure.subject("signature"))?;
    Ok((signature, Row { name, value }))
}

pub(crate) async fn get_signature(
    context: &Context,
    pb::GetSignatureRequest { name }: pb::GetSignatureRequest,
) -> Result<pb::GetSignatureResponse, Failure> {
    check_name(&name).map_err(|failure| failure.subject("name"))?;
    let stored = context.store.fetch(&StoredNames { signatures: vec![&name], ..StoredNames::default() }).await?;
    let value = stored.signature(&name).ok_or_else(|| not_found(Table::Signatures, &name))?;
    let signature = pb::Signature::decode(&**value).map_err(|error| damaged(Table::Signatures, &name, error))?;
    Ok(pb::GetSignatureResponse { signature: Some(signature) })
}
