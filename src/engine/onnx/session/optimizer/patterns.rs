//! The groups of float32 nodes that the optimiser fuses into one: activations, norms, and products.

use smallvec::SmallVec;

use super::draft::{Draft, Pass};
use crate::engine::graph::{Node, ValueId};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::Size;
use crate::engine::tensor::Dtype;
use Pattern::{Any, Number, Op, RowMean, Scalar, Transposed, Vector, X};

/// How far a constant may be from the number that a pattern has, as a share of that.
const TOLERANCE: f64 = 1e-5;
/// The most fusions that end at one node: a scale and a transposition of each operand of a product.
const MOST_ROUNDS: usize = 4;

enum Pattern {
    /// The group's operand, which is the same value wherever it stands.
    X,
    Any,
    Number(f64),
    /// A constant that holds one float.
    Scalar,
    /// A constant with an element for each place along the last axis of the result.
    Vector,
    /// The output of an op whose first inputs are these. `Add` and `Mul` may have theirs in either order.
    Op(&'static str, &'static [Pattern]),
    /// A `ReduceMean` along the last axis, which keeps that.
    RowMean(&'static Pattern),
    /// A `Transpose` of the last two axes of any value.
    Transposed,
}

const ERF_PLUS_ONE: Pattern =
    Op("Add", &[Op("Erf", &[Op("Div", &[X, Number(std::f64::consts::SQRT_2)])]), Number(1.0)]);
const CUBIC: Pattern = Op("Add", &[X, Op("Mul", &[Op("Pow", &[X, Number(3.0)]), Number(0.044_715)])]);
const TANH_PLUS_ONE: Pattern = Op("Add", &[Op("Tanh", &[Op("Mul", &[CUBIC, Number(0.797_884_6)])]), Number(1.0)]);
const HALF: Pattern = Op("Mul", &[X, Number(0.5)]);
const CENTRED: Pattern = Op("Sub", &[X, RowMean(&X)]);
const DEVIATION: Pattern = Op("Sqrt", &[Op("Add", &[RowMean(&Op("Pow", &[CENTRED, Number(2.0)])), Scalar])]);
const RMS: Pattern = Op("Sqrt", &[Op("Add", &[RowMean(&Op("Pow", &[X, Number(2.0)])), Scalar])]);
const PRODUCT: Pattern = Op("MatMul", &[Any, Any]);

/// The pass, the op that stands for its node, and the nodes that it replaces.
const FUSIONS: &[(Pass, &str, Pattern)] = &[
    (Pass::Gelu, "Gelu", Op("Mul", &[Op("Mul", &[X, ERF_PLUS_ONE]), Number(0.5)])),
    (Pass::Gelu, "Gelu", Op("Mul", &[HALF, ERF_PLUS_ONE])),
    (Pass::FastGelu, "Gelu", Op("Mul", &[HALF, TANH_PLUS_ONE])),
    (Pass::BiasGelu, "BiasGelu", Op("Gelu", &[Op("Add", &[X, Vector])])),
    (Pass::QuickGelu, "QuickGelu", Op("Mul", &[X, Op("Sigmoid", &[Op("Mul", &[X, Scalar])])])),
    (Pass::QuickGelu, "QuickGelu", Op("Mul", &[X, Op("Sigmoid", &[X])])),
    (
        Pass::LayerNorm,
        "LayerNormalization",
        Op("Add", &[Op("Mul", &[Op("Div", &[CENTRED, DEVIATION]), Vector]), Vector]),
    ),
    (Pass::RmsNorm, "RMSNormalization", Op("Mul", &[Op("Div", &[X, RMS]), Vector])),
    (Pass::RmsNorm, "RMSNormalization", Op("Mul", &[Op("Mul", &[X, Op("Div", &[Number(1.0), RMS])]), Vector])),
    (
        Pass::IntegerToFloat,
        "MatMulIntegerToFloat",
        Op("Mul", &[Op("Cast", &[Op("MatMulInteger", &[])]), Op("Mul", &[])]),
    ),
    (Pass::IntegerToFloat, "MatMulIntegerToFloat", Op("Add", &[Op("MatMulIntegerToFloat", &[]), Vector])),
    (Pass::Transpose, "MatMul", Op("MatMul", &[Transposed, Any])),
    (Pass::Transpose, "MatMul", Op("MatMul", &[Any, Transposed])),
    (Pass::Scale, "MatMul", Op("Mul", &[PRODUCT, Scalar])),
    (Pass::Scale, "MatMul", Op("Div", &[PRODUCT, Scalar])),
    (Pass::Scale, "MatMul", Op("MatMul", &[Op("Mul", &[X, Scalar]), Any])),
    (Pass::Scale, "MatMul", Op("MatMul", &[Any, Op("Mul", &[X, Scalar])])),
];

pub(super) fn fuse(draft: &mut Draft) {
    // The first level's passes see the whole graph before the second's do, since a layer norm has an RMS norm in it.
    for last_pass in [Pass::LayerNorm, Pass::Scale] {
        for place in 0..draft.len() {
            for _ in 0..MOST_ROUNDS {
                if fuse_at(draft, place, last_pass).is_none() {
                    break;
                }
            }
        }
    }
}

/// Fuses a group whose last node is at the place. `None` if there is none.
fn fuse_at(draft: &mut Draft, place: usize, last_pass: Pass) -> Option<()> {
    let node = draft.node(place)?;
    let [result] = node.outputs[..] else { return None };
    if draft.dtype(result) != Some(Dtype::Float32) || draft.is_constant(result) {
        return None;
    }
    let (pass, op, group) =
        FUSIONS.iter().filter(|(pass, ..)| *pass <= last_pass).find_map(|(pass, op, pattern)| {
            let mut group = Group { draft, result, operand: None, places: SmallVec::new() };
            let ends_here = matches!(pattern, Op(last, _) if *last == node.op);
            (ends_here && group.takes(pattern, result) && group.is_closed()).then_some((*pass, *op, group))
        })?;
    let inputs = group.inputs();
    // A product keeps its scratch space.
    let mut scratch = group.nodes().filter(|node| node.op.starts_with("MatMul")).find_map(|node| node.scratch);
    if pass == Pass::BiasGelu {
        // The kernel adds the bias in a copy.
        scratch = Some(draft.add_scratch(&[Tensor::of(Dtype::Float32, draft.shape(result)?)]));
    }
    draft.replace(place, pass, op, &inputs, scratch);
    Some(())
}

/// Whether swapping the last two axes is the only way from the one shape to the other.
fn is_surely_transposed(source: &[Size], shape: &[Size]) -> bool {
    let ([batch @ .., rows, columns], [new_batch @ .., new_rows, new_columns]) = (source, shape) else { return false };
    let are_distinct = source.iter().enumerate().all(|(axis, size)| !source[..axis].contains(size));
    are_distinct && (batch, columns, rows) == (new_batch, new_rows, new_columns)
}

/// The nodes that match a pattern, as far as it is compared.
struct Group<'g, 'm> {
    draft: &'g Draft<'g, 'm>,
    result: ValueId,
    operand: Option<ValueId>,
    places: SmallVec<[usize; 12]>,
}

impl<'m> Group<'_, 'm> {
    /// Whether the value matches the pattern. If so, the group has the pattern's nodes.
    fn takes(&mut self, pattern: &Pattern, value: ValueId) -> bool {
        let draft = self.draft;
        match *pattern {
            X => !draft.is_constant(value) && *self.operand.get_or_insert(value) == value,
            Any => true,
            Number(number) => draft.scalars.get(&value).is_some_and(|own| (own / number - 1.0).abs() <= TOLERANCE),
            Scalar => draft.scalars.contains_key(&value),
            Vector => {
                let width = draft.shape(self.result).and_then(<[Size]>::last);
                draft.is_constant(value) && matches!(draft.shape(value), Some([length]) if Some(length) == width)
            }
            Op(op, operands) => self.takes_node(op, operands, value),
            Transposed => {
                let source = draft.writer(value).and_then(|(_, node)| draft.shape(*node.inputs.first()?));
                source.zip(draft.shape(value)).is_some_and(|(source, shape)| is_surely_transposed(source, shape))
                    && !draft.is_constant(value)
                    && self.takes_node("Transpose", &[], value)
            }
            RowMean(operand) => {
                let source = draft.writer(value).and_then(|(_, node)| draft.shape(*node.inputs.first()?));
                let rows = source.and_then(<[Size]>::split_last).map(|(_, rows)| (&Size::ONE, rows));
                rows.is_some()
                    && rows == draft.shape(value).and_then(<[Size]>::split_last)
                    && self.takes_node("ReduceMean", std::slice::from_ref(operand), value)
            }
        }
    }

