//! How closely a request is read.

/// Servers differ in what they take beyond the protocol's specification.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    /// Only what Triton takes.
    Triton,
    /// Also what MLServer and KServe take, as long as it leaves no doubt about the tensors: `null` for a field that is
    /// left out, any parameters, 16-bit floats in JSON, `1.0` as an integer and `1` as a boolean.
    Any,
}

#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub(crate) dialect: Dialect,
    /// Whether the range of the named input's elements is wanted. Other inputs' binary data is not looked at.
    pub(crate) wants_range: &'a dyn Fn(&str) -> bool,
}

impl Reading<'_> {
    pub(crate) const IN_FULL: Self = Self { dialect: Dialect::Triton, wants_range: &|_| true };
}
