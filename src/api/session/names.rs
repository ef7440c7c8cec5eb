//! What a stored name or a prefix may be, and the errors that name one.

use crate::api::error::{Error, FaultKind};
use crate::store::{MAX_NAME_BYTES, Table};

/// Accepts a name that can be stored. The caller names the subject.
pub(in crate::api) fn check_name(name: &str) -> Result<(), Error> {
    if name.is_empty() {
        return Err(Error::invalid("the name is empty; give one such as \"gpt2/wte.weight\""));
    }
    check_text("name", name)
}

/// Accepts what a name can start with.
pub(in crate::api) fn check_prefix(prefix: &str) -> Result<(), Error> {
    check_text("prefix", prefix).map_err(|error| error.subject("prefix"))
}

/// Accepts a prefix, given in `field`, under which everything may be deleted.
pub(in crate::api) fn check_folder(field: &str, prefix: &str) -> Result<(), Error> {
    check_text(field, prefix).map_err(|error| error.subject(field))?;
    if prefix.ends_with('/') {
        return Ok(());
    }
    let example = format!("{}/", if prefix.is_empty() { "gpt2" } else { prefix });
    let message = format!("{field} {prefix:?} must end in \"/\", so that it spares longer names; write {example:?}");
    Err(Error::invalid(message).subject(field))
}

pub(in crate::api) fn not_found(table: Table, name: &str) -> Error {
    Error::failed(FaultKind::NotFound, format!("no {} is stored as {name:?}", table.noun())).subject(name)
}

pub(in crate::api) fn damaged(table: Table, name: &str, cause: impl std::fmt::Display) -> Error {
    let message = format!("the stored {} {name:?} is damaged ({cause}); delete it and store it again", table.noun());
    Error::failed(FaultKind::Internal, message).subject(name)
}

fn check_text(what: &str, text: &str) -> Result<(), Error> {
    if text.len() > MAX_NAME_BYTES {
        let start: String = text.chars().take(32).collect();
        let message =
            format!("the {what} that starts {start:?} has {} bytes; the limit is {MAX_NAME_BYTES}", text.len());
        return Err(Error::past_limit(message));
    }
    match text.chars().find(|character| character.is_control()) {
        Some(control) => {
            let message = format!("the {what} {text:?} has the control character {control:?}; remove it");
            Err(Error::invalid(message))
        }
        None => Ok(()),
    }
}
