//! The scratch space of ONNX Runtime's CPU kernels, where it grows with a node's tensors.
//!
//! That of a kernel which is not listed is unknown.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::call::Call;
use super::kernels::computed_in;
use super::model::{Attribute, ValueId};
use super::value::{Sequence, Tensor, Value};
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dims, Dtype, resolve_dim};

/// Tensors that together have the bytes of the space. `None` if those are not known.
type Scratch = Option<Vec<Tensor>>;

/// What `MatMul` keeps for each matrix of a batch: three offsets, and the parameters of its multiplication.
const FLOAT_MATRIX_BYTES: i64 = 96;
/// The same for a quantized `MatMul`, whose parameters also have zero points and scales.
const QUANTIZED_MATRIX_BYTES: i64 = 256;
/// What `Unique` keeps for each distinct value: an entry in a map, a list of its indices, and an inverse index.
const UNIQUE_ENTRY_BYTES: i64 = 128;
/// What a Fourier transform keeps for each position of its output. A length that is no power of two needs Bluestein's
/// algorithm, with about 7 buffers of complex numbers of up to 16 bytes. Each is up to 4 times the signal's length,
/// and the signal may be 2 times as long as the output.
const CHIRP_ENTRY_BYTES: i64 = 7 * 16 * 4 * 2;
/// What `GridSample` keeps for each position of one image: the offsets and the weights of up to 8 neighbours.
const SAMPLE_PLAN_BYTES: i64 = 128;
/// What `DeformConv` keeps for each offset of one image. A pair of them has the places and weights of 4 neighbours.
const OFFSET_PLAN_BYTES: i64 = 24;
/// What a tensor in a list takes beside its elements: its descriptors, and its chunk of at least 256 bytes in the arena.
const LISTED_TENSOR_BYTES: i64 = 768;

/// Whether the op's kernel takes no scratch space, or only a row or a tile for each thread.
#[rustfmt::skip]
fn needs_none(op: &str) -> bool {
    matches!(op,
        // Ops that make, move and pick elements.
        "Compress" | "Concat" | "Constant" | "ConstantOfShape" | "DepthToSpace" | "DynamicSlice" | "Expand" | "ExpandDims"
        | "EyeLike" | "Flatten" | "Gather" | "GatherBlockQuantized" | "GatherElements" | "Identity" | "MemcpyFromHost"
        | "MemcpyToHost" | "Multinomial" | "Pad" | "RandomNormal" | "RandomNormalLike" | "RandomUniform"
        | "RandomUniformLike" | "Range" | "Reshape" | "ReverseSequence" | "Shape" | "Size" | "Slice" | "SpaceToDepth"
        | "Split" | "Squeeze" | "TensorScatter" | "Tile" | "Transpose" | "Trilu" | "Unsqueeze"
        // Branches, sequences and optional values.
        | "ConcatFromSequence" | "If" | "Optional" | "OptionalGetElement" | "OptionalHasElement" | "SequenceAt"
        | "SequenceConstruct" | "SequenceEmpty" | "SequenceErase" | "SequenceInsert" | "SequenceLength"
        // Ops on each element.
        | "Abs" | "Acos" | "Acosh" | "Add" | "Affine" | "And" | "Asin" | "Asinh" | "Atan" | "Atanh" | "BitCast"
        | "BitShift" | "BitwiseAnd" | "BitwiseNot" | "BitwiseOr" | "BitwiseXor" | "Cast" | "CastLike" | "Ceil" | "Celu"
        | "Clip" | "Cos" | "Cosh" | "Div" | "Elu" | "Equal" | "Erf" | "Exp" | "Floor" | "Gelu" | "Greater"
        | "GreaterOrEqual" | "HardSigmoid" | "ImageScaler" | "IsInf" | "IsNaN" | "LeakyRelu" | "Less" | "LessOrEqual"
        | "Log" | "Mod" | "Mul" | "Neg" | "Not" | "Or" | "PRelu" | "ParametricSoftplus" | "Pow" | "QuickGelu"
        | "Reciprocal" | "Relu" | "Round" | "Scale" | "ScaledTanh" | "Selu" | "Shrink" | "Sigmoid" | "Sign" | "Sin"
        | "Sinh" | "Softplus" | "Softsign" | "Sqrt" | "Sub" | "Tan" | "Tanh" | "ThresholdedRelu" | "Xor"
        // Products, windows and sums.
        | "AveragePool" | "BlackmanWindow" | "CDist" | "Col2Im" | "CropAndResize" | "CumProd" | "CumSum" | "FusedGemm"
        | "Gemm" | "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" | "HammingWindow" | "HannWindow" | "LpPool"
        | "MaxPool" | "MaxRoiPool" | "MaxUnpool" | "MelWeightMatrix" | "NhwcMaxPool" | "RoiAlign"
        // Norms and embeddings.
        | "BatchNormalization" | "EmbedLayerNormalization" | "InstanceNormalization" | "LayerNormalization"
        | "LpNormalization" | "QEmbedLayerNormalization" | "RMSNormalization" | "RotaryEmbedding"
        | "SimplifiedLayerNormalization" | "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization"
        // Quantised ops.
        | "DequantizeLinear" | "DynamicQuantizeLinear" | "QLinearAdd" | "QLinearConcat" | "QLinearGlobalAveragePool"
        | "QLinearLeakyRelu" | "QLinearMul" | "QLinearSigmoid" | "QuantizeLinear"
    )
}

