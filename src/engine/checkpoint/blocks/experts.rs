//! Mixtures of experts.

use super::modules::F32;
use super::run::Run;
use super::tape::{Tensor, shape};
use crate::engine::Dtype;
use crate::engine::checkpoint::architecture::Experts;
use crate::engine::checkpoint::style::{Kernel, Routing};

/// The most float32 tensors with an element for each expert that a router holds at once.
const ROUTER_TENSORS: i64 = 6;
/// Likewise for the int64 tensors with an element for each choice, which sort the tokens by expert and back.
const SORTING_TENSORS: i64 = 6;

impl Run<'_> {
    /// `shared_width` is that of the MLP that every token passes, or 0.
    pub fn mixture(&mut self, x: &Tensor, experts: &Experts, shared_width: i64) -> Tensor {
        if shared_width == 0 {
            return self.routed(x, experts);
        }
        // Families differ in which of the two comes first, so each counts with the other's result beside it.
        let routed_first = (!self.mode.is_fused).then(|| x.map("Experts"));
        let shared = self.mlp(x, shared_width, &mut Vec::new());
        drop(routed_first);
        if self.style.routing == Routing::BesideDense {
            self.vector(x.width() + experts.count);
            let shared_normed = self.norm(&shared, "shared_norm");
            let mut routed = self.norm(x, "experts_input_norm");
            routed = self.routed(&routed, experts);
            return self.norm(&routed, "experts_norm") + &shared_normed;
        }
        let routed = self.routed(x, experts);
        if experts.gates_shared {
            let gate = self.linear(x, "shared_gate", 1, false);
            return &routed + shared * gate;
        }
        &routed + &shared
    }

    fn routed(&mut self, x: &Tensor, experts: &Experts) -> Tensor {
        let &Experts { count, chosen, width, .. } = experts;
        let (dtype, hidden, router) = (x.dtype, x.width(), self.style.router);
        self.matrix(if router.has_float32_weight { F32 } else { dtype }, &[count, hidden]);
        self.parameter(F32, &[if router.has_offsets { count } else { 0 }]);
        self.matrix(dtype, &[count, 3 * width, hidden]);
        for _ in ["gate", "up", "down"] {
            self.tally.current.experts.add([count, width, hidden]);
        }
        if self.style.routing == Routing::Clamped {
            self.parameter(dtype, &[count, 2 * width + hidden + 1]);
        }
        if self.mode.is_fused {
            let logits = self.tape.module("Linear", "router", &[x], dtype, &x.shape_with(count));
            let each = shape![x.shape[0], x.tokens(), chosen, width];
            let inner = self.tape.module("Experts", "experts.gate_up_proj", &[x, &logits], dtype, &each);
            return self.tape.module("Experts", "experts.down_proj", &[&inner, &logits], dtype, &x.shape);
        }
        let _logits = {
            let _widened = router.has_float32_weight.then(|| [x.to(F32), x.make("Cast", F32, &shape![count, hidden])]);
            let _choosing = x.resized("TopK", F32, ROUTER_TENSORS * count);
            x.resized("Linear", F32, count)
        };
        let _sorting = x.resized("Sort", Dtype::Int64, SORTING_TENSORS * chosen);
        if self.style.routing == Routing::ToAll {
            let inputs = x.make("Repeat", dtype, &shape![x.shape[0], x.tokens(), count, hidden]).then("Mul");
            let half = inputs.resized("MatMul", dtype, 2 * width).narrow(width);
            let inner = self.activate(&half) * &half;
            let outputs = inner.resized("MatMul", dtype, hidden);
            return outputs.make("Sum", dtype, &x.shape);
        }
        self.grouped(x, experts)
    }

    /// transformers' `grouped_mm_experts_forward`.
    fn grouped(&mut self, x: &Tensor, &Experts { chosen, width, .. }: &Experts) -> Tensor {
        let (dtype, hidden) = (x.dtype, x.width());
        let is_clamped = self.style.routing == Routing::Clamped;
        let sorted = x.make("Gather", dtype, &shape![x.shape[0], x.tokens(), chosen, hidden]);
        // Packed experts keep their outputs while they weigh them, or run one at a time on up to all the tokens.
        let _packed = matches!(self.mode.kernel, Kernel::Narrowing | Kernel::Unpacking)
            .then(|| (sorted.map("Mul"), self.kernel_scratch(x, hidden.max(2 * width))));
        let biases_of = |width| is_clamped.then(|| sorted.resized("Gather", dtype, width));
        let first_biases = biases_of(2 * width);
        let mut rows = sorted.resized("GroupedMatMul", dtype, 2 * width).narrow(width);
        rows = if is_clamped {
            let (gate, up) = (rows.map("Clamp"), rows.map("Clamp"));
            let opened = &gate * gate.map("Mul").then("Sigmoid");
            up.map("Add") * &opened
        } else {
            self.activate(&rows) * &rows
        };
        let _second_biases = biases_of(hidden);
        drop(first_biases);
        rows = rows.resized("GroupedMatMul", dtype, hidden);
        rows = rows.map("Gather");
        let mixing_dtype = if self.style.router.has_float32_scores { F32 } else { dtype };
        let sum = rows.make("Mul", mixing_dtype, &rows.shape).make("Sum", mixing_dtype, &x.shape);
        sum.to(dtype)
    }
}
