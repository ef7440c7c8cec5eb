//! What llama.cpp takes beside the weights, the cache and the compute buffer. Each term is on the safe side.

use super::cache::Cells;
use super::file::Unknown;
use super::model::Model;

/// The libraries, the threads' stacks and the kernels' tiles.
const PROCESS_BYTES: i64 = 96 << 20;
/// For each token of the vocabulary: its text, its merges and their tables.
const TOKENIZER_BYTES: i64 = 640;
/// For each weight: the descriptions of its ops, in the graphs and the scheduler.
const GRAPH_BYTES: i64 = 8 << 10;
/// For each cell, `llama_kv_cells` has its position, its sequences, and a node in each of two trees.
const CELL_BYTES: i64 = 160;
/// A build with BLAS hands it each product that has this many rows or more.
const LEAST_BLAS_ROWS: i64 = 32;

/// Tables whose rows are looked up.
const TABLES: &[&str] = &["token_embd", "per_layer_token_embd", "position_embd"];

/// The bytes, as a formula in `batch` and `seq`.
pub(super) fn formula(model: &Model, cells: Cells, chunk: i64) -> Result<String, Unknown> {
    let file = model.file;
    let embedding = file.matrix("token_embd")?;
    let vocabulary = embedding.outputs;
    let fixed = PROCESS_BYTES + TOKENIZER_BYTES * vocabulary + GRAPH_BYTES * file.tensors.len() as i64;
    let mut terms = vec![fixed.to_string(), format!("4*{vocabulary}*batch")];

    if model.attention_layers().next().is_some() {
        terms.push(format!("{CELL_BYTES}*batch*{}", cells.formula(false)));
    }
    if model.window.is_some() {
        terms.push(format!("{CELL_BYTES}*batch*{}", cells.formula(true)));
    }
    // A tied head is loaded again if it is repacked.
    if !file.has("output")
        && let Some(Ok(bytes)) = file.tensors.get("token_embd.weight").map(|tensor| tensor.nbytes())
    {
        terms.push(bytes.to_string());
    }

    let Scratch { token_bytes, matrix_bytes } = Scratch::of(model)?;
    terms.push(format!("{token_bytes}*({chunk} + batch - 1)"));
    terms.push(matrix_bytes.to_string());
    // The head has one row for each sequence.
    let more_for_head = (4 * vocabulary * embedding.inputs - matrix_bytes).max(0);
    terms.push(format!("{more_for_head}*min(batch // {LEAST_BLAS_ROWS}, 1)"));
    Ok(terms.join(" + "))
}

/// The work buffers of matrix products, each as large as its largest use.
#[derive(Default)]
struct Scratch {
    /// The CPU's kernels convert a step's input to the weights' type, in at most 2 bytes an element.
    token_bytes: i64,
    /// BLAS takes a whole matrix in float32.
    matrix_bytes: i64,
}

impl Scratch {
    fn of(model: &Model) -> Result<Self, Unknown> {
        let file = model.file;
        let used_experts = file.count("expert_used_count")?.unwrap_or(0);
        // Each expert has room to list every token in every slot.
        let routing_bytes = 8 * used_experts * file.count("expert_count")?.unwrap_or(0);
        let mut most = Self::default();
        for name in file.tensors.keys().filter_map(|name| name.strip_suffix(".weight")) {
            if name == "output" || TABLES.contains(&name) {
                continue;
            }
            let matrix = file.matrix(name)?;
            if name.ends_with("_exps") {
                most.token_bytes = most.token_bytes.max(2 * used_experts * matrix.inputs + routing_bytes);
            } else {
                most.token_bytes = most.token_bytes.max(2 * matrix.inputs);
                most.matrix_bytes = most.matrix_bytes.max(4 * matrix.inputs * matrix.outputs);
            }
        }
        Ok(most)
    }
}
