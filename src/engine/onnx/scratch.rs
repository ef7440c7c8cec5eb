//! The scratch space of ONNX Runtime's CPU kernels, where it grows with a node's tensors.
//!
//! A kernel that is not listed has none, or only a row or a tile for each thread.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::call::Call;
use super::session::computed_in;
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

/// The space as one value. `outputs` are all that the node's rule gave, whether or not the node has them.
pub(super) fn scratch(call: &Call, outputs: &[Value]) -> Option<Value> {
    let kernel = Kernel { call, outputs };
    let is_contributed = !call.node.domain.is_empty();
    let tensors = match call.node.op {
        "Where" => kernel.selections(),
        "LSTM" | "GRU" | "RNN" | "DynamicQuantizeLSTM" => kernel.gates(),
        "Attention" | "QAttention" if is_contributed => kernel.projected_attention(),
        "Attention" | "MultiHeadAttention" | "GroupQueryAttention" => kernel.attention(),
        "MatMul" | "FusedMatMul" | "FusedMatMulActivation" | "TransposeMatMul" if kernel.is_batch(1) => {
            kernel.matrix_descriptions(FLOAT_MATRIX_BYTES)
        }
        "MatMulInteger" | "MatMulInteger16" | "MatMulIntegerToFloat" if kernel.is_batch(1) => {
            kernel.matrix_descriptions(QUANTIZED_MATRIX_BYTES)
        }
        "QLinearMatMul" if kernel.is_batch(3) => kernel.matrix_descriptions(QUANTIZED_MATRIX_BYTES),
        // Up to three spatial axes, a convolution works in tiles.
        "Conv" | "FusedConv" if kernel.shape(0).is_some_and(|shape| shape.len() > 5) => kernel.whole_columns(),
        "ConvTranspose" => kernel.scattered_columns(),
        "ConvInteger" => kernel.gathered_columns(1),
        "QLinearConv" => kernel.gathered_columns(3),
        "MatMulNBits" | "MatMulBnb4" => kernel.unpacked_weights(),
        "DynamicQuantizeMatMul" => kernel.input_as(0, Dtype::Uint8),
        "ScatterElements" | "Scatter" | "ScatterND" | "GatherND" => kernel.input_as(1, Dtype::Int64),
        "TopK" => kernel.input_as(0, Dtype::Int64),
        "Unique" => kernel.shape(0).map(|shape| vec![table(shape, UNIQUE_ENTRY_BYTES)]),
        "NonMaxSuppression" => kernel.candidate_boxes(),
        "DFT" | "STFT" => kernel.axis_tables(CHIRP_ENTRY_BYTES),
        // A bias before a `Gelu` is fused into it, and that kernel adds it in a copy.
        "Gelu" | "BiasGelu" | "FastGelu" | "NonZero" | "LRN" => kernel.copies_of_output(1),
        "Sum" | "Mean" | "Min" | "Max" if call.inputs.len() > 2 => kernel.copies_of_output(1),
        // The kernel transposes its input and its output, unless it works along the last axis.
        "Softmax" | "LogSoftmax" | "Hardmax" if !kernel.is_along_last_axis() => kernel.copies_of_output(2),
        // These have no kernel. Their function bodies keep two more values, in both of the first two runs.
        "GroupNormalization" | "MeanVarianceNormalization" | "HardSwish" | "Mish" | "Swish" => {
            kernel.copies_of_output(4)
        }
        "Resize" | "Upsample" => kernel.resampling(),
        op if op.starts_with("Reduce") => kernel.reduction_indices(),
        "Einsum" if call.inputs.len() <= 2 => kernel.copies_of_operands(),
        "Loop" => kernel.gathered_trips(),
        "Einsum" | "MoE" | "QMoE" | "LinearAttention" | "FlexAttention" | "DeformConv" | "GroupedMatMul" => None,
        _ => return None,
    };
    Some(match tensors {
        Some(tensors) => Value::Sequence(Sequence::Items(tensors.into_iter().map(Rc::new).collect()).into()),
        None => Value::unknown("its kernel's scratch space is not known"),
    })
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

    fn copies_of_operands(&self) -> Scratch {
        let inputs = (0..self.call.inputs.len()).filter_map(|index| self.call.known(index));
        Some(inputs.map(|input| copy(input)).chain([copy(self.output(0)?)]).collect())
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

    /// The gates of all steps at once, and the inputs and outputs in reverse.
    fn gates(&self) -> Scratch {
        let x @ [first, second, _] = self.shape(0)? else { return None };
        let [directions, rows, columns] = self.shape(1)? else { return None };
        let gates = if self.call.node.op == "DynamicQuantizeLSTM" { columns } else { rows };
        Some(vec![floats([first, second, directions, gates]), floats(x), copy(self.output(0)?)])
    }

    /// The scores of all heads, a mask that the heads share, and the result before its heads are merged.
    fn scores(&self, [batch, heads, length]: [&Size; 3]) -> Scratch {
        let [.., total, _] = &self.output(1)?.shape[..] else { return None };
        Some(vec![floats([batch, heads, length, total]), floats([batch, length, total]), copy(self.output(0)?)])
    }

    fn projected_attention(&self) -> Scratch {
        let [batch, length, _] = self.shape(0)? else { return None };
        let mut tensors = self.scores([batch, &self.int("num_heads")?.into(), length])?;
        tensors.push(floats([batch, length, self.shape(1)?.last()?]));
        Some(tensors)
    }

    /// Queries, keys and values are copied to split their heads, and again for a bias or a rotation.
    fn attention(&self) -> Scratch {
        let mut tensors = match self.shape(0)? {
            [batch, heads, length, _] => self.scores([batch, heads, length])?,
            [batch, length, _] => {
                self.scores([batch, &self.int("num_heads").or(self.int("q_num_heads"))?.into(), length])?
            }
            _ => return None,
        };
        tensors.extend([0, 0, 1, 1, 2].into_iter().filter_map(|input| self.shape(input)).map(floats));
        Some(tensors)
    }

    /// One image's products of each input position with the whole kernel, before they are summed into the output.
    fn scattered_columns(&self) -> Scratch {
        Some(vec![floats(self.shape(1)?.get(1..)?.iter().chain(self.shape(0)?.get(2..)?))])
    }

    /// One image's window at each output position, as bytes and as pointers, its sums, and its channels moved last.
    fn gathered_columns(&self, weights: usize) -> Scratch {
        let output = &self.output(0)?.shape;
        let positions = output.get(2..)?;
        let window = self.shape(weights)?.get(1..)?;
        Some(vec![
            Tensor::of(Dtype::Uint8, window.iter().chain(positions)),
            Tensor::of(Dtype::Int64, window.get(1..)?.iter().chain(positions)),
            Tensor::of(Dtype::Int32, output.get(1..)?),
            Tensor::of(Dtype::Uint8, self.shape(0)?),
            Tensor::of(Dtype::Uint8, output),
        ])
    }

    /// The usual 4-bit weights are multiplied as they are packed, with a copy of the input. Others are unpacked whole.
    fn unpacked_weights(&self) -> Scratch {
        let has_packed_zero_points = self.call.known(3).is_none_or(|points| points.dtype == Dtype::Uint8);
        let is_usual = self.call.node.op == "MatMulNBits"
            && self.int("bits").unwrap_or(4) == 4
            && (16..=256).contains(&self.int("block_size")?)
            && has_packed_zero_points
            && !self.call.has_input(4);
        let mut tensors = vec![floats(self.shape(0)?)];
        if !is_usual {
            tensors.push(floats([&self.int("K")?.into(), &self.int("N")?.into()]));
        }
        Some(tensors)
    }

    /// Whether the input is a batch of matrices. If the right operand is not, the whole product is one multiplication.
    fn is_batch(&self, input: usize) -> bool {
        self.shape(input).is_some_and(|shape| shape.len() > 2)
    }

    /// The kernel describes each matrix of the broadcast batch before it multiplies any.
    fn matrix_descriptions(&self, bytes_each: i64) -> Scratch {
        let output = &self.output(0)?.shape;
        let matrix_rank = self.shape(0)?.len().min(2);
        Some(vec![table(output.get(..output.len().checked_sub(matrix_rank)?)?, bytes_each)])
    }

    /// One image's window at each output position.
    fn whole_columns(&self) -> Scratch {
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
            tensors.extend(self.copies_of_operands()?);
        } else if self.call.text_or("mode", "nearest").is_ok_and(|mode| mode == "cubic") {
            // For one channel, a hash map has an entry for each row of the input at each column of the output.
            let [.., rows, _] = self.shape(0)? else { return None };
            tensors.push(table([rows, self.output(0)?.shape.last()?], CUBIC_ENTRY_BYTES));
        }
        Some(tensors)
    }

    /// A general reduction lists where each result starts. If the reduced axes are apart, it also lists the offset of
    /// each run of elements that go into one result.
    fn reduction_indices(&self) -> Scratch {
        let mut tensors = vec![Tensor::of(Dtype::Int64, &self.output(0)?.shape)];
        let shape = self.shape(0)?;
        let stated = self.call.numbers("axes", 1).ok()?.unwrap_or_default();
        let axes: BTreeSet<_> = stated.iter().filter_map(|&axis| resolve_dim(axis, shape.len()).ok()).collect();
        if let Some((first, last)) = axes.first().zip(axes.last())
            && last - first >= axes.len()
        {
            tensors.push(Tensor::of(Dtype::Int64, axes.range(..last).map(|&axis| &shape[axis])));
        }
        Some(tensors)
    }

    /// A loop keeps what each trip gives, and joins that at the end.
    fn gathered_trips(&self) -> Scratch {
        let carried = self.call.inputs.len().saturating_sub(2);
        (carried..self.outputs.len()).map(|index| self.output(index).map(copy)).collect()
    }
}
