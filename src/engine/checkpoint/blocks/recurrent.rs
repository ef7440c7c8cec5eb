//! Layers with a state of a fixed size, as transformers runs them without the packages that have kernels for them.

use super::modules::F32;
use super::run::{Phase, Run, Step};
use super::tape::{Tensor, shape};
use crate::engine::checkpoint::architecture::{GatedDelta, Recurrence, StateSpace};
use crate::engine::error::Result;
use crate::engine::{Dtype, Size};

/// The tokens that the gated delta rule takes at once.
const DELTA_CHUNK: i64 = 64;

impl Run<'_> {
    pub fn recurrent(&mut self, x: &Tensor, recurrence: &Recurrence, step: &Step) -> Result<Tensor> {
        let input = self.masked(x);
        let mut locals = Vec::new();
        let (mixed, has_bias) = match *recurrence {
            Recurrence::ShortConvolution { kernel, has_bias } => {
                let third = self.linear(&input, "in_proj", 3 * x.width(), has_bias).narrow(x.width());
                let convolved = self.convolve(&third.map("Mul"), kernel, has_bias)?;
                let gated = &convolved * &third;
                locals.extend([third, convolved]);
                (if self.mode.is_fused { gated } else { gated.then("Contiguous") }, has_bias)
            }
            Recurrence::GatedDelta(delta) => (self.gated_delta(&input, &delta, step, &mut locals)?, false),
            Recurrence::Mamba(space) => (self.mamba(&input, &space, step, &mut locals)?, space.has_bias),
            Recurrence::Mamba2(space) => (self.mamba2(&input, &space, step, &mut locals)?, space.has_bias),
            Recurrence::Rwkv { .. } => {
                (self.linear(&input, "in_proj", 4 * x.width(), false).resized("Wkv", x.dtype, x.width()), false)
            }
        };
        self.keep_state(recurrence, step, &mixed);
        Ok(self.linear(&mixed, "out_proj", x.width(), has_bias))
    }

    /// With zeros for the padding.
    fn masked(&self, x: &Tensor) -> Tensor {
        if self.mode.is_fused { x.clone() } else { x.map("Mul") }
    }

    /// A causal convolution of each channel.
    fn convolve(&mut self, x: &Tensor, kernel: i64, has_bias: bool) -> Result<Tensor> {
        self.matrix(x.dtype, &[x.width(), kernel]);
        self.vector(if has_bias { x.width() } else { 0 });
        if self.mode.is_fused {
            return Ok(x.map("Conv"));
        }
        // The state, or zeros, are put before the tokens, and the result is as long.
        let padded = shape![self.batch, self.cx.add(x.tokens(), &(2 * kernel).into())?, x.width()];
        let _state = x.make("Pad", x.dtype, &shape![self.batch, 2 * kernel, x.width()]);
        Ok(x.make("Conv", x.dtype, &padded).view(&x.shape))
    }

    /// Where a fused run has one op for a scan, and an eager one advances the state by a token.
    ///
    /// A step holds so many `copies` of a state of this shape. Absent for an eager prefill, which differs for each block.
    fn short_scan(&self, inputs: [&Tensor; 2], width: i64, copies: [i64; 3], step: &Step) -> Option<Tensor> {
        let [x, gate] = inputs;
        if self.mode.is_fused {
            return Some(self.tape.op("Scan", &inputs, x.dtype, &x.shape_with(width)));
        }
        (step.phase == Phase::Decoding).then(|| {
            let _states = x.make("Mul", F32, &shape![self.batch, copies[0], copies[1], copies[2]]);
            let _vectors = gate.resized("Mul", F32, 8 * x.width());
            x.resized("Scan", x.dtype, width)
        })
    }

    /// A float32 tensor for each whole chunk of tokens, padding included, with so many elements for each token.
    fn chunked(&self, x: &Tensor, chunks: &Size, chunk: i64) -> impl Fn(&'static str, i64) -> Tensor + use<> {
        let (x, batch, chunks) = (x.clone(), self.batch.clone(), chunks.clone());
        move |op, width| x.make(op, F32, &shape![batch, chunks, chunk, width])
    }

    fn gated_delta(&mut self, x: &Tensor, delta: &GatedDelta, step: &Step, locals: &mut Vec<Tensor>) -> Result<Tensor> {
        let &GatedDelta { key_size, value_heads: heads, value_size, kernel, .. } = delta;
        let (keys, values) = (heads * key_size, heads * value_size);
        self.vector(2 * heads + value_size);
        let mut mixed = self.linear(x, "in_proj_qkv", delta.convolved_width(), false);
        let gate = self.linear(x, "in_proj_z", values, false);
        let rates = self.linear(x, "in_proj_ba", 2 * heads, false);
        if delta.is_interleaved && !self.mode.is_fused {
            locals.extend([mixed.clone(), gate.map("Reshape")]);
        }
        mixed = self.convolve(&mixed, kernel, false)?;
        mixed = mixed.map("Silu");
        locals.extend([gate.clone(), mixed.clone(), rates.clone()]);
        if let Some(output) = self.short_scan([&mixed, &rates], values, [3, key_size, values], step) {
            return Ok(output * &gate);
        }
        let _decay = rates.resized("Softplus", F32, 6 * heads);
        let wide = self.chunked(&mixed, &self.cx.ceiling(x.tokens(), &DELTA_CHUNK.into())?, DELTA_CHUNK);
        let states = |count: i64| mixed.make("Mul", F32, &shape![self.batch, count, key_size, values]);
        // Queries, keys, and three products of the keys; values, two products of them, and the output; and three
        // tables of each token with the others of its chunk.
        let _terms = [wide("Mul", 5 * keys), wide("Mul", 4 * values), wide("MatMul", 3 * heads * DELTA_CHUNK)];
        locals.push(states(1));
        drop(wide("Mul", keys.max(heads * DELTA_CHUNK)));
        let _one_chunk = mixed.make("MatMul", F32, &shape![self.batch, 4 * DELTA_CHUNK, values]);
        drop(states(3));
        Ok(gate.map("Cast"))
    }

    fn mamba(&mut self, x: &Tensor, space: &StateSpace, step: &Step, locals: &mut Vec<Tensor>) -> Result<Tensor> {
        let &StateSpace { width, state, kernel, steps: rank, .. } = space;
        self.matrix(x.dtype, &[width, state]);
        self.vector(width + if space.has_norms { rank + 2 * state } else { 0 });
        let half = self.linear(x, "in_proj", 2 * width, space.has_bias).narrow(width);
        let mut inner = self.convolve(&half, kernel, space.has_convolution_bias)?;
        inner = inner.map("Silu");
        inner = self.masked(&inner);
        let narrow = self.linear(&inner, "x_proj", rank + 2 * state, false);
        let time_step = self.linear(&narrow.narrow(rank), "dt_proj", width, true);
        locals.extend([half.clone(), inner.clone(), time_step.clone()]);
        if let Some(output) = self.short_scan([&inner, &time_step], width, [7, state, width], step) {
            return Ok(output * &half);
        }
        let _normed = narrow.map("RMSNorm");
        let _softplus = time_step.map("Softplus");
        // The decay, the input's weight and their product, for every token and every element of the state.
        let _terms = inner.make("Mul", F32, &shape![self.batch, x.tokens(), 3 * state, width]);
        let _states = inner.make("Mul", F32, &shape![self.batch, 3 * state, width]);
        let _decay_rates = inner.make("Exp", F32, &shape![3 * state, width]);
        let _outputs = [inner.map("MatMul"), inner.map("Stack"), inner.resized("Mul", F32, 2 * width)];
        Ok(inner.map("Cast"))
    }

    fn mamba2(&mut self, x: &Tensor, space: &StateSpace, step: &Step, locals: &mut Vec<Tensor>) -> Result<Tensor> {
        let &StateSpace { width, state, kernel, steps: heads, chunk, .. } = space;
        self.vector(3 * heads + if space.has_norms { width } else { 0 });
        let projected = self.linear(x, "in_proj", width + space.convolved_width() + heads, space.has_bias);
        let mut inner =
            self.convolve(&projected.narrow(space.convolved_width()), kernel, space.has_convolution_bias)?;
        inner = inner.map("Silu");
        inner = self.masked(&inner);
        locals.extend([projected.clone(), inner.clone()]);
        if let Some(output) = self.short_scan([&inner, &projected], width, [7, state, width], step) {
            return Ok(output * &projected);
        }
        let chunks = self.cx.ceiling(x.tokens(), &chunk.into())?;
        let borders = self.cx.add(&chunks, &Size::ONE)?;
        let wide = self.chunked(&inner, &chunks, chunk);
        let states = |op, count: &Size| inner.make(op, F32, &shape![self.batch, count, state, width]);
        let (matrix, pairs) = (heads * state, heads * chunk);
        // Each `einsum` copies its operands. First the input twice, both matrices for each head, and the decay.
        let mut terms = vec![wide("Pad", 2 * width + 2 * matrix + 8 * heads), wide("Exp", pairs)];
        terms.push(inner.make("Tril", Dtype::Bool, &shape![3 * chunk, chunk]));
        terms.push(wide("MatMul", pairs));
        drop(wide("Contiguous", 2 * matrix));
        terms.extend([wide("Mul", pairs), wide("MatMul", width)]);
        drop(wide("Contiguous", pairs + width));
        // The state at each border between chunks.
        terms.extend([wide("Mul", matrix), states("MatMul", &borders)]);
        drop(wide("Contiguous", matrix + width));
        terms.push(states("Zeros", &Size::ONE));
        terms.push(inner.make("Exp", F32, &shape![self.batch, 3 * heads, borders, borders]));
        drop([states("Contiguous", &borders), states("MatMul", &borders)]);
        terms.push(wide("MatMul", width));
        drop([wide("Contiguous", matrix), states("Contiguous", &chunks)]);
        terms.push(wide("Add", 3 * width));
        drop(terms);
        // The last state is a view of them all.
        locals.push(states("MatMul", &borders));
        let _norm = inner.resized("RMSNorm", F32, 4 * width);
        Ok(inner.resized("Cast", x.dtype, width))
    }
}
