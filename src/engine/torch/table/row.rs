//! How the tables write an op.

use crate::engine::torch::call::{Form, Rule};

pub(super) struct Row {
    pub form: Form,
    /// The ops that share the rule, with spaces between them. One that ends in `_` is in place and, unless it is only a
    /// method or only fills, also stands for the op without the `_`.
    pub names: &'static str,
    pub parameters: &'static [&'static str],
    pub rule: Rule,
}

/// Each row is a form, names, parameters and a rule. The rule takes one argument for each parameter before the `;`.
/// Those after it change no metadata.
macro_rules! rows {
    ($($form:ident $names:literal ($($read:literal),* $(; $($unread:literal),*)?) $rule:expr;)*) => {
        &[$(Row {
            form: $crate::engine::torch::call::Form::$form,
            names: $names,
            parameters: &[$($read,)* $($($unread),*)?],
            rule: |cx, arguments| ($rule)(cx, $(rows!(@next arguments $read)),*).map(Into::into),
        }),*]
    };
    (@next $arguments:ident $parameter:literal) => {
        $arguments.next()?
    };
}

pub(super) use rows;
