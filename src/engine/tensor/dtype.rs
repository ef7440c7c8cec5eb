//! Element types, their widths and their spellings.

use std::fmt;
use std::str::FromStr;

use crate::engine::error::{Error, Reason};
use crate::engine::wording::{nearest, quoted};

/// Elements that are stored together, with their scales.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub elements: i64,
    pub bytes: i64,
}

/// Declares each dtype once: its variant, bits, name, short name and other spellings. A block type has no bits,
/// and ends in the elements and bytes of a block.
macro_rules! dtypes {
    ($($variant:ident $bits:literal $name:literal $short:literal $($other:literal)* $(($elements:literal in $bytes:literal))?;)*) => {
        /// An element type. Types under 8 bits are packed, and ggml's come in blocks along the last dimension.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Dtype {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Dtype {
            /// Every dtype, in the order of the contract's numbers.
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// PyTorch's name, such as `float32`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The name in tensor text, such as `f32`.
            pub(crate) fn short_name(self) -> &'static str {
                match self { $(Self::$variant => $short,)* }
            }

            /// The width of one element. Strings and block types have none.
            #[inline]
            pub fn bits(self) -> Option<u32> {
                Some(match self { $(Self::$variant => $bits,)* }).filter(|&bits| bits > 0)
            }

            #[inline]
            pub(crate) fn block(self) -> Option<Block> {
                match self { $($(Self::$variant => Some(Block { elements: $elements, bytes: $bytes }),)?)* _ => None }
            }

            fn spellings(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &[$name, $short, $($other),*],)* }
            }
        }
    };
}

dtypes! {
    Bool 8 "bool" "bool" "bool_" "boolean";
    Uint8 8 "uint8" "u8";
    Uint16 16 "uint16" "u16";
    Uint32 32 "uint32" "u32";
    Uint64 64 "uint64" "u64";
    Int8 8 "int8" "i8";
    Int16 16 "int16" "i16" "short";
    Int32 32 "int32" "i32" "int";
    Int64 64 "int64" "i64" "long";
    Float16 16 "float16" "f16" "fp16" "half";
    Bfloat16 16 "bfloat16" "bf16";
    Float32 32 "float32" "f32" "fp32" "float";
    Float64 64 "float64" "f64" "fp64" "double";
    Complex32 32 "complex32" "c32" "chalf";
    Complex64 64 "complex64" "c64" "cfloat";
    Complex128 128 "complex128" "c128" "cdouble";
    Float8E4m3fn 8 "float8_e4m3fn" "f8_e4m3fn" "f8_e4m3" "fp8_e4m3" "fp8_e4m3fn" "float8e4m3fn";
    Float8E4m3fnuz 8 "float8_e4m3fnuz" "f8_e4m3fnuz" "fp8_e4m3fnuz" "float8e4m3fnuz";
    Float8E5m2 8 "float8_e5m2" "f8_e5m2" "fp8_e5m2" "float8e5m2";
    Float8E5m2fnuz 8 "float8_e5m2fnuz" "f8_e5m2fnuz" "fp8_e5m2fnuz" "float8e5m2fnuz";
    Float8E8m0fnu 8 "float8_e8m0fnu" "f8_e8m0fnu" "f8_e8m0" "fp8_e8m0" "float8e8m0";
    Float4E2m1fnX2 8 "float4_e2m1fn_x2" "f4_e2m1fn_x2";
    Qint8 8 "qint8" "qint8";
    Quint8 8 "quint8" "quint8";
    Qint32 32 "qint32" "qint32";
    Float6E2m3fn 6 "float6_e2m3fn" "f6_e2m3fn" "f6_e2m3";
    Float6E3m2fn 6 "float6_e3m2fn" "f6_e3m2fn" "f6_e3m2";
    Float4E2m1fn 4 "float4_e2m1fn" "f4_e2m1fn" "f4" "fp4" "f4_e2m1" "float4e2m1";
    Int4 4 "int4" "i4";
    Uint4 4 "uint4" "u4";
    Int2 2 "int2" "i2";
    Uint2 2 "uint2" "u2";
    String 0 "string" "string" "bytes" "str";
    Quint4x2 8 "quint4x2" "quint4x2";
    Quint2x4 8 "quint2x4" "quint2x4";
    Bits1x8 8 "bits1x8" "bits1x8";
    Bits2x4 8 "bits2x4" "bits2x4";
    Bits4x2 8 "bits4x2" "bits4x2";
    Bits8 8 "bits8" "bits8";
    Bits16 16 "bits16" "bits16";
    Bcomplex32 32 "bcomplex32" "bc32";
    Q4_0 0 "q4_0" "q4_0" (32 in 18);
    Q4_1 0 "q4_1" "q4_1" (32 in 20);
    Q5_0 0 "q5_0" "q5_0" (32 in 22);
    Q5_1 0 "q5_1" "q5_1" (32 in 24);
    Q8_0 0 "q8_0" "q8_0" (32 in 34);
    // 36 bytes as in ggml, although the gguf package says 40.
    Q8_1 0 "q8_1" "q8_1" (32 in 36);
    Q2K 0 "q2_k" "q2_k" (256 in 84);
    Q3K 0 "q3_k" "q3_k" (256 in 110);
    Q4K 0 "q4_k" "q4_k" (256 in 144);
    Q5K 0 "q5_k" "q5_k" (256 in 176);
    Q6K 0 "q6_k" "q6_k" (256 in 210);
    Q8K 0 "q8_k" "q8_k" (256 in 292);
    Iq2Xxs 0 "iq2_xxs" "iq2_xxs" (256 in 66);
    Iq2Xs 0 "iq2_xs" "iq2_xs" (256 in 74);
    Iq3Xxs 0 "iq3_xxs" "iq3_xxs" (256 in 98);
    Iq1S 0 "iq1_s" "iq1_s" (256 in 50);
    Iq4Nl 0 "iq4_nl" "iq4_nl" (32 in 18);
    Iq3S 0 "iq3_s" "iq3_s" (256 in 110);
    Iq2S 0 "iq2_s" "iq2_s" (256 in 82);
    Iq4Xs 0 "iq4_xs" "iq4_xs" (256 in 136);
    Iq1M 0 "iq1_m" "iq1_m" (256 in 56);
    Tq1_0 0 "tq1_0" "tq1_0" (256 in 54);
    Tq2_0 0 "tq2_0" "tq2_0" (256 in 66);
    Mxfp4 0 "mxfp4" "mxfp4" (32 in 17);
    Nvfp4 0 "nvfp4" "nvfp4" (64 in 36);
    Q1_0 0 "q1_0" "q1_0" (128 in 18);
    Q2_0 0 "q2_0" "q2_0" (64 in 18);
}

