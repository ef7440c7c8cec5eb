//! Matches one node with its op's form: its attributes, the number of its operands, and a kernel for their types.
//!
//! An error here is the cause of a doubt about the node.

use smallvec::SmallVec;

use super::table::{Count, Form, Operand, TABLE};
use super::value_type::ValueType;
use crate::engine::onnx::model::{Attribute, Node, ValueId, dtype_of};
use crate::engine::tensor::Dtype;
use crate::engine::wording::quoted;

/// The types of a node's inputs or outputs, with `None` for one that is left out.
pub(super) type Types = SmallVec<[Option<ValueType>; 4]>;

/// A node's attributes, with each reference replaced by the caller's attribute.
pub(super) type Attributes<'m> = SmallVec<[(&'m str, &'m Attribute<'m>); 4]>;

/// A node, as the pass finds it.
pub(super) struct Operands<'m> {
    pub node: &'m Node<'m>,
    pub opset: i64,
    pub inputs: Types,
    pub attributes: Attributes<'m>,
}

/// The types that a node gives to its op's parameters.
#[derive(Default)]
struct Bindings(SmallVec<[(&'static str, ValueType); 4]>);

impl Bindings {
    fn get(&self, operand: &Operand) -> Option<ValueType> {
        let bound = self.0.iter().find(|(parameter, _)| *parameter == operand.parameter);
        bound.filter(|_| operand.count != Count::Mixed).map(|&(_, kind)| kind)
    }

    fn bind(&mut self, operand: &Operand, kind: ValueType) -> Result<(), String> {
        if let Some(first) = self.get(operand).filter(|&first| first != kind) {
            return Err(format!("it mixes {first} and {kind}"));
        }
        if !self.0.contains(&(operand.parameter, kind)) {
            self.0.push((operand.parameter, kind));
        }
        Ok(())
    }

    /// As in `bool and int16`.
    fn shown(&self) -> String {
        let mut names: Vec<String> = Vec::new();
        for name in self.0.iter().map(|(_, kind)| kind.to_string()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names.join(" and ")
    }
}

impl<'m> Operands<'m> {
    pub fn attribute(&self, name: &str) -> Option<&'m Attribute<'m>> {
        self.attributes.iter().find(|(other, _)| *other == name).map(|&(_, value)| value)
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        if let Attribute::Int(number) = self.attribute(name)? { Some(*number) } else { None }
    }

    pub fn text(&self, name: &str) -> Option<&'m [u8]> {
        if let Attribute::Text(text) = self.attribute(name)? { Some(text) } else { None }
    }

    pub fn input(&self, index: usize) -> Option<ValueType> {
        *self.inputs.get(index)?
    }

    /// The runtime turns a `Constant` into an initializer, so it needs no kernel, and may be of any dtype at any opset.
    pub fn constant_type(&self) -> Result<ValueType, String> {
        let dtype = match self.attributes[..] {
            [(_, Attribute::Tensor(constant))] => constant.dtype,
            [(_, Attribute::Int(_) | Attribute::Ints(_))] => Dtype::Int64,
            [(_, Attribute::Float(_) | Attribute::Floats(_))] => Dtype::Float32,
            [(_, Attribute::Text(_) | Attribute::Texts { .. })] => Dtype::String,
            _ => return Err("it does not have exactly one value".into()),
        };
        Ok(ValueType::tensor(dtype))
    }

    pub fn check_attributes(&self, form: &Form) -> Result<(), String> {
        for &(name, value) in &self.attributes {
            match form.attributes.iter().find(|setting| setting.name == name) {
                Some(setting) if setting.kind != kind_of(value) => {
                    return Err(format!("its attribute {name} is not of the kind {}", setting.kind));
                }
                // Names that start so are kept for a tool's own notes.
                None if !form.takes_any_attribute && !name.starts_with("__") => {
                    return Err(format!("the op has no attribute {} at opset {}", quoted(name), self.opset));
                }
                _ => {}
            }
        }
        match form.attributes.iter().find(|setting| setting.is_required && self.attribute(setting.name).is_none()) {
            Some(setting) => Err(format!("its attribute {} is missing", setting.name)),
            None => Ok(()),
        }
    }

    /// The types of the outputs, if some kernel takes the node. `returned` has those that its subgraphs decide.
    pub fn output_types(&self, form: &Form, returned: &[ValueType]) -> Result<Types, String> {
        let mut bindings = Bindings::default();
        self.check_count(&form.inputs, "input", self.inputs.iter().map(Option::is_some))?;
        for (operand, kind) in repeating_last(&form.inputs).zip(&self.inputs) {
            kind.map_or(Ok(()), |kind| bindings.bind(operand, kind))?;
        }
        self.check_count(&form.outputs, "output", self.node.outputs.iter().map(|&id| id != ValueId::ABSENT))?;
        let mut outputs = Types::new();
        for (index, (operand, &id)) in repeating_last(&form.outputs).zip(&self.node.outputs).enumerate() {
            if id == ValueId::ABSENT {
                outputs.push(None);
                continue;
            }
            let stated = if index == 0 { self.stated_type() } else { None };
            let kind = (returned.get(index).copied().or(stated))
                .or_else(|| bindings.get(operand))
                .or_else(|| self.default_type(index))
                .or_else(|| only_type(form, operand))
                .ok_or_else(|| format!("the type of its output {index} is not known"))?;
            bindings.bind(operand, kind)?;
            outputs.push(Some(kind));
        }
        for kernel in &form.kernels {
            if bindings.0.iter().all(|(parameter, kind)| kernel.types_of(parameter).contains(kind)) {
                return Ok(outputs);
            }
        }
        Err(format!("{} has no CPU kernel for it with {} at opset {}", TABLE.runtime, bindings.shown(), self.opset))
    }

    fn check_count(
        &self,
        operands: &[Operand],
        role: &str,
        mut are_given: impl ExactSizeIterator<Item = bool>,
    ) -> Result<(), String> {
        let is_open = operands.last().is_some_and(|last| matches!(last.count, Count::Alike | Count::Mixed));
        if are_given.len() > operands.len() && !is_open {
            return Err(format!("it has more {role}s than the op takes at opset {}", self.opset));
        }
        for (index, operand) in operands.iter().enumerate() {
            let is_given = are_given.next() == Some(true);
            if !is_given && matches!(operand.count, Count::One | Count::Alike) {
                return Err(format!("it lacks the {role} {index}, which the op needs at opset {}", self.opset));
            }
        }
        Ok(())
    }

    /// The type of the first output, where an attribute or an input of another parameter decides it.
    fn stated_type(&self) -> Option<ValueType> {
        let named = ["to", "dtype", "output_dtype", "output_datatype"].iter().find_map(|name| self.dtype_in(name));
        match self.node.op {
            "ConstantOfShape" if let Some(Attribute::Tensor(value)) = self.attribute("value") => {
                Some(ValueType::tensor(value.dtype))
            }
            "SequenceEmpty" => Some(ValueType::sequence(named.unwrap_or(Dtype::Float32))),
            "SequenceConstruct" | "SplitToSequence" => Some(ValueType::sequence(self.input(0)?.dtype)),
            "SequenceInsert" => Some(ValueType::sequence(self.input(1)?.dtype)),
            "SequenceAt" | "ConcatFromSequence" => Some(ValueType::tensor(self.input(0)?.dtype)),
            "Optional" => Some(ValueType { is_optional: true, ..self.input(0)? }),
            "OptionalGetElement" => Some(ValueType { is_optional: false, ..self.input(0)? }),
            _ => named.map(ValueType::tensor),
        }
    }

    /// The type of an output that nothing else decides, for the ops whose kernels have several.
    #[rustfmt::skip]
    fn default_type(&self, index: usize) -> Option<ValueType> {
        let dtype = match self.node.op {
            "BlackmanWindow" | "ConstantOfShape" | "HammingWindow" | "HannWindow" | "MelWeightMatrix" | "QGemm"
            | "RandomNormal" | "RandomUniform" => Dtype::Float32,
            "Bernoulli" | "EyeLike" | "GridSample" | "GroupQueryAttention" | "LinearAttention" | "MultiHeadAttention"
            | "RandomNormalLike" | "RandomUniformLike" => self.input(0)?.dtype,
            "DequantizeLinear" => self.input(1)?.dtype,
            "QuantizeLinear" => Dtype::Uint8,
            "MatMulInteger16" | "Multinomial" => Dtype::Int32,
            "LayerNormalization" | "SimplifiedLayerNormalization" if index > 0 => {
                self.dtype_in("stash_type").unwrap_or(Dtype::Float32)
            }
            _ => return None,
        };
        Some(ValueType::tensor(dtype))
    }

    fn dtype_in(&self, attribute: &str) -> Option<Dtype> {
        dtype_of(self.int(attribute)?)
    }
}

/// The operands, with the last one repeated for an op that takes any number.
fn repeating_last(operands: &[Operand]) -> impl Iterator<Item = &Operand> {
    operands.iter().chain(operands.last().into_iter().cycle())
}

/// The operand's type, if it has the same one in every kernel.
fn only_type(form: &Form, operand: &Operand) -> Option<ValueType> {
    let mut types = form.kernels.iter().flat_map(|kernel| kernel.types_of(operand.parameter));
    let first = *types.next()?;
    types.all(|&other| other == first).then_some(first)
}

/// As the table names it.
fn kind_of(attribute: &Attribute) -> &'static str {
    match attribute {
        Attribute::Int(_) => "int",
        Attribute::Ints(_) => "ints",
        Attribute::Float(_) => "float",
        Attribute::Floats(_) => "floats",
        Attribute::Text(_) => "text",
        Attribute::Texts { .. } => "texts",
        Attribute::Tensor(_) => "tensor",
        Attribute::Graph(_) => "graph",
        Attribute::Reference(_) | Attribute::Other => "other",
    }
}
