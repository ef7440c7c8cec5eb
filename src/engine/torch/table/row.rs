//! How the tables write an op.

use crate::engine::torch::call::{Form, Rule};

pub(super) struct Row {
    pub form: Form,
    /// The names of the ops that share the rule, separated by spaces. A name that ends in `_` is an in-place op. It
    /// also defines the op without the `_`, unless the form is `Method` or the name is `fill_` or `zero_`.
    pub names: &'static str,
    pub parameters: &'static [&'static str],
    pub rule: Rule,
}

/// Each row is a form, names, parameters and a rule. The rule takes one argument for each parameter before the `;`. The
/// parameters after the `;` change no metadata, and the rule does not see them.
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
