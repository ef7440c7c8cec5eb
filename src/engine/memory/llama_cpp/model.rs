//! The layers that a file's keys describe, as in llama.cpp's `load_hparams`. Each default here is llama.cpp's own.

use super::architectures::{self, Architecture, AttentionKind, LastLayers, Placement, Recurrence, Rotary, Windows};
use super::file::{File, Unknown, checked_count};

/// `LLAMA_MAX_LAYERS`
const MAX_LAYERS: i64 = 512;

pub(super) struct Model<'a> {
    pub file: File<'a>,
    pub architecture: Architecture,
    /// The width of the residual stream.
    pub width: i64,
    pub window: Option<i64>,
    /// One for each layer that runs.
    pub mixers: Vec<Mixer>,
}

/// The block of a layer through which tokens see each other.
#[derive(Clone, Copy)]
pub(super) enum Mixer {
    Attention(Attention),
    Recurrent(Recurrence, State),
    /// Attention was pruned to its output's projection.
    Projection,
    /// Attention was pruned away.
    Absent,
}

#[derive(Clone, Copy)]
pub(super) struct Attention {
    pub heads: i64,
    pub key_heads: i64,
    /// The elements of one head's key, as it is cached.
    pub key_size: i64,
    pub value_size: i64,
    pub slides: bool,
    pub rotates: bool,
    pub caches: Caches,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caches {
    KeysAndValues,
    /// The values are a part of the keys.
    LatentKeys,
    /// It reads an earlier layer's cache.
    Nothing,
}

/// The floats that a recurrent layer keeps for one sequence.
#[derive(Clone, Copy)]
pub(super) struct State {
    /// Of the last few tokens, for a convolution or a shift.
    pub recent: i64,
    /// Of all the tokens so far.
    pub summary: i64,
}

impl<'a> Model<'a> {
    pub fn read(file: File<'a>) -> Result<Self, Unknown> {
        let Some(architecture) = architectures::named(file.architecture) else {
            return Err(format!("this release does not know the architecture `{}` in llama.cpp", file.architecture));
        };
        let mut depth = file.required("block_count")?;
        if architecture.last_layers == LastLayers::Drafting {
            depth -= file.count("nextn_predict_layers")?.unwrap_or(0);
        }
        if !(1..=MAX_LAYERS).contains(&depth) {
            return Err(format!("it claims {depth} layers, and llama.cpp takes from 1 to {MAX_LAYERS}"));
        }
        let depth = depth as usize;
        let window = window(file, architecture.windows, depth)?;
        let mut model = Self { file, architecture, width: file.required("embedding_length")?, window, mixers: vec![] };
        model.mixers = (0..depth).map(|layer| model.mixer(layer, depth)).collect::<Result<_, _>>()?;
        Ok(model)
    }

    pub fn attention_layers(&self) -> impl Iterator<Item = &Attention> {
        self.mixers.iter().filter_map(|mixer| match mixer {
            Mixer::Attention(attention) => Some(attention),
            Mixer::Recurrent(..) | Mixer::Projection | Mixer::Absent => None,
        })
    }

    fn mixer(&self, layer: usize, depth: usize) -> Result<Mixer, Unknown> {
        if let Some((placement, kind)) = self.architecture.recurrent
            && self.is_recurrent(placement, layer)?
        {
            return Ok(Mixer::Recurrent(kind, self.state(kind)?));
        }
        let (heads, key_heads) = (self.heads(layer)?, self.key_heads(layer)?);
        if heads == 0 {
            return Ok(Mixer::Absent);
        }
        if key_heads == 0 {
            return Ok(Mixer::Projection);
        }
        let slides = self.slides(layer)?;
        let rotates = match self.architecture.rotary {
            Rotary::All => true,
            Rotary::None => false,
            Rotary::AllButEveryFourth => !ends_period(layer, 4),
            Rotary::Sliding => slides || self.window.is_none(),
            Rotary::Switched => self.file.flag("rope.scaling.finetuned").unwrap_or(true),
            Rotary::AtDepth(rotating) => depth == rotating,
        };
        let key_size = self.head_size("attention.key_length", slides)?;
        let value_size = self.head_size("attention.value_length", slides)?;
        checked_count("width of attention", heads.max(key_heads) * key_size.max(value_size))?;
        let caches = self.caches(layer)?;
        Ok(Mixer::Attention(Attention { heads, key_heads, key_size, value_size, slides, rotates, caches }))
    }