/// The space as one value, if there is any. `outputs` are all that the node's rule gave, whether or not it has them.
pub(super) fn scratch(call: &Call, outputs: &[Value]) -> Option<Value> {
    let kernel = Kernel { call, outputs };
    let is_contributed = !call.node.domain.is_empty();
    let none = Some(Vec::new());
    let tensors = match call.node.op {
        op if needs_none(op) => return None,
        "Where" => kernel.selections(),
        "LSTM" | "GRU" | "RNN" | "DynamicQuantizeLSTM" => kernel.gates(),
        "Attention" | "QAttention" if is_contributed => kernel.projected_attention(),
        "Attention" => kernel.standard_attention(),
        "MultiHeadAttention" => kernel.multi_head_attention(),
        "GroupQueryAttention" => kernel.grouped_attention(),
        "MatMul" | "FusedMatMul" | "FusedMatMulActivation" | "TransposeMatMul" => {
            kernel.matrix_descriptions(1, FLOAT_MATRIX_BYTES)
        }
        "MatMulInteger" | "MatMulIntegerToFloat" => kernel.matrix_descriptions(1, QUANTIZED_MATRIX_BYTES),
        "MatMulInteger16" => both(kernel.input_as(0, Dtype::Int32), kernel.input_as(1, Dtype::Int32)),
        "QLinearMatMul" => both(kernel.matrix_descriptions(3, QUANTIZED_MATRIX_BYTES), kernel.integer_sums()),
        "QGemm" => both(kernel.copies_of_input(1), kernel.integer_sums()),
        "Conv" | "FusedConv" => kernel.whole_columns(),
        "ConvTranspose" => kernel.scattered_columns(),
        "DeformConv" => kernel.deformed_columns(),
        "CausalConvWithState" | "GatedRMSNorm" | "LinearAttention" | "MRotaryEmbedding" if is_contributed => none,
        "ConvInteger" => kernel.gathered_columns(1),
        "QLinearConv" => kernel.gathered_columns(3),
        "QLinearAveragePool" => both(kernel.input_as(0, Dtype::Float32), kernel.copies_of_operands(1)),
        "MatMulNBits" | "MatMulBnb4" => kernel.unpacked_weights(),
        "DynamicQuantizeMatMul" | "Dropout" => kernel.input_as(0, Dtype::Uint8),
        "ScatterElements" | "Scatter" | "ScatterND" | "GatherND" => kernel.input_as(1, Dtype::Int64),
        "TopK" | "OneHot" => kernel.input_as(0, Dtype::Int64),
        "Unique" => kernel.shape(0).map(|shape| vec![table(shape, UNIQUE_ENTRY_BYTES)]),
        "NonMaxSuppression" => kernel.candidate_boxes(),
        "DFT" | "STFT" => kernel.axis_tables(CHIRP_ENTRY_BYTES),
        "GridSample" => kernel.sample_plan(),
        "Det" | "Inverse" => kernel.copies_of_input(1),
        "FastGelu" if !call.has_input(1) => none,
        "BiasGelu" | "FastGelu" | "NonZero" => kernel.copies_of_output(1),
        "Sum" | "Mean" | "Min" | "Max" => kernel.copies_of_output(call.inputs.len().clamp(2, 4) - 2),
        // The kernel transposes its input and its output, unless it works along the last axis.
        "Softmax" | "LogSoftmax" if kernel.is_along_last_axis() => none,
        "Softmax" | "LogSoftmax" | "QLinearSoftmax" | "QLinearWhere" => kernel.copies_of_output(2),
        "Hardmax" | "LRN" => kernel.copies_of_output(3),
        // These have no kernel. This is the most values of their function bodies that take room at once.
        "HardSwish" | "Swish" => kernel.copies_of_output(1),
        "Mish" => kernel.copies_of_output(2),
        "AffineGrid" | "GroupNormalization" => kernel.copies_of_output(3),
        "Bernoulli" | "MeanVarianceNormalization" | "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => {
            kernel.copies_of_input(4)
        }
        "Resize" | "Upsample" => kernel.resampling(),
        op if op.starts_with("Reduce") || op.starts_with("Arg") => kernel.reduction_indices(),
        // Each operand is transposed for its labels, and again for the product.
        "Einsum" if call.inputs.len() <= 2 => kernel.copies_of_operands(2),
        "Loop" => both(kernel.gathered_trips(), Some(kernel.listed_tensors())),
        "SplitToSequence" => Some(kernel.listed_tensors()),
        "Scan" => kernel.transposed_sequences(),
        _ => None,
    };
    match tensors {
        Some(tensors) if tensors.is_empty() => None,
        Some(tensors) => Some(Value::Sequence(Sequence::Items(tensors.into_iter().map(Rc::new).collect()).into())),
        None => Some(Value::unknown("its kernel's scratch space is not known")),
    }
}

