//! Stores a signature, and fetches one.

use super::context::Context;
use super::rows::check_row_size;
use crate::api::error::Error;
use crate::api::session::{Session, check_name, damaged, not_found};
use crate::api::stated::{SignatureFields, SignatureRef};
use crate::encoding::saved::SavedSignature;
use crate::store::{Row, Snapshot, StoredNames, Table};

#[derive(Clone, Copy)]
pub(crate) struct NewSignature<'a> {
    pub(crate) name: &'a str,
    /// If the caller gave none, the call is refused with advice.
    pub(crate) signature: Option<&'a dyn SignatureFields>,
}

/// Replaces any signature of that name, and gives the new one as it is stored.
pub(crate) async fn put_signature(context: &Context, new: NewSignature<'_>) -> Result<SavedSignature, Error> {
    // A port cannot name a stored tensor, so there is nothing to fetch.
    let (saved, row) = context.runner.run(Ok(&Snapshot::default()), |session| signature_row(new, session))?;
    context.store.put_signature(row).await?;
    Ok(saved)
}

/// The signature as it is stored, and its row.
pub(super) fn signature_row(new: NewSignature, session: &Session) -> Result<(SavedSignature, Row), Error> {
    check_name(new.name).map_err(|error| error.subject("name"))?;
    let Some(fields) = new.signature else {
        return Err(Error::invalid("signature is missing; give the model's inputs and outputs").subject("signature"));
    };
    let signature = session.signature(SignatureRef::Fields(fields))?;
    session.reserve_ports(&signature)?;
    let saved = SavedSignature::of(&signature);
    let value = saved.to_row();
    check_row_size(Table::Signatures, &value)?;
    Ok((saved, Row { name: new.name.into(), value }))
}

/// Its expressions are not parsed, so it comes back exactly as it was stored.
pub(crate) async fn get_signature(context: &Context, name: &str) -> Result<SavedSignature, Error> {
    check_name(name).map_err(|error| error.subject("name"))?;
    let stored = context.store.fetch(&StoredNames { signatures: vec![name], ..StoredNames::default() }).await?;
    let row = stored.signature(name).ok_or_else(|| not_found(Table::Signatures, name))?;
    SavedSignature::from_row(row).map_err(|error| damaged(Table::Signatures, name, error))
}
