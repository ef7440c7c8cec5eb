//! The parts of an exported program's JSON that we read. PyTorch defines it in `torch/_export/serde/schema.py`.
//!
//! A union is an object with one key. Each union is a struct of options here, so that a kind from a newer release is
//! ignored.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use crate::engine::Dtype;

#[derive(Deserialize)]
pub(crate) struct Program {
    pub(crate) graph_module: GraphModule,
    /// Keyed by a symbol, or by an expression such as `2*s0`.
    pub(crate) range_constraints: BTreeMap<String, RangeConstraint>,
    pub(crate) schema_version: SchemaVersion,
    /// Absent up to PyTorch 2.8.
    pub(crate) guards_code: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct SchemaVersion {
    pub(crate) major: u32,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(crate) struct RangeConstraint {
    pub(crate) min_val: Option<i64>,
    pub(crate) max_val: Option<i64>,
}

#[derive(Deserialize)]
pub(crate) struct GraphModule {
    pub(crate) graph: Graph,
    pub(crate) signature: GraphSignature,
    #[serde(default)]
    pub(crate) module_call_graph: Vec<ModuleCall>,
}

#[derive(Deserialize)]
pub(crate) struct ModuleCall {
    pub(crate) signature: Option<CallSignature>,
}

#[derive(Deserialize)]
pub(crate) struct CallSignature {
    /// How the arguments nest, as JSON.
    pub(crate) in_spec: String,
    pub(crate) forward_arg_names: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct Graph {
    pub(crate) inputs: Vec<Argument>,
    pub(crate) outputs: Vec<Argument>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) tensor_values: HashMap<String, TensorMeta>,
    #[serde(default)]
    pub(crate) sym_int_values: HashMap<String, SymInt>,
    #[serde(default)]
    pub(crate) sym_bool_values: HashMap<String, SymScalar>,
    #[serde(default)]
    pub(crate) sym_float_values: HashMap<String, SymScalar>,
}

#[derive(Deserialize)]
pub(crate) struct Node {
    /// Such as `torch.ops.aten.add.Tensor`.
    pub(crate) target: String,
    pub(crate) inputs: Vec<NamedArgument>,
    pub(crate) outputs: Vec<Argument>,
    pub(crate) name: Option<String>,
    #[serde(default)]
    metadata: NodeMetadata,
}

#[derive(Default, Deserialize)]
struct NodeMetadata {
    /// The modules whose `forward` was running, from the outermost, as `key,path,class;key,path,class`.
    nn_module_stack: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct NamedArgument {
    pub(crate) name: String,
    pub(crate) arg: Argument,
}

#[derive(Deserialize)]
pub(crate) struct Argument {
    as_tensor: Option<Named>,
    as_tensors: Option<Vec<Named>>,
    as_nested_tensors: Option<Vec<Vec<Named>>>,
    as_optional_tensor: Option<Box<Argument>>,
    as_optional_tensors: Option<Vec<Argument>>,
    pub(crate) as_graph: Option<Box<Subgraph>>,
    pub(crate) as_sym_int: Option<SymbolicArgument>,
    pub(crate) as_sym_bool: Option<SymbolicArgument>,
    pub(crate) as_sym_float: Option<SymbolicArgument>,
    as_none: Option<bool>,
    pub(crate) as_bool: Option<bool>,
    pub(crate) as_int: Option<i64>,
    pub(crate) as_ints: Option<Vec<i64>>,
    pub(crate) as_sym_ints: Option<Vec<SymbolicArgument>>,
    as_sym_floats: Option<Vec<SymbolicArgument>>,
    as_sym_bools: Option<Vec<SymbolicArgument>>,
    as_string: Option<String>,
    /// A string if it is not finite.
    pub(crate) as_float: Option<serde_json::Value>,
}

#[derive(Deserialize)]
pub(crate) struct Named {
    pub(crate) name: String,
}

#[derive(Deserialize)]
pub(crate) struct Subgraph {
    pub(crate) graph: Graph,
}

#[derive(Deserialize)]
pub(crate) struct SymbolicArgument {
    pub(crate) as_name: Option<String>,
    pub(crate) as_int: Option<i64>,
}

#[derive(Deserialize)]
pub(crate) struct TensorMeta {
    pub(crate) dtype: u32,
    pub(crate) sizes: Vec<SymInt>,
    pub(crate) strides: Vec<SymInt>,
    pub(crate) storage_offset: SymInt,
    pub(crate) device: Device,
}

#[derive(Deserialize, PartialEq)]
pub(crate) struct Device {
    #[serde(rename = "type")]
    kind: String,
    index: Option<i64>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SymInt {
    AsInt(i64),
    AsExpr(SymExpr),
}

#[derive(Deserialize)]
pub(crate) struct SymScalar {
    pub(crate) as_expr: Option<SymExpr>,
    pub(crate) as_bool: Option<bool>,
}

#[derive(Deserialize, PartialEq)]
pub(crate) struct SymExpr {
    /// SymPy's `srepr`.
    pub(crate) expr_str: String,
    hint: Option<Hint>,
}

#[derive(Deserialize, PartialEq)]
struct Hint {
    as_int: Option<i64>,
}

#[derive(Deserialize)]
pub(crate) struct GraphSignature {
    pub(crate) input_specs: Vec<InputSpec>,
    pub(crate) output_specs: Vec<OutputSpec>,
}

#[derive(Deserialize)]
pub(crate) struct InputSpec {
    pub(crate) user_input: Option<UserValue>,
    /// An argument whose value was fixed by the export.
    pub(crate) constant_input: Option<FixedArgument>,
    #[serde(alias = "buffer", alias = "tensor_constant")]
    pub(crate) parameter: Option<Weight>,
}

#[derive(Deserialize)]
pub(crate) struct FixedArgument {
    pub(crate) name: String,
    /// Its one key is the kind of value, such as `as_int`.
    #[serde(default)]
    pub(crate) value: BTreeMap<String, serde_json::Value>,
}

#[derive(Deserialize)]
pub(crate) struct OutputSpec {
    pub(crate) user_output: Option<UserValue>,
    #[serde(alias = "parameter_mutation")]
    pub(crate) buffer_mutation: Option<Mutation>,
}

/// A weight that each call replaces.
#[derive(Deserialize)]
pub(crate) struct Mutation {
    #[serde(alias = "parameter_name")]
    pub(crate) buffer_name: String,
}

#[derive(Deserialize)]
pub(crate) struct UserValue {
    pub(crate) arg: Argument,
}

#[derive(Deserialize)]
pub(crate) struct Weight {
    pub(crate) arg: Named,
    #[serde(alias = "buffer_name", alias = "tensor_constant_name")]
    pub(crate) parameter_name: String,
}

/// Where in the archive each weight is.
#[derive(Deserialize)]
pub(crate) struct Payloads {
    pub(crate) config: BTreeMap<String, Payload>,
}

#[derive(Deserialize)]
pub(crate) struct Payload {
    pub(crate) path_name: String,
    pub(crate) use_pickle: bool,
    pub(crate) tensor_meta: Option<TensorMeta>,
}

impl Graph {
    /// The expression of a number or a truth value, unless it is fixed.
    pub(crate) fn expression_of(&self, name: &str) -> Option<&str> {
        let other = || self.sym_bool_values.get(name).or_else(|| self.sym_float_values.get(name))?.as_expr.as_ref();
        match self.sym_int_values.get(name) {
            Some(size) => size.expression(),
            None => Some(&other()?.expr_str),
        }
    }
}

impl Node {
    /// `add` for `torch.ops.aten.add.Tensor`, and `cond` for `torch.ops.higher_order.cond`.
    pub(crate) fn op(&self) -> &str {
        self.target.strip_prefix("torch.ops.").and_then(|rest| rest.split('.').nth(1)).unwrap_or(&self.target)
    }

    /// The argument with this name. It is missing if it is Python's `None`, or is left at its default.
    pub(crate) fn argument(&self, name: &str) -> Option<&Argument> {
        self.inputs.iter().find(|input| input.name == name).map(|input| &input.arg).filter(|arg| arg.as_none.is_none())
    }

    pub(crate) fn tensor(&self, name: &str) -> Option<&str> {
        self.argument(name)?.tensor()
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.argument(name)?.as_bool
    }

    /// Older programs name only a node's results.
    pub(crate) fn label(&self) -> &str {
        self.name.as_deref().or_else(|| self.tensors_written().next()).unwrap_or_default()
    }

    /// The path of the innermost module that ran it, such as `model.embed_tokens`.
    pub(crate) fn layer(&self) -> Option<&str> {
        self.metadata.nn_module_stack.as_deref()?.rsplit(';').next()?.split(',').nth(1)
    }

    /// An argument that is a fixed integer.
    pub(crate) fn number(&self, name: &str) -> Option<i64> {
        self.argument(name)?.as_int
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.argument(name)?.as_string.as_deref()
    }

    pub(crate) fn tensors_read(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().flat_map(|input| input.arg.tensors())
    }

    pub(crate) fn tensors_written(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().flat_map(Argument::tensors)
    }

    pub(crate) fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.inputs.iter().filter_map(|input| Some(&input.arg.as_graph.as_ref()?.graph))
    }
}

impl Argument {
    pub(crate) fn tensor(&self) -> Option<&str> {
        let plain = self.as_optional_tensor.as_deref().unwrap_or(self);
        plain.as_tensor.as_ref().map(|tensor| tensor.name.as_str())
    }

    /// The names of all the tensors in it. Among a branch's operands, numbers are listed as tensors too.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &str> {
        let listed = self.as_tensors.iter().chain(self.as_nested_tensors.iter().flatten()).flatten();
        let optional = self.as_optional_tensor.as_deref().into_iter().chain(self.as_optional_tensors.iter().flatten());
        self.as_tensor.iter().chain(listed).map(|tensor| tensor.name.as_str()).chain(optional.filter_map(Self::tensor))
    }

    /// The names in a list of optional tensors, with `None` for each gap.
    pub(crate) fn places(&self) -> Vec<Option<&str>> {
        match &self.as_optional_tensors {
            Some(places) => places.iter().map(Self::tensor).collect(),
            None => self.tensors().map(Some).collect(),
        }
    }

    /// A list of integers, with `None` for each integer that varies.
    pub(crate) fn numbers(&self) -> Option<Vec<Option<i64>>> {
        let fixed = self.as_ints.as_ref().map(|numbers| numbers.iter().copied().map(Some).collect());
        fixed.or_else(|| Some(self.as_sym_ints.as_ref()?.iter().map(|number| number.as_int).collect()))
    }

    /// The names of the numbers and truth values in it that vary.
    pub(crate) fn scalars(&self) -> impl Iterator<Item = &str> {
        let single = [&self.as_sym_int, &self.as_sym_bool, &self.as_sym_float].into_iter().flatten();
        let listed = [&self.as_sym_ints, &self.as_sym_bools, &self.as_sym_floats].into_iter().flatten().flatten();
        single.chain(listed).filter_map(|scalar| scalar.as_name.as_deref())
    }

    pub(crate) fn integer_name(&self) -> Option<&str> {
        self.as_sym_int.as_ref()?.as_name.as_deref()
    }
}

impl Device {
    pub(crate) fn is_meta(&self) -> bool {
        self.kind == "meta"
    }
}

impl SymInt {
    pub(crate) fn number(&self) -> Option<i64> {
        if let Self::AsInt(number) = self { Some(*number) } else { None }
    }

    pub(crate) fn expression(&self) -> Option<&str> {
        if let Self::AsExpr(expression) = self { Some(&expression.expr_str) } else { None }
    }

    /// The size's value for the inputs that were traced. A size that the data decides has none.
    pub(crate) fn example(&self) -> Option<i64> {
        match self {
            Self::AsInt(number) => Some(*number),
            Self::AsExpr(expression) => expression.hint.as_ref()?.as_int,
        }
    }
}

impl TensorMeta {
    /// Whether the tensor was contiguous for the traced inputs, at which no dynamic size is 0 or 1.
    pub(crate) fn is_contiguous(&self) -> Option<bool> {
        let mut expected = Some(1_i64);
        for (size, stride) in self.sizes.iter().zip(&self.strides).rev() {
            if size.example() != Some(1) && stride.example() != expected {
                return Some(false);
            }
            expected = match expected.zip(size.example()) {
                Some((elements, size)) => Some(elements.checked_mul(size)?),
                None => None,
            };
        }
        Some(true)
    }

    pub(crate) fn dtype(&self) -> Option<Dtype> {
        Some(match self.dtype {
            1 => Dtype::Uint8,
            2 => Dtype::Int8,
            3 => Dtype::Int16,
            4 => Dtype::Int32,
            5 => Dtype::Int64,
            6 => Dtype::Float16,
            7 => Dtype::Float32,
            8 => Dtype::Float64,
            9 => Dtype::Complex32,
            10 => Dtype::Complex64,
            11 => Dtype::Complex128,
            12 => Dtype::Bool,
            13 => Dtype::Bfloat16,
            28 => Dtype::Uint16,
            29 => Dtype::Float8E4m3fn,
            30 => Dtype::Float8E5m2,
            31 => Dtype::Float8E4m3fnuz,
            32 => Dtype::Float8E5m2fnuz,
            33 => Dtype::Float8E8m0fnu,
            34 => Dtype::Uint32,
            35 => Dtype::Uint64,
            _ => return None,
        })
    }
}

/// Sizes or strides, if all are fixed.
pub(crate) fn numbers(sizes: &[SymInt]) -> Option<Vec<i64>> {
    sizes.iter().map(SymInt::number).collect()
}
