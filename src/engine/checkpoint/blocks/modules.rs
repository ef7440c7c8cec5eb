//! The small blocks: projections, norms, activations and MLPs.

use super::run::Run;
use super::tape::{Tensor, shape};
use crate::engine::Dtype;
use crate::engine::checkpoint::style::{Kernel, Mlp, Norm, Output, ScoreBias, Wiring};

pub(super) const F32: Dtype = Dtype::Float32;

impl Run<'_> {
    pub fn linear(&mut self, x: &Tensor, name: &str, width: i64, has_bias: bool) -> Tensor {
        self.matrix(x.dtype, &[x.width(), width]);
        self.parameter(x.dtype, &[if has_bias { width } else { 0 }]);
        self.tally.current.projections.add([1, x.width(), width]);
        let _scratch = self.kernel_scratch(x, width);
        self.tape.module("Linear", name, &[x], x.dtype, &x.shape_with(width))
    }

    /// What a projection to this width holds while it makes its result.
    pub fn kernel_scratch(&self, x: &Tensor, width: i64) -> Vec<Tensor> {
        match self.mode.kernel {
            Kernel::Plain => Vec::new(),
            Kernel::Narrowing => vec![x.map("Cast")],
            Kernel::Rounding => {
                let _steps = ["Div", "Clamp", "Round", "Cast"].map(|op| x.map(op));
                vec![x.map("Mul")]
            }
            Kernel::Unpacking => {
                let matrix = x.make("Unpack", F32, &shape![2_i64, x.width(), width]);
                vec![matrix, x.map("Cast"), x.resized("MatMul", F32, width)]
            }
        }
    }

    pub fn norm(&mut self, x: &Tensor, name: &str) -> Tensor {
        let vectors = match self.style.norm {
            Norm::Unweighted => 0,
            Norm::Layer => 2,
            Norm::Rms | Norm::WideRms | Norm::LayerWithoutBias | Norm::Centered => 1,
        };
        self.vector(vectors * x.width());
        self.normalize(x, name, self.style.norm)
    }

    /// A norm whose weights the caller counts.
    pub fn normalize(&self, x: &Tensor, name: &str, norm: Norm) -> Tensor {
        let dtype = self.mode.dtype;
        let op = if matches!(norm, Norm::Rms | Norm::WideRms) { "RMSNorm" } else { "LayerNorm" };
        let result = |input: &Tensor| self.tape.module(op, name, &[input], dtype, &x.shape);
        if self.mode.is_fused || matches!(norm, Norm::Layer | Norm::LayerWithoutBias) {
            return result(x);
        }
        let mut wide = x.to(F32);
        match norm {
            Norm::Centered => wide = wide.map("Sub").then("Mul"),
            _ => wide = wide.map("Mul"),
        }
        match norm {
            Norm::WideRms | Norm::Centered => result(&wide.map("Mul")),
            _ => result(&wide.to(dtype)),
        }
    }

    pub fn activate(&mut self, x: &Tensor) -> Tensor {
        let activation = self.model.activation;
        self.vector(activation.parameters);
        let steps = if self.mode.is_fused { 1 } else { activation.tensors };
        let _terms: Vec<_> = (1..steps).map(|_| x.map("Mul")).collect();
        x.map(activation.op)
    }

    /// What the layer goes on referring to is added to `named`.
    pub fn mlp(&mut self, x: &Tensor, width: i64, named: &mut Vec<Tensor>) -> Tensor {
        let has_bias = self.model.biases.mlp;
        let mut locals = Vec::new();
        let mut inner;
        match self.style.mlp {
            Mlp::Plain => {
                inner = self.linear(x, "up_proj", width, has_bias);
                inner = self.activate(&inner);
            }
            Mlp::Gated | Mlp::NamedGate => {
                inner = self.linear(x, "gate_proj", width, has_bias);
                let is_named = self.style.mlp == Mlp::NamedGate;
                locals.extend(is_named.then(|| inner.clone()));
                inner = self.activate(&inner);
                let up = self.linear(x, "up_proj", width, has_bias);
                if is_named {
                    locals.extend([inner.clone(), up.clone()]);
                }
                inner = inner * up;
            }
            Mlp::FusedGate => {
                let half = self.linear(x, "gate_up_proj", 2 * width, has_bias).narrow(width);
                inner = self.activate(&half) * &half;
                locals.push(half);
            }
        }
        if self.style.output == Output::Normed {
            inner = self.norm(&inner, "inner_norm");
        }
        // T5 keeps this projection in float32 in a model of float16, whose range is too small for it.
        if self.style.score_bias == ScoreBias::Relative && inner.dtype == Dtype::Float16 {
            inner = inner.to(F32);
        }
        named.extend((self.style.wiring == Wiring::AfterSum).then(|| inner.clone()));
        self.linear(&inner, "down_proj", x.width(), has_bias)
    }
}
