//! An ONNX model as plain data, which borrows its text and its constants from the bytes that it was read from.

use std::collections::BTreeMap;
use std::fmt;

use smallvec::SmallVec;

use crate::engine::tensor::Dtype;

/// A value's name, as an index into `Model::names`. Each function has names of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ValueId(pub u32);

impl ValueId {
    /// The empty name, which stands for an optional input or output that is left out.
    pub const ABSENT: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The opset of each domain that a model or a function imports. The default domain's name is empty.
pub(crate) type Imports<'a> = BTreeMap<&'a str, i64>;

pub(crate) struct Model<'a> {
    pub ir_version: i64,
    pub imports: Imports<'a>,
    pub graph: Graph<'a>,
    pub functions: Vec<Function<'a>>,
    pub names: Vec<&'a str>,
}

#[derive(Default)]
pub(crate) struct Graph<'a> {
    pub nodes: Vec<Node<'a>>,
    pub initializers: Vec<(ValueId, Constant<'a>)>,
    pub inputs: Vec<Declared<'a>>,
    pub outputs: Vec<Declared<'a>>,
    pub value_info: Vec<Declared<'a>>,
}

#[derive(Default)]
pub(crate) struct Function<'a> {
    pub domain: &'a str,
    pub name: &'a str,
    pub overload: &'a str,
    pub imports: Imports<'a>,
    pub defaults: Vec<(&'a str, Attribute<'a>)>,
    pub body: Graph<'a>,
}

#[derive(Default)]
pub(crate) struct Node<'a> {
    pub name: &'a str,
    /// Empty for the default domain.
    pub domain: &'a str,
    pub op: &'a str,
    pub overload: &'a str,
    pub inputs: SmallVec<[ValueId; 4]>,
    pub outputs: SmallVec<[ValueId; 4]>,
    pub attributes: Vec<(&'a str, Attribute<'a>)>,
    /// The outer values that its subgraphs read. Sorting the graph fills them in.
    pub captures: Box<[ValueId]>,
}

pub(crate) enum Attribute<'a> {
    Int(i64),
    Float(f32),
    Text(&'a [u8]),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    /// A list of texts. `first` keeps only enough of them for a recurrent layer's activations, and a text that is
    /// longer than any activation's name is empty there.
    Texts {
        count: usize,
        first: Box<[&'a [u8]]>,
    },
    Tensor(Box<Constant<'a>>),
    Graph(Box<Graph<'a>>),
    /// The attribute of this name on the node that calls the function.
    Reference(&'a str),
    /// A type, or a list of tensors or graphs, which no rule reads.
    Other,
}

/// A tensor that is stored in the model. A sparse one has its dense shape.
pub(crate) struct Constant<'a> {
    pub dtype: Dtype,
    pub shape: SmallVec<[i64; 4]>,
    pub data: Data<'a>,
}

impl Constant<'_> {
    /// Saturates, since a file may claim any shape.
    pub fn numel(&self) -> i64 {
        self.shape.iter().fold(1_i64, |count, &size| count.saturating_mul(size))
    }
}

pub(crate) enum Data<'a> {
    /// Large, sparse, or in another file.
    Absent,
    /// Little-endian elements.
    Raw(&'a [u8]),
    /// Integers, booleans, or the bits of 16-bit floats.
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    /// Indices that are too many to list. `step` is the difference between neighbours, if they are evenly spaced.
    Table {
        least: i64,
        greatest: i64,
        step: Option<i64>,
    },
}

/// What the file says that a value is.
pub(crate) struct Declared<'a> {
    pub id: ValueId,
    pub kind: Type<'a>,
}

#[derive(Default)]
pub(crate) enum Type<'a> {
    /// An opaque type, or nothing stated.
    #[default]
    Other,
    Tensor(Dtype, Option<Vec<Dimension<'a>>>),
    Sequence(Box<Type<'a>>),
    Optional(Box<Type<'a>>),
    /// Its keys, and its values.
    Map(Dtype, Box<Type<'a>>),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Dimension<'a> {
    pub value: Option<i64>,
    pub label: &'a str,
}

impl<'a> Type<'a> {
    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::Sequence(_)) || matches!(self, Self::Optional(inner) if inner.is_sequence())
    }

    /// The dtype and the dimensions of the tensor, or of those that a sequence or an optional holds.
    pub fn element(&self) -> Option<(Dtype, Option<&[Dimension<'a>]>)> {
        match self {
            Self::Other | Self::Map(..) => None,
            Self::Tensor(dtype, dims) => Some((*dtype, dims.as_deref())),
            Self::Sequence(inner) | Self::Optional(inner) => inner.element(),
        }
    }
}

impl fmt::Display for Type<'_> {
    /// Without any shape, as in `map(int64, float32)`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Other => f.write_str("unknown"),
            Self::Tensor(dtype, _) => f.write_str(dtype.name()),
            Self::Sequence(item) => write!(f, "sequence({item})"),
            Self::Optional(inner) => write!(f, "optional({inner})"),
            Self::Map(key, value) => write!(f, "map({}, {value})", key.name()),
        }
    }
}

impl<'a> Node<'a> {
    /// What messages call it: its name, or else that of its first output.
    pub fn label(&self, names: &[&'a str]) -> &'a str {
        let first_output = || self.outputs.iter().map(|id| names[id.index()]).find(|name| !name.is_empty());
        if self.name.is_empty() { first_output().unwrap_or(self.op) } else { self.name }
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = &Graph<'a>> {
        self.attributes.iter().filter_map(|(_, value)| match value {
            Attribute::Graph(graph) => Some(&**graph),
            _ => None,
        })
    }

    /// Every value that it reads, itself or in a subgraph.
    pub fn reads(&self) -> impl Iterator<Item = ValueId> {
        self.inputs.iter().chain(&self.captures).copied().filter(|&id| id != ValueId::ABSENT)
    }
}

impl Function<'_> {
    /// The version of the default domain, if the function imports it.
    pub fn opset(&self) -> Option<i64> {
        self.imports.get("").copied()
    }
}

impl<'a> Model<'a> {
    /// The version of the default domain, if the model imports it.
    pub fn opset(&self) -> Option<i64> {
        self.imports.get("").copied()
    }

    pub fn name(&self, id: ValueId) -> &'a str {
        self.names[id.index()]
    }

    /// Visits the main graph, the functions' bodies, and every subgraph of either.
    pub fn visit_graphs<'m>(&'m self, visit: &mut impl FnMut(&'m Graph<'a>)) {
        let mut waiting: Vec<_> = self.functions.iter().map(|function| &function.body).chain([&self.graph]).collect();
        while let Some(graph) = waiting.pop() {
            visit(graph);
            waiting.extend(graph.nodes.iter().flat_map(Node::subgraphs));
        }
    }
}

/// `TensorProto.DataType`, from 1.
#[rustfmt::skip]
pub(crate) const DTYPES: [Dtype; 28] = {
    use Dtype::*;
    [
        Float32, Uint8, Int8, Uint16, Int16, Int32, Int64, String, Bool, Float16, Float64, Uint32, Uint64, Complex64,
        Complex128, Bfloat16, Float8E4m3fn, Float8E4m3fnuz, Float8E5m2, Float8E5m2fnuz, Uint4, Int4, Float4E2m1fn,
        Float8E8m0fnu, Uint2, Int2, Float6E2m3fn, Float6E3m2fn,
    ]
};

pub(crate) fn dtype_of(code: i64) -> Option<Dtype> {
    DTYPES.get(usize::try_from(code).ok()?.checked_sub(1)?).copied()
}