    fn heads(&self, layer: usize) -> Result<i64, Unknown> {
        const KEY: &str = "attention.head_count";
        self.file.layer_count(KEY, layer)?.ok_or_else(|| self.file.lacks(KEY))
    }

    fn key_heads(&self, layer: usize) -> Result<i64, Unknown> {
        match self.file.layer_count("attention.head_count_kv", layer)? {
            Some(heads) => Ok(heads),
            None => self.heads(layer),
        }
    }

    fn head_size(&self, key: &str, slides: bool) -> Result<i64, Unknown> {
        if slides && let Some(size) = self.file.count(&format!("{key}_swa"))? {
            return Ok(size);
        }
        match self.file.count(key)? {
            Some(size) => Ok(size),
            None => self.width.checked_div(self.heads(0)?).ok_or_else(|| self.file.lacks(key)),
        }
    }

    fn caches(&self, layer: usize) -> Result<Caches, Unknown> {
        if matches!(self.architecture.last_layers, LastLayers::SharingFrom(first) if layer >= first) {
            return Ok(Caches::Nothing);
        }
        let is_stated = |key| Ok::<_, Unknown>(self.file.count(key)?.is_some_and(|size| size > 0));
        let is_latent = self.architecture.attention == AttentionKind::Latent
            && is_stated("attention.key_length_mla")?
            && is_stated("attention.value_length_mla")?;
        Ok(if is_latent { Caches::LatentKeys } else { Caches::KeysAndValues })
    }

    fn slides(&self, layer: usize) -> Result<bool, Unknown> {
        const PATTERN: &str = "attention.sliding_window_pattern";
        let period = match self.architecture.windows {
            _ if self.window.is_none() => return Ok(false),
            Windows::Never => return Ok(false),
            Windows::AllIfStated => return Ok(true),
            Windows::Required { period } | Windows::IfStated { period } | Windows::Defaulted { period, .. } => period,
        };
        // For these architectures llama.cpp ignores a pattern that lists each layer.
        let stated =
            if self.file.key(PATTERN).is_some_and(|it| it.is_array()) { None } else { self.file.count(PATTERN)? };
        Ok(!ends_period(layer, stated.unwrap_or(period)))
    }

    fn is_recurrent(&self, placement: Placement, layer: usize) -> Result<bool, Unknown> {
        Ok(match placement {
            Placement::All => true,
            Placement::WithoutKeyHeads => self.key_heads(layer)? == 0,
            Placement::BetweenAttention => {
                !ends_period(layer, self.file.count("full_attention_interval")?.unwrap_or(4))
            }
        })
    }

    /// `n_embd_r` and `n_embd_s`
    fn state(&self, kind: Recurrence) -> Result<State, Unknown> {
        let file = self.file;
        let groups = match kind {
            Recurrence::Rwkv6 | Recurrence::Rwkv7 => {
                let recent = file.count("token_shift_count")?.unwrap_or(2) * self.width;
                return Ok(State { recent, summary: file.required("wkv.head_size")? * self.width });
            }
            Recurrence::ShortConvolution => {
                return Ok(State { recent: (file.required("shortconv.l_cache")? - 1).max(0) * self.width, summary: 0 });
            }
            Recurrence::Mamba => 0,
            Recurrence::Mamba2 | Recurrence::DeltaNet | Recurrence::DeltaNetRepeated => {
                file.required("ssm.group_count")?
            }
        };
        let (inner, state_size) = (file.required("ssm.inner_size")?, file.required("ssm.state_size")?);
        let channels = checked_count("width of a convolution", inner + 2 * groups * state_size)?;
        Ok(State { recent: (file.required("ssm.conv_kernel")? - 1).max(0) * channels, summary: state_size * inner })
    }
}

fn window(file: File, windows: Windows, depth: usize) -> Result<Option<i64>, Unknown> {
    const KEY: &str = "attention.sliding_window";
    Ok(match windows {
        Windows::Never => None,
        Windows::Required { .. } => Some(file.required(KEY)?),
        Windows::IfStated { .. } | Windows::AllIfStated => file.count(KEY)?.filter(|&tokens| tokens > 0),
        Windows::Defaulted { depth: Some(sliding), .. } if depth != sliding => None,
        Windows::Defaulted { .. } => Some(file.count(KEY)?.unwrap_or(4096)),
    })
}

/// Whether a layer is the last of its run of `period`. None is if the period is 0.
fn ends_period(layer: usize, period: i64) -> bool {
    (layer as i64 + 1).checked_rem(period) == Some(0)
}