/// One image's window at each output position, as bytes and as pointers, its sums, and its channels moved last.
pub(super) fn gathered_columns(input: &[Size], weights: &[Size], output: &[Size]) -> Scratch {
    let positions = output.get(2..)?;
    let window = weights.get(1..)?;
    Some(vec![
        Tensor::of(Dtype::Uint8, window.iter().chain(positions)),
        Tensor::of(Dtype::Int64, window.get(1..)?.iter().chain(positions)),
        Tensor::of(Dtype::Int32, output.get(1..)?),
        Tensor::of(Dtype::Uint8, input),
        Tensor::of(Dtype::Uint8, output),
    ])
}

/// A quantised product, before it is scaled to 8 bits.
pub(super) fn integer_sums(output: &[Size]) -> Vec<Tensor> {
    vec![Tensor::of(Dtype::Int32, output)]
}

fn both(first: Scratch, second: Scratch) -> Scratch {
    Some([first?, second?].concat())
}

struct Kernel<'k, 'c, 'm> {
    call: &'k Call<'c, 'm>,
    outputs: &'k [Value],
}

fn floats<'s>(sizes: impl IntoIterator<Item = &'s Size>) -> Tensor {
    Tensor::of(Dtype::Float32, sizes)
}

/// An entry of this many bytes for each element of a shape.
fn table<'s>(sizes: impl IntoIterator<Item = &'s Size>, entry_bytes: i64) -> Tensor {
    Tensor::new(Dtype::Uint8, sizes.into_iter().cloned().chain([entry_bytes.into()]).collect::<Dims>())
}

fn copy(tensor: &Tensor) -> Tensor {
    Tensor::of(computed_in(tensor.dtype), &tensor.shape)
}