const NUMPY_PREFIXES: [&str; 3] = ["np.", "numpy.", "jnp."];
const OTHER_PREFIXES: [&str; 5] = ["torch.", "tf.", "type_", "dtype_", "ggml_type_"];
/// NumPy's names after C's types, as on 64-bit Linux. Its `float`, `int`, `byte` and `cfloat` are not PyTorch's.
#[rustfmt::skip]
const NUMPY_NAMES: [(&str, Dtype); 21] = [
    ("byte", Dtype::Int8), ("ubyte", Dtype::Uint8), ("ushort", Dtype::Uint16), ("intc", Dtype::Int32),
    ("uintc", Dtype::Uint32), ("int", Dtype::Int64), ("int_", Dtype::Int64), ("intp", Dtype::Int64),
    ("longlong", Dtype::Int64), ("uint", Dtype::Uint64), ("uintp", Dtype::Uint64), ("ulong", Dtype::Uint64),
    ("ulonglong", Dtype::Uint64), ("single", Dtype::Float32), ("float", Dtype::Float64), ("float_", Dtype::Float64),
    ("csingle", Dtype::Complex64), ("cfloat", Dtype::Complex128), ("complex_", Dtype::Complex128),
    ("str_", Dtype::String), ("bytes_", Dtype::String),
];

fn without_prefix<'a>(text: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| {
        let (head, rest) = text.split_at_checked(prefix.len())?;
        head.eq_ignore_ascii_case(prefix).then_some(rest)
    })
}

impl Dtype {
    /// The dtype of any accepted spelling.
    pub(crate) fn named(text: &str) -> Option<Self> {
        let name = match without_prefix(text, &NUMPY_PREFIXES) {
            Some(name) => match NUMPY_NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
                Some((_, dtype)) => return Some(*dtype),
                None => name,
            },
            // ONNX Runtime writes `tensor(int64)`.
            None => without_prefix(text, &["tensor("])
                .and_then(|rest| rest.strip_suffix(')'))
                .or_else(|| without_prefix(text, &OTHER_PREFIXES))
                .unwrap_or(text),
        };
        Self::ALL.iter().copied().find(|dtype| dtype.spellings().iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    /// The known spelling that is nearest to `text`, and the edits between them.
    pub(crate) fn nearest(text: &str) -> Option<(usize, &'static str)> {
        let name = without_prefix(text, &NUMPY_PREFIXES).or(without_prefix(text, &OTHER_PREFIXES)).unwrap_or(text);
        nearest(name, Self::ALL.iter().flat_map(|dtype| dtype.spellings()).copied())
    }

    pub(crate) fn unknown(text: &str) -> Error {
        let hint = Self::nearest(text).map_or("", |(_, name)| name);
        Error::new(Reason::UnknownName, format!("{} is not a dtype; did you mean \"{hint}\"?", quoted(text)))
            .expected(hint)
    }
}

impl FromStr for Dtype {
    type Err = Error;

    /// Reads `float32`, `f32`, `torch.float32`, `np.float32`, `FP32`, `TYPE_FP32`, `tensor(float)` and the like.
    fn from_str(text: &str) -> Result<Self, Error> {
        Self::named(text.trim()).ok_or_else(|| Self::unknown(text))
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
