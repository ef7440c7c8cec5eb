//! MLPs, and mixtures of experts.

use super::builder::{Builder, Built};
use crate::engine::memory::llama_cpp::architectures::Routing;
use crate::engine::memory::llama_cpp::file::Unknown;
use crate::engine::memory::llama_cpp::ggml::Tensor;

/// `LLAMA_MAX_EXPERTS`
const MAX_EXPERTS: i64 = 512;

/// The experts that each token goes to.
#[derive(Clone, Copy)]
struct Choice {
    experts: Tensor,
    weights: Tensor,
}

impl Builder<'_> {
    pub fn feed_forward(&mut self, input: Tensor) -> Built {
        if !self.has("ffn_gate_inp") {
            return self.mlp("", input);
        }
        let routed = self.experts(input)?;
        if !self.has("ffn_up_shexp") {
            return Ok(routed);
        }
        let mut shared = self.mlp("_shexp", input)?;
        if self.has("ffn_gate_inp_shexp") {
            let mut gate = self.graph.fresh(1, &[input]);
            if self.model.file.architecture == "qwen2moe" {
                // Its sigmoid is written as silu(x) / x.
                let silu = self.graph.elementwise([gate]);
                gate = self.graph.elementwise([silu, gate]);
            }
            shared = self.graph.elementwise([shared, gate]);
        }
        Ok(self.graph.elementwise([routed, shared]))
    }

    /// `build_ffn`, over the weights whose names end in `suffix`.
    fn mlp(&mut self, suffix: &str, input: Tensor) -> Built {
        let [up, gate, down] = ["up", "gate", "down"].map(|part| format!("ffn_{part}{suffix}"));
        let width = self.matrix(&down)?.inputs;
        let mut hidden = self.linear(&up, input)?;
        if self.has(&gate) {
            let gate = self.linear(&gate, input)?;
            hidden = self.graph.fresh(width, &[gate, hidden]);
        } else if hidden.width != width {
            // The gate is the other half of `up`.
            hidden = self.graph.fresh(width, &[hidden]);
        }
        self.linear(&down, hidden)
    }

    /// `build_moe_ffn`
    fn experts(&mut self, input: Tensor) -> Built {
        let choice = self.choose_experts(input)?;
        self.graph.run(choice.weights);
        let used = choice.experts.width;
        let width = used * self.matrix("ffn_down_exps")?.inputs;
        let hidden = if self.has("ffn_gate_up_exps") {
            let both = self.expert_linear("ffn_gate_up_exps", input, choice)?;
            self.graph.fresh(width, &[both])
        } else if self.has("ffn_gate_exps") {
            let gate = self.expert_linear("ffn_gate_exps", input, choice)?;
            let up = self.expert_linear("ffn_up_exps", input, choice)?;
            self.graph.fresh(width, &[gate, up])
        } else {
            self.expert_linear("ffn_up_exps", input, choice)?
        };
        let results = self.expert_linear("ffn_down_exps", hidden, choice)?;
        let one_result = self.graph.elementwise([results, choice.weights]).part(input.width);
        // The first sum takes a buffer, and the others are added to it.
        let sum = self.copy(one_result);
        self.graph.run(if used > 1 { sum } else { one_result });
        Ok(sum)
    }

    fn expert_linear(&mut self, name: &str, input: Tensor, choice: Choice) -> Built {
        let width = choice.experts.width * self.matrix(name)?.outputs;
        let product = self.graph.fresh(width, &[input, choice.experts]);
        if !self.has_tensor(&format!("{name}.scale")) {
            return Ok(product);
        }
        let scales = self.graph.fresh(self.matrix("ffn_gate_inp")?.outputs, &[]);
        let chosen_scales = self.graph.fresh(choice.experts.width, &[scales, choice.experts]);
        Ok(self.graph.elementwise([product, chosen_scales]))
    }

    fn choose_experts(&mut self, input: Tensor) -> Result<Choice, Unknown> {
        let file = self.model.file;
        let used = file.required("expert_used_count")?;
        if !(1..=MAX_EXPERTS).contains(&used) {
            return Err(format!("it uses {used} experts, and llama.cpp takes from 1 to {MAX_EXPERTS}"));
        }
        let scores = self.linear("ffn_gate_inp", input)?;
        let mut ranked = if self.has_tensor("exp_probs_b.bias") { self.graph.elementwise([scores]) } else { scores };
        if let Some(groups @ 2..) = file.count("expert_group_count")? {
            ranked = self.within_best_groups(ranked, groups, file.required("expert_group_used_count")?);
        }
        // A top-k is a view of a whole sort.
        let experts = self.copy(ranked).part(used);
        let mut weights = self.graph.fresh(used, &[scores, experts]);
        let is_normalized = match self.model.architecture.routing {
            Routing::Unchanged => false,
            Routing::Normalized => true,
            Routing::Stated => file.flag("expert_weights_norm").unwrap_or(false),
            Routing::Softmax => {
                weights = self.graph.elementwise([weights.reshaped()]).reshaped();
                false
            }
        };
        if is_normalized {
            let sum = self.graph.fresh(1, &[weights]);
            weights = self.graph.elementwise([weights.reshaped(), sum.reshaped()]).reshaped();
        }
        const SCALE: &str = "expert_weights_scale";
        if file.has_factor(SCALE) && file.key(SCALE).is_some_and(|scale| scale.as_f64() != Some(1.0)) {
            weights = self.graph.elementwise([weights]);
        }
        Ok(Choice { experts, weights })
    }

    /// Masks the scores of all but the best groups of experts. A group's score is the sum of its two best.
    fn within_best_groups(&mut self, scores: Tensor, groups: i64, used_groups: i64) -> Tensor {
        let sorted = self.copy(scores);
        let two_best = self.graph.fresh(2 * groups, &[scores, sorted]);
        let group_scores = self.graph.fresh(groups, &[two_best]);
        let best_groups = self.copy(group_scores);
        let kept = self.graph.fresh(scores.width / groups * used_groups, &[scores, best_groups]);
        let masked = self.graph.elementwise([scores.reshaped()]);
        self.graph.store(&[kept, best_groups, masked]);
        masked
    }
}
