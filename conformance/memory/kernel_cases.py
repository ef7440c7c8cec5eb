"""One node for each of ONNX Runtime's kernels, in ONNX's text, with operands large enough to show its scratch space."""

import re
from typing import Any

import numpy as np
import onnx
import onnx.parser

SHAPE = (8, 32, 64, 64)
# The dtype and the shape of each name that a case may read. Its elements are all 1.
INPUTS: dict[str, tuple[str, tuple[int, ...]]] = {
    "x": ("float32", SHAPE), "z": ("float32", SHAPE), "h": ("float16", SHAPE), "u": ("uint8", SHAPE),
    "k": ("bool", SHAPE), "i": ("int64", SHAPE), "row": ("float32", (64,)), "long": ("float32", (1 << 20,)),
    "at": ("int64", (1 << 20,)), "thin": ("float32", (1 << 19, 2)), "mat": ("float32", (1024, 1024)),
    "half": ("float16", (1024, 1024)), "bytes": ("uint8", (1024, 1024)), "shorts": ("int16", (1024, 1024)),
    "seq": ("float32", (8, 2048, 64)), "ids": ("int32", (8, 2048)), "ends": ("int32", (8,)),
    "line": ("float32", (2, 32, 16384)), "grid": ("float32", (8, 256, 256, 2)), "theta": ("float32", (8, 2, 3)),
    "rois": ("float32", (512, 4)), "whose": ("int64", (512,)), "labels": ("int64", (8, 64, 64)),
    "short": ("float32", (8, 512, 64)), "heads": ("float32", (8, 4, 512, 16)), "pad": ("int32", (8, 512)),
    "square": ("float32", (512, 512)), "positions": ("int64", (8, 2048)), "lengths": ("int64", (32,)),
    "moves": ("float32", (8, 18, 62, 62)), "places": ("int64", (3, 8, 2048)),
}  # fmt: skip

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish
IsInf IsNaN
LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh
ThresholdedRelu Identity Dropout Transpose Bernoulli RandomNormalLike RandomUniformLike Trilu Det Softmax LogSoftmax
Hardmax ArgMax ArgMin GlobalMaxPool GlobalAveragePool GlobalLpPool LpNormalization MeanVarianceNormalization
ReduceSum ReduceLogSumExp ms.Gelu ms.QuickGelu ms.FastGelu ms.Inverse"""
BINARY = "Add Sub Mul Div Pow Sum Min Max Mean Equal Less Greater LessOrEqual GreaterOrEqual PRelu MatMul"

# A literal such as `f32[2, 3]` is a weight of ones, and `[2, 3]` a list of integers. `2 =` gives a node two outputs.
OTHERS = """
Sum(x, z, x); Mod<fmod=1>(x, z); And(k, k); Or(k, k); Xor(k, k); Not(k); BitwiseAnd(i, i); BitwiseNot(i); Where(k, x, z)
BitShift<direction="LEFT">(u, u); Clip(x, f32[], f32[]); Cast<to=10>(x); Cast<to=7>(h); Cast<to=1>(h); Cast<to=10>(i)
Gelu<approximate="tanh">(x); EyeLike(mat); OneHot(at, [2], f32[2]); Multinomial(thin)
Expand(x, [2, 8, 32, 64, 64]); Expand(thin, [2, 524288, 2]); Tile(x, [1, 2, 1, 2]); Transpose<perm=[0, 2, 3, 1]>(x)
DepthToSpace<blocksize=2>(x); SpaceToDepth<blocksize=2>(x); Concat<axis=3>(x, z); Slice(x, [1], [60], [3])
2 = Split<axis=3, num_outputs=2>(x); Pad(x, [0, 0, 1, 1, 0, 0, 1, 1]); Pad<mode="reflect">(x, [0, 0, 1, 1, 0, 0, 1, 1])
Gather(row, i); GatherElements(x, i); GatherND(row, i64[1048576, 1])
ScatterElements(x, i, z); ScatterND(long, i64[1048576, 1], long)
CumSum(x, i64[]); CumSum(thin, i64[]); ReverseSequence(x, lengths); 2 = TopK(long, [5]); 2 = TopK(long, [900000])
Softmax<axis=1>(x); Softmax(thin); LogSoftmax(thin); Hardmax(thin); ArgMax<axis=1>(thin); ReduceMean(thin, [1])
ReduceMax(x, [0, 2]); ReduceL2(thin, [0]); NegativeLogLikelihoodLoss(x, labels); SoftmaxCrossEntropyLoss(x, labels)
Gemm(mat, mat, mat); Gemm<transA=1>(half, half); MatMul(half, half); MatMulInteger(bytes, bytes)
QLinearMatMul(bytes, f32[], u8[], bytes, f32[], u8[], f32[], u8[]); Einsum<equation="abcd,abed->aebc">(x, z)
Conv(x, f32[32, 32, 3, 3]); Conv<group=2>(x, f32[6, 16, 3, 3]); Conv(line, f32[32, 32, 9]); Conv(x, f32[4, 32, 64, 1])
Conv<group=8>(x, f32[1024, 4, 7, 7]); ConvTranspose(x, f32[32, 8, 3, 3]); ConvInteger(u, u8[32, 32, 3, 3])
QLinearConv(u, f32[], u8[], i8[32, 32, 3, 3], f32[], i8[], f32[], u8[]); Col2Im(line, [129, 129], [2, 2])
MaxPool<kernel_shape=[2, 2]>(x); 2 = MaxPool<kernel_shape=[2, 2]>(x); AveragePool<kernel_shape=[3]>(line)
LpPool<kernel_shape=[2, 2]>(x); MaxUnpool<kernel_shape=[2, 2]>(x, i); Resize(x, , , [8, 32, 100, 100])
Resize<mode="linear">(x, , , [8, 32, 100, 100]); Resize<mode="cubic">(x, , , [8, 32, 100, 100])
GridSample(x, grid); GridSample<mode="cubic">(x, grid); AffineGrid(theta, [8, 1, 512, 512])
RoiAlign<output_height=8, output_width=8, sampling_ratio=2>(x, rois, whose)
MaxRoiPool<pooled_shape=[8, 8]>(x, f32[512, 5]); DeformConv(x, f32[4, 32, 3, 3], moves)
BatchNormalization(x, f32[32], f32[32], f32[32], f32[32]); InstanceNormalization(x, f32[32], f32[32]); LRN<size=3>(x)
GroupNormalization<num_groups=2>(x, f32[32], f32[32]); LayerNormalization(x, row); LayerNormalization(thin, f32[2])
LayerNormalization(h, f16[64]); RMSNormalization(x, row); RMSNormalization(h, f16[64])
LSTM<hidden_size=64>(seq, f32[1, 256, 64], f32[1, 256, 64]); GRU<hidden_size=64>(seq, f32[1, 192, 64], f32[1, 192, 64])
RNN<hidden_size=64>(seq, f32[1, 64, 64], f32[1, 64, 64]); Attention(heads, heads, heads)
Attention<is_causal=1>(heads, heads, heads); Attention(heads, heads, heads, square); TensorScatter(x, z)
RotaryEmbedding<num_heads=2>(seq, f32[2048, 16], f32[2048, 16], positions); QuantizeLinear(x, f32[], u8[])
QuantizeLinear<axis=3>(x, row, u8[64]); DequantizeLinear(u, f32[]); 3 = DynamicQuantizeLinear(x)
ms.FusedMatMul<transB=1>(x, z); ms.FusedGemm<activation="Relu">(mat, mat); ms.CDist<metric="euclidean">(mat, mat)
ms.DynamicQuantizeMatMul(mat, i8[1024, 1024], f32[]); ms.MatMulIntegerToFloat(bytes, i8[1024, 1024], f32[], f32[])
ms.MatMulInteger16(shorts, i16[1024, 8]); ms.QGemm(bytes, f32[], u8[], i8[1024, 1024], f32[], i8[], , f32[], u8[])
ms.QGemm<transA=1>(bytes, f32[], u8[], bytes, f32[], u8[]); ms.NhwcMaxPool<kernel_shape=[3, 3]>(u)
ms.MatMulNBits<K=1024, N=1024, bits=4, block_size=32>(mat, u8[1024, 32, 16], f32[32768])
ms.QLinearAveragePool<kernel_shape=[2, 2]>(u, f32[], u8[], f32[], u8[]); ms.QLinearSigmoid(u, f32[], u8[], f32[], u8[])
ms.QLinearGlobalAveragePool(u, f32[], u8[], f32[], u8[]); ms.QLinearAdd(u, f32[], u8[], u, f32[], u8[], f32[], u8[])
ms.QLinearSoftmax<opset=13, axis=1>(u, f32[], u8[], f32[], u8[]); ms.QLinearConcat<axis=1>(f32[], u8[], u, f32[], u8[])
ms.QLinearWhere(k, u, f32[], u8[], u, f32[], u8[], f32[], u8[]); ms.BiasGelu(x, row); ms.FastGelu(x, row)
ms.SkipLayerNormalization(seq, seq, row); ms.SkipSimplifiedLayerNormalization(seq, seq, row)
2 = ms.EmbedLayerNormalization(ids, , f32[2, 64], f32[2048, 64], , row, row)
ms.RotaryEmbedding(seq, positions, f32[2048, 16], f32[2048, 16]); ms.CropAndResize(x, rois, i32[512], i32[2])
ms.Attention<num_heads=4>(short, f32[64, 192], f32[192]); ms.Attention<num_heads=4>(short, f32[64, 192], f32[192], pad)
ms.MRotaryEmbedding<num_heads=2, mrope_section=[8, 4, 4]>(seq, places, f32[2048, 16], f32[2048, 16])
2 = ms.LinearAttention<q_num_heads=4, kv_num_heads=4>(seq, seq, seq, , seq, f32[8, 2048, 4])
2 = ms.CausalConvWithState(line, f32[32, 1, 4]); ms.GatedRMSNorm(seq, row, seq)
ms.Attention<num_heads=4, unidirectional=1>(short, f32[64, 192], f32[192])
ms.MultiHeadAttention<num_heads=4>(short, short, short)
ms.MultiHeadAttention<num_heads=4>(short, short, short, f32[192])
ms.MultiHeadAttention<num_heads=4>(short, heads, heads); ms.MultiHeadAttention<num_heads=4>(short, short, short, , pad)
3 = ms.MultiHeadAttention<num_heads=4>(short, short, short)
ms.MultiHeadAttention<num_heads=4, unidirectional=1>(short, short, short)
3 = ms.GroupQueryAttention<num_heads=4, kv_num_heads=4>(short, short, short, , , ends*511, i32[]*512)
3 = ms.GroupQueryAttention<num_heads=4, kv_num_heads=4, softcap=9.0>(short, short, short, , , ends*511, i32[]*512)
"""

NEWER = ("Attention", "RMSNormalization", "RotaryEmbedding", "TensorScatter")
DTYPES = {"f32": "float32", "f16": "float16", "i64": "int64", "i32": "int32", "i16": "int16", "i8": "int8"}
DTYPES |= {"u8": "uint8", "bool": "bool"}
OPERAND = re.compile(r"(\w*)(?:\[([\d, ]*)\])?(?:\*(\d+))?(?:, |$)")


def cases() -> list[str]:
    listed = [case for line in OTHERS.strip().splitlines() for case in line.split("; ")]
    return [f"{op}(x)" for op in UNARY.split()] + [f"{op}(x, z)" for op in BINARY.split()] + listed


def model_of(case: str) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The model, and its inputs by name. `*N` after an operand multiplies its elements."""
    count, _, call = case.rpartition(" = ")
    op, _, operands = call.removesuffix(")").partition("(")
    names, weights, feeds = [], [], {}
    for place, (name, numbers, factor) in enumerate(OPERAND.findall(operands)[:-1]):
        sizes = [int(number) for number in numbers.split(",") if number]
        if name in INPUTS:
            feeds[name] = np.full(INPUTS[name][1], int(factor or 1), INPUTS[name][0])
        elif name or sizes:
            array = np.full(sizes, int(factor or 1), DTYPES[name]) if name else np.array(sizes)
            name = f"weight{place}"
            weights.append(onnx.numpy_helper.from_array(array, name))
        names.append(name)
    outputs = [f"y{place}" for place in range(int(count or 1))]
    node = onnx.parser.parse_node(f"{', '.join(outputs)} = {op.replace('ms.', 'com.microsoft.')}()")
    node.input.extend(names)
    ports = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    graph = onnx.helper.make_graph([node], "g", ports, [onnx.ValueInfoProto(name=name) for name in outputs], weights)
    opsets = [
        onnx.helper.make_opsetid("", 24 if op.startswith(NEWER) else 21),
        onnx.helper.make_opsetid("com.microsoft", 1),
    ]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds
