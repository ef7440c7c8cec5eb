//! A part of the table: a `match` from ops to rules, whose ops the tests can list.

use crate::engine::onnx::call::Rule;

pub(super) struct Family {
    pub rule: fn(op: &str) -> Option<Rule>,
    #[cfg(test)]
    pub ops: &'static [&'static str],
}

/// Makes a `Family` from the arms of its `match`, such as `"ArgMax" | "ArgMin" => arg_reduce,`.
macro_rules! family {
    ($($($op:literal)|+ => $rule:expr,)+) => {
        Family {
            rule: |op| match op {
                $($($op)|+ => Some($rule),)+
                _ => None,
            },
            #[cfg(test)]
            ops: &[$($($op,)+)+],
        }
    };
}

pub(super) use family;
