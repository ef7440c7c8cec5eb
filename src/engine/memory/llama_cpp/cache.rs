//! The keys, values and recurrent state that llama.cpp allocates when it makes a context.

use super::file::Unknown;
use super::model::{Caches, Mixer, Model};
use crate::engine::Dtype;

/// Each sequence has its own cells, and their number is a multiple of this.
const CELL_PADDING: i64 = 256;

/// What `--cache-type-k` and `--cache-type-v` take.
pub(crate) const CACHE_DTYPES: &[Dtype] = {
    use Dtype::{Bfloat16, Float16, Float32, Iq4Nl, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0};
    &[Float32, Float16, Bfloat16, Q8_0, Q4_0, Q4_1, Iq4Nl, Q5_0, Q5_1]
};

/// Where a sequence's tokens are kept. A cell holds one token.
#[derive(Clone, Copy)]
pub(super) struct Cells {
    /// The most that a sliding layer has: its window and one step more.
    most_sliding: Option<i64>,
}

impl Cells {
    pub fn new(model: &Model, chunk: i64) -> Self {
        Self { most_sliding: model.window.map(|window| padded(window + chunk)) }
    }

    /// Those of one sequence in one layer.
    pub fn count(self, seq: i64, slides: bool) -> i64 {
        match self.most_sliding {
            Some(most) if slides => padded(seq).min(most),
            _ => padded(seq),
        }
    }

    /// The same as a formula in `seq`.
    pub fn formula(self, slides: bool) -> String {
        let blocks = format!("(seq + {}) // {CELL_PADDING}", CELL_PADDING - 1);
        match self.most_sliding {
            Some(most) if slides => format!("{CELL_PADDING}*min({blocks}, {})", most / CELL_PADDING),
            _ => format!("{CELL_PADDING}*({blocks})"),
        }
    }
}

fn padded(cells: i64) -> i64 {
    (cells + CELL_PADDING - 1) / CELL_PADDING * CELL_PADDING
}

/// The bytes, as a formula in `batch` and `seq`.
pub(super) fn formula(model: &Model, cells: Cells, dtype: Dtype) -> Result<String, Unknown> {
    let (mut full_cell, mut sliding_cell, mut state_floats) = (0, 0, 0);
    for mixer in &model.mixers {
        match mixer {
            Mixer::Attention(layer) => {
                let head = match layer.caches {
                    Caches::KeysAndValues => head_bytes(dtype, layer.key_size)? + head_bytes(dtype, layer.value_size)?,
                    Caches::LatentKeys => head_bytes(dtype, layer.key_size)?,
                    Caches::Nothing => 0,
                };
                let cell = if layer.slides { &mut sliding_cell } else { &mut full_cell };
                *cell += layer.key_heads * head;
            }
            Mixer::Recurrent(_, state) => state_floats += state.recent + state.summary,
            Mixer::Projection | Mixer::Absent => {}
        }
    }
    let (full, sliding) = (cells.formula(false), cells.formula(true));
    Ok(format!("batch*({full_cell}*{full} + {sliding_cell}*{sliding} + 4*{state_floats})"))
}

fn head_bytes(dtype: Dtype, elements: i64) -> Result<i64, Unknown> {
    let Some(block) = dtype.block() else {
        return Ok(elements * if dtype == Dtype::Float32 { 4 } else { 2 });
    };
    let block_elements = block.elements;
    if elements % block_elements != 0 {
        return Err(format!(
            "llama.cpp refuses {dtype} for heads of {elements}, since its blocks hold {block_elements}; \
             give another --cache-dtype"
        ));
    }
    Ok(elements / block_elements * block.bytes)
}
