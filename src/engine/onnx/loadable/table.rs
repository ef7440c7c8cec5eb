//! Reads `ops.txt`, which `conformance/graphs/record_ops.py` writes from the installed runtime.
//!
//! After the runtime's release, its newest IR version and each domain's newest opset, there is a line for each form of
//! an op. It gives the first and last opset, the inputs, the outputs, the attributes and the kernels:
//!
//! ```text
//! op ai.onnx ArgMax 1 11; T; reduced; axis?:int keepdims?:int; T=f16,f32,i32 reduced=i64
//! ```
//!
//! - An operand is named by its type parameter. `?` marks one that may be left out. `+` stands for one or more of one
//!   type, and `*` for any number of any types.
//! - `?` also marks an attribute that may be left out. A `*` among the attributes allows any others.
//! - A kernel lists the types of each parameter, as in `f32,i64/seq:f32`, and `|` separates kernels. What runs through
//!   inserted casts or through the op's function body counts as a kernel too.

use std::ops::RangeInclusive;
use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;

use super::value_type::ValueType;

/// The table's name for the domain that nodes leave empty.
pub(super) const DEFAULT_DOMAIN: &str = "ai.onnx";

pub(super) static TABLE: LazyLock<Table> =
    LazyLock::new(|| Table::parse(include_str!("ops.txt")).expect("a test reads the whole table"));

#[derive(Default)]
pub(super) struct Table {
    /// As messages name it, with its release.
    pub runtime: String,
    pub newest_ir_version: i64,
    domains: HashMap<&'static str, Domain>,
}

#[derive(Default)]
struct Domain {
    newest_opset: i64,
    ops: HashMap<&'static str, Vec<Line>>,
}

/// A model uses few of the ops, so a form is read when it is first needed.
struct Line {
    opsets: RangeInclusive<i64>,
    text: &'static str,
    form: OnceLock<Option<Form>>,
}

/// What an op takes at some opsets.
pub(super) struct Form {
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    pub attributes: Vec<Setting>,
    pub takes_any_attribute: bool,
    pub kernels: Vec<Kernel>,
}

pub(super) struct Operand {
    pub parameter: &'static str,
    pub count: Count,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Count {
    One,
    Optional,
    /// One or more, all of one type.
    Alike,
    /// Any number, each of its own type.
    Mixed,
}

/// An attribute that the op has.
pub(super) struct Setting {
    pub name: &'static str,
    pub kind: &'static str,
    pub is_required: bool,
}

/// The types of each parameter. Any choice among them runs.
pub(super) struct Kernel(Vec<(&'static str, Vec<ValueType>)>);

impl Table {
    pub fn newest_opset(&self, domain: &str) -> Option<i64> {
        Some(self.domains.get(domain)?.newest_opset)
    }

    /// Whether the op loads at any opset.
    pub fn has_op(&self, domain: &str, op: &str) -> bool {
        self.lines(domain, op).is_some()
    }

    pub fn form(&self, domain: &str, op: &str, opset: i64) -> Option<&Form> {
        let line = self.lines(domain, op)?.iter().find(|line| line.opsets.contains(&opset))?;
        line.form.get_or_init(|| Form::parse(line.text)).as_ref()
    }

    fn lines(&self, domain: &str, op: &str) -> Option<&Vec<Line>> {
        self.domains.get(domain)?.ops.get(op)
    }

    fn parse(text: &'static str) -> Option<Self> {
        let mut table = Self::default();
        let domain_named = |name| if name == DEFAULT_DOMAIN { "" } else { name };
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let (head, text) = line.split_once(';').unwrap_or((line, ""));
            match head.split(' ').collect::<Vec<_>>()[..] {
                ["release", release] => table.runtime = format!("ONNX Runtime {release}"),
                ["ir", version] => table.newest_ir_version = version.parse().ok()?,
                ["domain", name, opset] => {
                    table.domains.entry(domain_named(name)).or_default().newest_opset = opset.parse().ok()?;
                }
                ["op", domain, op, first, last] => {
                    let line = Line { opsets: first.parse().ok()?..=last.parse().ok()?, text, form: OnceLock::new() };
                    table.domains.get_mut(domain_named(domain))?.ops.entry(op).or_default().push(line);
                }
                _ => return None,
            }
        }
        Some(table)
    }
}

impl Form {
    fn parse(text: &'static str) -> Option<Self> {
        let [inputs, outputs, attributes, kernels] = text.split(';').collect::<Vec<_>>()[..] else { return None };
        let named = attributes.split_whitespace().filter(|&word| word != "*");
        Some(Self {
            inputs: inputs.split_whitespace().map(Operand::parse).collect(),
            outputs: outputs.split_whitespace().map(Operand::parse).collect(),
            attributes: named.map(Setting::parse).collect::<Option<_>>()?,
            takes_any_attribute: attributes.ends_with('*'),
            kernels: kernels.split('|').map(Kernel::parse).collect::<Option<_>>()?,
        })
    }
}

impl Operand {
    fn parse(word: &'static str) -> Self {
        for (mark, count) in [('?', Count::Optional), ('+', Count::Alike), ('*', Count::Mixed)] {
            if let Some(parameter) = word.strip_suffix(mark) {
                return Self { parameter, count };
            }
        }
        Self { parameter: word, count: Count::One }
    }
}

impl Setting {
    fn parse(word: &'static str) -> Option<Self> {
        let (name, kind) = word.split_once(':')?;
        Some(Self { name: name.trim_end_matches('?'), kind, is_required: !name.ends_with('?') })
    }
}

impl Kernel {
    pub fn types_of(&self, parameter: &str) -> &[ValueType] {
        self.0.iter().find(|(name, _)| *name == parameter).map_or(&[], |(_, types)| types)
    }

    fn parse(text: &'static str) -> Option<Self> {
        let mut parameters = Vec::new();
        for word in text.split_whitespace() {
            let (parameter, groups) = word.split_once('=')?;
            let mut types = Vec::new();
            for group in groups.split_terminator('/') {
                let (container, names) = group.split_once(':').unwrap_or(("", group));
                let (is_optional, is_sequence) = (container.starts_with("opt"), container.ends_with("seq"));
                for name in names.split(',') {
                    types.push(ValueType { dtype: name.parse().ok()?, is_sequence, is_optional });
                }
            }
            parameters.push((parameter, types));
        }
        Some(Self(parameters))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_read() {
        let ops = TABLE.domains.values().flat_map(|domain| &domain.ops);
        let lines: Vec<_> = ops.flat_map(|(op, lines)| lines.iter().map(move |line| (op, line))).collect();
        assert!(lines.len() > 400);
        for (op, line) in lines {
            assert!(Form::parse(line.text).is_some(), "{op}:{}", line.text);
        }
    }
}
