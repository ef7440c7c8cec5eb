//! The recurrent block of a family that has one, told by the keys that it declares.

use super::keys::{Config, HEADS, times};
use crate::engine::checkpoint::architecture::{GatedDelta, Recurrence, StateSpace, Unknown};

pub(super) fn recurrence(config: &Config, hidden: i64) -> Result<Recurrence, Unknown> {
    if config.declares("conv_L_cache") {
        let kernel = config.count("conv_L_cache")?;
        return Ok(Recurrence::ShortConvolution { kernel, has_bias: config.is_on("conv_bias") });
    }
    if config.declares("linear_num_value_heads") {
        return gated_delta(config).map(Recurrence::GatedDelta);
    }
    let state = config.one_of(&["mamba_d_state", "state_size"]);
    if !config.declares(state) {
        return Err("it lists a recurrent layer, and its model_type has none".into());
    }
    let expanded = || times("expand", config.count(config.one_of(&["mamba_expand", "expand"]))?, hidden);
    // Mamba takes a stated width over `expand`, with which Falcon Mamba's own config disagrees.
    let is_first_mamba = config.declares("state_size") && !config.declares("chunk_size");
    let width = if is_first_mamba { config.any_count("intermediate_size")? } else { config.optional("mamba_d_ssm")? };
    let common = StateSpace {
        width: width.map_or_else(expanded, Ok)?,
        state: config.count(state)?,
        kernel: config.count(config.one_of(&["mamba_d_conv", "conv_kernel"]))?,
        has_bias: config.is_on("mamba_proj_bias") || config.is_on("use_bias"),
        has_convolution_bias: config.is_on("mamba_conv_bias") || config.is_on("use_conv_bias"),
        ..StateSpace::default()
    };
    let chunk = config.one_of(&["mamba_chunk_size", "chunk_size"]);
    if !config.declares(chunk) {
        let rank = config.optional(config.one_of(&["mamba_dt_rank", "time_step_rank"]))?;
        let steps = rank.unwrap_or((hidden + 15) / 16);
        return Ok(Recurrence::Mamba(StateSpace { steps, has_norms: config.declares("mamba_dt_rank"), ..common }));
    }
    Ok(Recurrence::Mamba2(StateSpace {
        steps: config.count(config.one_of(&["mamba_n_heads", HEADS]))?,
        groups: config.count(config.one_of(&["mamba_n_groups", "n_groups"]))?,
        chunk: config.count(chunk)?,
        has_norms: !config.is_off("mamba_rms_norm"),
        ..common
    }))
}

fn gated_delta(config: &Config) -> Result<GatedDelta, Unknown> {
    Ok(GatedDelta {
        key_heads: config.count("linear_num_key_heads")?,
        key_size: config.count("linear_key_head_dim")?,
        value_heads: config.count("linear_num_value_heads")?,
        value_size: config.count("linear_value_head_dim")?,
        kernel: config.count("linear_conv_kernel_dim")?,
        is_interleaved: config.text("model_type") == Some("qwen3_next"),
    })
}
