//! Which formulas are worth showing to a person.

const LONGEST_ANONYMOUS: usize = 100;

/// What stands in place of a formula that `is_unreadable`.
pub(crate) const UNREADABLE: &str = "a long formula in sizes that depend on data; --json has it";

pub(crate) fn words(expression: &str) -> impl Iterator<Item = &str> {
    expression.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// Whether it has a symbol that the analysis made up, and that means nothing to a reader.
pub(crate) fn is_anonymous(expression: &str) -> bool {
    words(expression).any(|word| word.starts_with('_'))
}

pub(crate) fn is_unreadable(expression: &str) -> bool {
    expression.len() > LONGEST_ANONYMOUS && is_anonymous(expression)
}
