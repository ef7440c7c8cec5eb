//! The dtype that two dtypes promote to.

use super::dtype::Dtype::{self, *};

const COMPLEX_PAIRS: [(Dtype, Dtype); 4] =
    [(Float16, Complex32), (Bfloat16, Bcomplex32), (Float32, Complex64), (Float64, Complex128)];

impl Dtype {
    pub(crate) fn real_part(self) -> Option<Self> {
        COMPLEX_PAIRS.into_iter().find_map(|(real, complex)| (complex == self).then_some(real))
    }

    pub(crate) fn complex_pair(self) -> Option<Self> {
        COMPLEX_PAIRS.into_iter().find_map(|(real, complex)| (real == self).then_some(complex))
    }

    pub(crate) fn is_floating(self) -> bool {
        self.name().contains("float")
    }

    /// The dtype's rank in the promotion chain, which runs from bool through the integers to the floats.
    fn promotion_rank(self) -> Option<u8> {
        Some(match self {
            Bool => 0,
            Uint8 | Int8 => 1,
            Int16 => 2,
            Int32 => 3,
            Int64 => 4,
            Float16 | Bfloat16 => 5,
            Float32 => 6,
            Float64 => 7,
            _ => return None,
        })
    }
}

pub(crate) fn promoted(a: Dtype, b: Dtype) -> Option<Dtype> {
    // PyTorch has no arithmetic on these unsigned types, so they promote only to floats.
    let is_bare_unsigned = |dtype| matches!(dtype, Uint2 | Uint4 | Uint16 | Uint32 | Uint64);
    let absorbs_unsigned = |dtype: Dtype| dtype.complex_pair().is_some() || dtype == Float4E2m1fnX2;
    match (a, b) {
        _ if a == b => Some(a),
        _ if is_bare_unsigned(a) => absorbs_unsigned(b).then_some(b),
        _ if is_bare_unsigned(b) => promoted(b, a),
        _ if a.real_part().or(b.real_part()).is_some() => {
            promoted(a.real_part().unwrap_or(a), b.real_part().unwrap_or(b))?.complex_pair()
        }
        (Uint8, Int8) | (Int8, Uint8) => Some(Int16),
        (Float16, Bfloat16) | (Bfloat16, Float16) => Some(Float32),
        _ => Some(if a.promotion_rank()? > b.promotion_rank()? { a } else { b }),
    }
}
