//! From queries, keys and values to attention's output: PyTorch's kernel, or every score written out.

use super::modules::F32;
use super::run::{Phase, Run, Step};
use super::tape::{Tensor, shape};
use crate::engine::checkpoint::architecture::Attention;
use crate::engine::checkpoint::style::{ScoreBias, Scores};
use crate::engine::error::Result;
use crate::engine::{Dtype, Size};

/// transformers lets the kernel read grouped keys only for heads up to this size.
const LARGEST_GROUPED_HEAD: i64 = 256;
/// The int64 tensors with an element for each query and key that sorting distances into buckets holds at once.
const BUCKETING_TENSORS: i64 = 7;

/// One call of a kernel.
struct Call<'a> {
    query: &'a Tensor,
    key: &'a Tensor,
    value: &'a Tensor,
    attention: &'a Attention,
    /// The sequences that the mask has rows for.
    masked: Size,
}

impl Call<'_> {
    fn scores(&self, op: &'static str, dtype: Dtype, sequences: &Size, heads: i64) -> Tensor {
        self.query.make(op, dtype, &shape![sequences, heads, self.query.tokens(), self.key.tokens()])
    }

    fn all_scores(&self, op: &'static str, dtype: Dtype) -> Tensor {
        self.scores(op, dtype, &self.query.shape[0], self.attention.heads)
    }

    fn output(&self, op: &'static str, dtype: Dtype) -> Tensor {
        self.query.resized(op, dtype, self.attention.heads * self.attention.value_size)
    }

    /// The keys and the values of so many sequences, with a copy for each head of a group.
    fn repeated(&self, sequences: &Size) -> [Tensor; 2] {
        let &Attention { heads, key_size, value_size, .. } = self.attention;
        let shape = |size: i64| shape![sequences, self.key.tokens(), heads * size];
        [key_size, value_size].map(|size| self.key.make("Repeat", self.query.dtype, &shape(size)))
    }
}

