//! What a stored name or a prefix may be, and the failures that name one.

use crate::store::{MAX_NAME_BYTES, Table};
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// Accepts a name that can be stored. The caller names the subject.
pub(crate) fn check_name(name: &str) -> Result<(), Failure> {
    if name.is_empty() {
        return Err(Failure::new(Reason::InvalidField, "the name is empty; give one such as \"gpt2/wte.weight\""));
    }
    check_text("name", name)
}

/// Accepts what a name can start with.
pub(crate) fn check_prefix(prefix: &str) -> Result<(), Failure> {
    check_text("prefix", prefix).map_err(|failure| failure.subject("prefix"))
}

/// Accepts a prefix, given in `field`, under which everything may be deleted.
pub(crate) fn check_folder(field: &str, prefix: &str) -> Result<(), Failure> {
    check_text(field, prefix).map_err(|failure| failure.subject(field))?;
    if prefix.ends_with('/') {
        return Ok(());
    }
    let example = format!("{}/", if prefix.is_empty() { "gpt2" } else { prefix });
    let message = format!("{field} {prefix:?} must end in \"/\", so that it spares longer names; write {example:?}");
    Err(Failure::new(Reason::InvalidField, message).subject(field))
}

pub(crate) fn not_found(table: Table, name: &str) -> Failure {
    Failure::new(Reason::NotFound, format!("no {} is stored as {name:?}", table.noun())).subject(name)
}

pub(crate) fn damaged(table: Table, name: &str, cause: impl std::fmt::Display) -> Failure {
    let message = format!("the stored {} {name:?} is damaged ({cause}); delete it and store it again", table.noun());
    Failure::new(Reason::Internal, message).subject(name)
}

fn check_text(what: &str, text: &str) -> Result<(), Failure> {
    if text.len() > MAX_NAME_BYTES {
        let start: String = text.chars().take(32).collect();
        let message =
            format!("the {what} that starts {start:?} has {} bytes; the limit is {MAX_NAME_BYTES}", text.len());
        return Err(Failure::new(Reason::LimitExceeded, message));
    }
    match text.chars().find(|character| character.is_control()) {
        Some(control) => {
            let message = format!("the {what} {text:?} has the control character {control:?}; remove it");
            Err(Failure::new(Reason::InvalidField, message))
        }
        None => Ok(()),
    }
}