    fn takes_node(&mut self, op: &str, operands: &[Pattern], value: ValueId) -> bool {
        let Some((place, node)) = self.draft.writer(value) else { return false };
        if node.op != op || node.inputs.len() < operands.len() {
            return false;
        }
        if !self.places.contains(&place) {
            self.places.push(place);
        }
        let (operand, taken) = (self.operand, self.places.len());
        if operands.iter().zip(&node.inputs).all(|(pattern, &input)| self.takes(pattern, input)) {
            return true;
        }
        self.operand = operand;
        self.places.truncate(taken);
        matches!(op, "Add" | "Mul")
            && operands.iter().zip(node.inputs.iter().rev()).all(|(pattern, &input)| self.takes(pattern, input))
    }

    fn nodes(&self) -> impl Iterator<Item = &Node<'m>> {
        self.places.iter().filter_map(|&place| self.draft.node(place))
    }

    fn reads(&self) -> impl Iterator<Item = ValueId> {
        self.nodes().flat_map(|node| node.inputs.iter().copied())
    }

    /// Whether no other node reads any of its values but the result.
    fn is_closed(&self) -> bool {
        let mut inner = self.nodes().flat_map(|node| &node.outputs).filter(|&&output| output != self.result);
        inner.all(|&output| self.reads().filter(|&input| input == output).count() == self.draft.readers(output))
    }

    /// What it reads from other nodes, with its operand first.
    fn inputs(&self) -> SmallVec<[ValueId; 8]> {
        let mut inputs = SmallVec::from_iter(self.operand);
        for input in self.reads() {
            if !inputs.contains(&input) && !self.nodes().any(|node| node.outputs.contains(&input)) {
                inputs.push(input);
            }
        }
        inputs
    }
}