impl Kernel<'_, '_, '_> {
    fn shape(&self, input: usize) -> Option<&[Size]> {
        Some(&self.call.known(input)?.shape)
    }

    fn output(&self, index: usize) -> Option<&Tensor> {
        Some(self.outputs.get(index)?.tensor()?)
    }

    fn int(&self, attribute: &str) -> Option<i64> {
        self.call.int(attribute).ok().flatten()
    }

    fn input_as(&self, input: usize, dtype: Dtype) -> Scratch {
        Some(vec![Tensor::of(dtype, self.shape(input)?)])
    }

    fn copies_of_output(&self, count: usize) -> Scratch {
        Some(vec![copy(self.output(0)?); count])
    }

    fn copies_of_input(&self, count: usize) -> Scratch {
        Some(vec![copy(self.call.known(0)?); count])
    }

    /// This many copies of each input, and one of the output.
    fn copies_of_operands(&self, count: usize) -> Scratch {
        let inputs = (0..self.call.inputs.len()).filter_map(|index| self.call.known(index));
        both(Some(inputs.flat_map(|input| vec![copy(input); count]).collect()), self.copies_of_output(1))
    }

    fn has_output_from(&self, first: usize) -> bool {
        self.call.node.outputs.iter().skip(first).any(|&id| id != ValueId::ABSENT)
    }

    fn is_float32(&self) -> bool {
        self.call.known(0).is_some_and(|input| input.dtype == Dtype::Float32)
    }

    fn is_constant(&self, input: usize) -> bool {
        self.call.node.inputs.get(input).is_some_and(|&id| self.call.state.is_constant(id) == Some(true))
    }

    fn is_set(&self, attribute: &str) -> bool {
        self.int(attribute).is_some_and(|value| value > 0)
    }

    /// Before opset 13, these ops flatten their input at the axis.
    fn is_along_last_axis(&self) -> bool {
        let last = self.shape(0).map(|shape| shape.len() as i64 - 1);
        self.call.opset() < 13 || self.int("axis").is_none_or(|axis| axis == -1 || Some(axis) == last)
    }

    /// `Where` selects from each choice into a tensor of its own, and then merges the two.
    fn selections(&self) -> Scratch {
        let output = self.output(0)?;
        let selection = |choice: usize| {
            let operands = [self.shape(0)?, self.shape(choice)?];
            let mut shape: Dims = output.shape.clone();
            for (from_end, size) in shape.iter_mut().rev().enumerate() {
                if operands.iter().all(|sizes| sizes.iter().rev().nth(from_end).is_none_or(|size| *size == Size::ONE)) {
                    *size = Size::ONE;
                }
            }
            Some(Tensor::new(computed_in(output.dtype), shape))
        };
        Some(vec![selection(1)?, selection(2)?])
    }

    /// The gates of all steps at once, the states of one step, and the inputs and outputs of a direction in reverse.
    fn gates(&self) -> Scratch {
        let x @ [steps, batch, _] = self.shape(0)? else { return None };
        let [directions, rows, columns] = self.shape(1)? else { return None };
        let output = self.output(0)?;
        let hidden = output.shape.last()?;
        let is_quantized = self.call.node.op == "DynamicQuantizeLSTM";
        let gates = if is_quantized { columns } else { rows };
        // The cell before and after it is clipped and so on, or a copy of each bias for each of the batch.
        let states = Size::from(if self.call.node.op == "GRU" { 9_i64 } else { 5 });
        let mut tensors = vec![floats([steps, batch, directions, gates]), floats([&states, directions, batch, hidden])];
        if !self.call.text_or("direction", "forward").is_ok_and(|direction| direction == "forward") {
            tensors.extend([floats(x), floats([steps, batch, hidden])]);
        }
        if self.call.node.outputs.first().is_none_or(|&id| id == ValueId::ABSENT) {
            tensors.push(copy(output));
        }
        if is_quantized {
            // Each direction quantises the input and its state, and sums one step in integers.
            tensors.push(Tensor::of(Dtype::Uint8, x.iter().chain([directions])));
            tensors.push(Tensor::of(Dtype::Uint8, [directions, batch, hidden]));
            tensors.push(Tensor::of(Dtype::Int32, [directions, batch, gates]));
        }
        Some(tensors)
    }

    /// The scores of all heads, and the result before its heads are merged. Unless it is a list of lengths or one row
    /// for each sequence, a mask is first written out for every query.
    fn scores(&self, mask: Option<&[Size]>, is_causal: bool) -> Scratch {
        let stated_heads = self.int("num_heads").or(self.int("q_num_heads")).map(Size::from);
        let (batch, heads, length) = match self.shape(0)? {
            [batch, heads, length, _] => (batch, heads, length),
            [batch, length, _] => (batch, stated_heads.as_ref()?, length),
            _ => return None,
        };
        let [.., total, _] = &self.output(1)?.shape[..] else { return None };
        let mut tensors = vec![floats([batch, heads, length, total]), copy(self.output(0)?)];
        if is_causal || mask.is_some_and(|mask| mask.len() > 2) {
            tensors.push(floats([batch, length, total]));
        }
        Some(tensors)
    }

    /// Queries, keys and values are copied to split their heads, and some again for a bias or a rotation.
    fn split_heads(&self) -> Scratch {
        Some([0, 0, 1, 1, 2].into_iter().filter_map(|input| self.shape(input)).map(floats).collect())
    }

    fn projected_attention(&self) -> Scratch {
        let [batch, length, _] = self.shape(0)? else { return None };
        let mask = self.shape(if self.call.node.op == "QAttention" { 5 } else { 3 });
        let projections = floats([batch, length, self.shape(1)?.last()?]);
        both(Some(vec![projections]), self.scores(mask, self.is_set("unidirectional")))
    }

    /// A mask is copied in its own shape, which may have heads.
    fn standard_attention(&self) -> Scratch {
        let masks = self.shape(3).map(floats).into_iter().collect();
        both(both(self.split_heads(), Some(masks)), self.scores(None, self.is_set("is_causal")))
    }

    /// With no mask and no cache, the kernel works in tiles and never has the scores whole.
    fn multi_head_attention(&self) -> Scratch {
        const MASK: usize = 4;
        let is_causal = self.is_set("unidirectional");
        let is_tiled = self.is_float32()
            && self.shape(1).is_some_and(|keys| keys.len() == 3)
            && !(is_causal || self.has_output_from(1))
            && !(MASK..self.call.inputs.len()).any(|input| self.call.has_input(input));
        if is_tiled { self.split_heads() } else { both(self.split_heads(), self.scores(self.shape(MASK), is_causal)) }
    }

    /// The kernel works in tiles unless it changes the softmax or returns the scores.
    fn grouped_attention(&self) -> Scratch {
        const SINKS: usize = 11;
        const SCORES: usize = 3;
        if self.is_set("sliding_window_cache") {
            return None;
        }
        let is_capped = matches!(self.call.attribute("softcap"), Some(cap) if !matches!(cap, Attribute::Float(0.0)));
        let is_tiled = self.is_float32()
            && self.has_output_from(2)
            && !(is_capped
                || self.is_set("smooth_softmax")
                || self.call.has_input(SINKS)
                || self.has_output_from(SCORES));
        if is_tiled { self.split_heads() } else { both(self.split_heads(), self.scores(None, false)) }
    }

    /// One image's products of each input position with the whole kernel, before they are summed into the output.
    fn scattered_columns(&self) -> Scratch {
        Some(vec![floats(self.shape(1)?.get(1..)?.iter().chain(self.shape(0)?.get(2..)?))])
    }

    /// One image's window at each output position, and where each element of that is taken from.
    fn deformed_columns(&self) -> Scratch {
        let (input, offsets) = (self.call.known(0)?, self.shape(2)?);
        let columns = input.shape.get(1..2)?.iter().chain(self.shape(1)?.get(2..)?).chain(offsets.get(2..)?);
        Some(vec![Tensor::of(computed_in(input.dtype), columns), table(&offsets[1..], OFFSET_PLAN_BYTES)])
    }

    fn gathered_columns(&self, weights: usize) -> Scratch {
        gathered_columns(self.shape(0)?, self.shape(weights)?, &self.output(0)?.shape)
    }

    fn integer_sums(&self) -> Scratch {
        Some(integer_sums(&self.output(0)?.shape))
    }

    fn sample_plan(&self) -> Scratch {
        Some(vec![table(self.output(0)?.shape.get(2..)?, SAMPLE_PLAN_BYTES)])
    }

    /// The usual, constant 4-bit weights are multiplied as they are packed, with a copy of the input. Others are unpacked whole.
    fn unpacked_weights(&self) -> Scratch {
        let has_packed_zero_points = self.call.known(3).is_none_or(|points| points.dtype == Dtype::Uint8);
        let is_usual = self.call.node.op == "MatMulNBits"
            && self.int("bits").unwrap_or(4) == 4
            && (16..=256).contains(&self.int("block_size")?)
            && has_packed_zero_points
            && !self.call.has_input(4)
            && (1..=3).all(|input| !self.call.has_input(input) || self.is_constant(input));
        let mut tensors = vec![floats(self.shape(0)?)];
        if !is_usual {
            tensors.push(floats([&self.int("K")?.into(), &self.int("N")?.into()]));
        }
        Some(tensors)
    }

    /// The kernel describes each matrix of the broadcast batch before it multiplies any. If the right operand is no
    /// batch, the whole product is one multiplication.
    fn matrix_descriptions(&self, right: usize, bytes_each: i64) -> Scratch {
        if self.shape(right)?.len() <= 2 {
            return Some(Vec::new());
        }
        let output = &self.output(0)?.shape;
        let matrix_rank = self.shape(0)?.len().min(2);
        Some(vec![table(output.get(..output.len().checked_sub(matrix_rank)?)?, bytes_each)])
    }

    /// One image's window at each output position. Up to three spatial axes, a convolution works in tiles instead.
    fn whole_columns(&self) -> Scratch {
        if self.shape(0)?.len() <= 5 {
            return Some(Vec::new());
        }
        Some(vec![floats(self.shape(1)?.get(1..)?.iter().chain(self.output(0)?.shape.get(2..)?))])
    }

    /// A table for each axis of the output, with an entry for each position along it.
    fn axis_tables(&self, entry_bytes: i64) -> Scratch {
        Some(self.output(0)?.shape.iter().map(|size| table([size], entry_bytes)).collect())
    }

    /// The score and index of each box of one class, in a list and again in a heap.
    fn candidate_boxes(&self) -> Scratch {
        const BOX_BYTES: i64 = 48;
        Some(vec![table([self.shape(0)?.get(1)?], BOX_BYTES)])
    }

    /// Every mode lists the sources and weights of each output position, axis by axis.
    fn resampling(&self) -> Scratch {
        const POSITION_BYTES: i64 = 32;
        const CUBIC_ENTRY_BYTES: i64 = 48;
        let mut tensors = self.axis_tables(POSITION_BYTES)?;
        if self.call.flag("antialias").unwrap_or(true) {
            tensors.extend(self.copies_of_operands(1)?);
        } else if self.call.text_or("mode", "nearest").is_ok_and(|mode| mode == "cubic") {
            // For one channel, a hash map has an entry for each row of the input at each column of the output.
            let [.., rows, _] = self.shape(0)? else { return None };
            tensors.push(table([rows, self.output(0)?.shape.last()?], CUBIC_ENTRY_BYTES));
        }
        Some(tensors)
    }

    /// A general reduction lists where each result starts. If the reduced axes are apart, it also lists the offset of
    /// each run of elements that go into one result. The commonest ops need neither for the last axes.
    fn reduction_indices(&self) -> Scratch {
        let mut tensors = vec![Tensor::of(Dtype::Int64, &self.output(0)?.shape)];
        let shape = self.shape(0)?;
        let stated = self.call.numbers("axes", 1).ok()?.unwrap_or_default();
        let axes: BTreeSet<_> = stated.iter().filter_map(|&axis| resolve_dim(axis, shape.len()).ok()).collect();
        let has_fast_rows = matches!(self.call.node.op, "ReduceSum" | "ReduceMean" | "ReduceMax" | "ReduceMin");
        if has_fast_rows && axes.first().is_some_and(|first| first + axes.len() == shape.len()) {
            return Some(Vec::new());
        }
        if let Some((first, last)) = axes.first().zip(axes.last())
            && last - first >= axes.len()
        {
            tensors.push(Tensor::of(Dtype::Int64, axes.range(..last).map(|&axis| &shape[axis])));
        }
        Some(tensors)
    }

    /// A scan along another axis than the first transposes what it reads and what it gives.
    fn transposed_sequences(&self) -> Scratch {
        let is_transposed =
            |axes| self.call.ints(axes).ok().flatten().is_some_and(|axes| axes.iter().any(|&axis| axis != 0));
        let mut tensors = Vec::new();
        if is_transposed("scan_input_axes") {
            tensors.extend(
                (0..self.call.inputs.len()).filter_map(|index| self.call.known(index)).map(|input| copy(input)),
            );
        }
        if is_transposed("scan_output_axes") {
            tensors.extend((0..self.outputs.len()).filter_map(|index| self.output(index)).map(copy));
        }
        Some(tensors)
    }

    /// A loop keeps what each trip gives, and joins that at the end.
    fn gathered_trips(&self) -> Scratch {
        let carried = self.call.inputs.len().saturating_sub(2);
        let mut tensors = Vec::new();
        for index in carried..self.outputs.len() {
            let joined = self.output(index)?;
            tensors.extend([copy(joined), table([joined.shape.first()?], LISTED_TENSOR_BYTES)]);
        }
        Some(tensors)
    }

    /// What the items of the sequences that the node gives take beside their elements.
    fn listed_tensors(&self) -> Vec<Tensor> {
        let descriptors = |output: &Value| match output {
            Value::Sequence(sequence) => Some(table([&sequence.length()], LISTED_TENSOR_BYTES)),
            _ => None,
        };
        self.outputs.iter().filter_map(descriptors).collect()
    }
}
