//! What a decoder keeps of each token that it has seen.

use std::collections::BTreeMap;

use crate::engine::{Descriptor, Dtype, Error, Size};

/// Layers of one model.
pub(super) const MAX_LAYERS: i64 = 4096;

/// Why a model's cache is not known, in words for the user.
pub(crate) type Unknown = String;

/// The keys and values that transformers caches.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Cache {
    /// The elements for one token, summed over the layers that keep the same number of tokens. `None` is all tokens.
    pub(crate) widths: BTreeMap<Option<i64>, i64>,
    /// Absent if the model does not say.
    pub(crate) dtype: Option<Dtype>,
    /// The longest sequence that the model was made for.
    pub(crate) context_length: Option<i64>,
    /// Whether some layers hold another kind of state, which is not counted.
    pub(crate) has_other_state: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Layer {
    Full,
    /// It attends to this many tokens, the current one among them.
    Window(i64),
    /// It has a state of a fixed size, and no keys.
    Recurrent,
    /// It has no attention, or reads another layer's keys.
    Stateless,
}

/// The heads of one layer that keep keys and values.
#[derive(Clone, Copy, Default)]
pub(super) struct CachedHeads {
    pub(super) count: i64,
    /// The elements of one head's key for one token.
    pub(super) key_size: i64,
    pub(super) value_size: i64,
}

impl Cache {
    /// The sizes that it grows with.
    pub(crate) const SYMBOLS: [&str; 2] = ["batch", "seq"];

    /// Its bytes, as a formula in `SYMBOLS`.
    pub(crate) fn nbytes(&self, dtype: Dtype) -> Result<Size, Error> {
        let [batch, seq] = Self::SYMBOLS;
        let mut terms = vec!["0".to_owned()];
        for (kept, &width) in &self.widths {
            let tokens = match kept {
                Some(kept) => format!("min({seq}, {kept})"),
                None => seq.into(),
            };
            let bytes_per_token = Descriptor::new(dtype, &[width])?.nbytes()?;
            terms.push(format!("{bytes_per_token}*{batch}*{tokens}"));
        }
        terms.join(" + ").parse()
    }

    pub(super) fn add(&mut self, layer: Layer, heads: CachedHeads) -> Result<(), Unknown> {
        let kept = match layer {
            Layer::Full => None,
            // The next token completes the window, so one fewer are kept.
            Layer::Window(tokens @ 2..) => Some(tokens - 1),
            Layer::Window(tokens) => return Err(format!("a layer has a window of {tokens} tokens")),
            Layer::Recurrent | Layer::Stateless => {
                self.has_other_state |= layer == Layer::Recurrent;
                return Ok(());
            }
        };
        let sum = self.widths.entry(kept).or_default();
        let width = heads.key_size.checked_add(heads.value_size).and_then(|pair| pair.checked_mul(heads.count));
        *sum = width.and_then(|width| sum.checked_add(width)).ok_or("its sizes do not fit in 63 bits")?;
        Ok(())
    }
}

pub(super) fn checked_layer_count(count: i64) -> Result<usize, Unknown> {
    match count {
        ..=MAX_LAYERS => Ok(count as usize),
        _ => Err(format!("it claims {count} layers, and the limit is {MAX_LAYERS}")),
    }
}

/// Whether a layer is the last of its run of `period`, as the full layers among sliding ones are.
pub(super) fn ends_period(index: usize, period: i64) -> bool {
    (index as i64 + 1).checked_rem(period) == Some(0)
}