impl Run<'_> {
    pub fn attend(
        &mut self,
        [query, key, value]: [&Tensor; 3],
        attention: &Attention,
        step: &mut Step,
        is_across: bool,
    ) -> Result<Tensor> {
        if self.mode.is_fused {
            let shape = query.shape_with(attention.heads * attention.value_size);
            return Ok(self.tape.module("Attention", "attention", &[query, key, value], query.dtype, &shape));
        }
        let masked = if attention.window.is_some() { self.batch.clone() } else { step.masked.clone() };
        let call = Call { query, key, value, attention, masked };
        if step.score_bias.is_none() {
            step.score_bias = self.score_bias(&call);
        }
        // Across stacks the relative bias is a tensor of zeros.
        let has_zeros = is_across && self.style.score_bias == ScoreBias::Relative;
        let _zeros = has_zeros.then(|| call.scores("Zeros", query.dtype, &Size::ONE, attention.heads));
        match self.style.scores {
            Scores::Sdpa => Ok(self.scaled_dot_product(&call)),
            Scores::Disentangled => Ok(self.disentangled(&call)),
            _ => self.eager(&call, step),
        }
    }

    /// The first layer makes it, and the others share it.
    fn score_bias(&self, call: &Call) -> Option<Tensor> {
        let (dtype, heads) = (call.query.dtype, call.attention.heads);
        match self.style.score_bias {
            ScoreBias::Absent if self.style.scores == Scores::Disentangled => {
                drop(call.scores("Bucketize", Dtype::Int64, &Size::ONE, BUCKETING_TENSORS));
                Some(call.scores("Bucketize", Dtype::Int64, &Size::ONE, 1))
            }
            ScoreBias::Absent => None,
            ScoreBias::Alibi => {
                let keys = self.model.context.map_or_else(|| call.key.tokens().clone(), Size::from);
                let sequences = if self.model.context.is_some() { &Size::ONE } else { &self.batch };
                Some(call.query.make("Mul", F32, &shape![sequences, heads, keys]))
            }
            ScoreBias::MaskedAlibi => Some(call.all_scores("Where", dtype)),
            ScoreBias::Relative | ScoreBias::RelativeForEach => {
                drop(call.scores("Bucketize", Dtype::Int64, &Size::ONE, BUCKETING_TENSORS));
                let _distances_and_buckets = call.scores("Bucketize", Dtype::Int64, &Size::ONE, 2);
                let shared = call.scores("Gather", dtype, &Size::ONE, heads);
                let is_shared = self.style.score_bias == ScoreBias::Relative;
                Some(if is_shared { shared } else { call.all_scores("Expand", dtype) })
            }
        }
    }

    fn scaled_dot_product(&self, call: &Call) -> Tensor {
        let &Attention { heads, key_heads, key_size, value_size, .. } = call.attention;
        let dtype = call.query.dtype;
        // The kernel reads grouped keys unless it has a mask. A lone query is regrouped instead, and one head repeats
        // as a view.
        let is_copied = 1 < key_heads && key_heads < heads && *call.query.tokens() != Size::ONE;
        let sequences = if key_size > LARGEST_GROUPED_HEAD { &self.batch } else { &call.masked };
        let _repeated = is_copied.then(|| call.repeated(sequences));
        let additive = match self.style.score_bias {
            ScoreBias::MaskedAlibi => None,
            ScoreBias::Relative => {
                let _masked = call.scores("Where", dtype, &call.masked, heads);
                Some(call.all_scores("Contiguous", dtype))
            }
            _ => Some(call.scores("Where", dtype, &call.masked, 1)),
        };
        let output = if key_size == value_size {
            let _log_sums = call.query.resized("LogSumExp", F32, heads);
            call.output("Attention", dtype)
        } else {
            self.unfused_dot_product(call)
        };
        drop(additive);
        output.map("Contiguous")
    }

    /// What PyTorch falls back on where no kernel takes the heads' sizes. It computes every score in float32.
    fn unfused_dot_product(&self, call: &Call) -> Tensor {
        let [query, key, value] = [call.query, call.key, call.value].map(|tensor| tensor.to(F32));
        let scaled = query.map("Mul");
        let _causal = call.scores("Where", F32, &Size::ONE, 1);
        let mut scores = {
            let _operands = [key.map("Mul"), scaled.map("Contiguous"), key.map("Contiguous")];
            call.all_scores("MatMul", F32)
        };
        scores = scores.map("Softmax");
        let _weights = scores.to(call.query.dtype);
        let _contiguous = value.map("Contiguous");
        call.output("MatMul", F32).to(call.query.dtype)
    }

    fn disentangled(&self, call: &Call) -> Tensor {
        let (query, heads, buckets) = (call.query, call.attention.heads, self.model.buckets);
        let all_scores = |op| call.all_scores(op, query.dtype);
        let indices = |count| call.scores("Clamp", Dtype::Int64, &Size::ONE, count);
        let mut scores = {
            let _scaled_key = call.key.map("Div");
            all_scores("MatMul")
        };
        let bias = {
            let table =
                |sequences: &Size| query.make("Repeat", query.dtype, &shape![sequences, buckets, query.width()]);
            // The table is projected once as queries and once as keys, and each is copied for every sequence.
            let _projected = [table(&Size::ONE), table(&self.batch), table(&self.batch)];
            let gathered = || {
                let _by_distance = query.resized("MatMul", query.dtype, heads * buckets);
                drop(indices(2));
                (indices(1), all_scores("Gather"))
            };
            let (_of_queries, first) = gathered();
            let sum = first.map("Div").then("Add");
            let (_of_keys, second) = gathered();
            let _scaled = second.map("Div");
            sum
        };
        scores = scores + &bias;
        let _masks = call.scores("Not", Dtype::Bool, &self.batch, 2);
        scores = scores.map("Where");
        let _weights = scores.map("Softmax");
        call.output("MatMul", query.dtype).then("Contiguous")
    }

    fn eager(&self, call: &Call, step: &mut Step) -> Result<Tensor> {
        let Call { query, key, value, attention, .. } = *call;
        let (dtype, kind) = (query.dtype, self.style.scores);
        let mut locals = Vec::new();
        if attention.key_heads < attention.heads {
            locals.extend(call.repeated(&self.batch));
        }
        // A product copies an operand whose heads are interleaved, which those from a cache are not.
        let copy_unless_cached = |tensor: &Tensor| (step.phase == Phase::Encoding).then(|| tensor.map("Contiguous"));
        let score_dtype = if kind == Scores::Float32 { F32 } else { dtype };
        locals.extend([query.to(score_dtype), key.to(score_dtype)]);
        let mut scores = {
            let copied_query = query.make("Contiguous", score_dtype, &query.shape);
            let _copied_key = copy_unless_cached(key);
            locals.extend((kind == Scores::UnmaskedToo).then(|| copied_query.clone()));
            call.all_scores("MatMul", score_dtype)
        };
        locals.extend((kind == Scores::UnmaskedToo).then(|| scores.clone()));
        scores = scores.map("Add");
        let weights = match kind {
            Scores::Sinks => {
                let columns = self.cx.add(key.tokens(), &Size::ONE)?;
                let mut with_sinks =
                    scores.make("Concat", dtype, &shape![self.batch, attention.heads, query.tokens(), columns]);
                let _row_maxima = query.resized("Max", Dtype::Int64, 2 * attention.heads);
                with_sinks = with_sinks.map("Sub");
                locals.push(with_sinks.clone());
                with_sinks.map("Softmax")
            }
            Scores::Float32 => {
                scores = scores.map("Softmax");
                scores.to(dtype)
            }
            Scores::Private => scores.map("Softmax"),
            Scores::Softmax if dtype != Dtype::Float16 => scores.map("Softmax"),
            _ => {
                let wide = scores.to(F32).then("Softmax");
                wide.to(dtype)
            }
        };
        let output = {
            let _copied_value = copy_unless_cached(value);
            call.output("MatMul", dtype)
        };
        let output = output.then("Contiguous");
        if kind != Scores::Private {
            step.attention_weights = Some(weights);
        }
        Ok(output)
    }
}
