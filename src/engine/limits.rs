//! What the engine refuses with `LIMIT_EXCEEDED`.

/// Dimensions of a tensor.
pub const MAX_RANK: usize = 64;
/// Bytes of a program, a tensor literal or an expression.
pub const MAX_PROGRAM_BYTES: usize = 64 * 1024;
/// Depth of brackets and prefix operators in text, of tuples in tuples, and of `and` in `or`.
pub const MAX_NESTING: usize = 32;
/// Depth of calls, counting the blocks and expressions around each call.
pub const MAX_CALL_DEPTH: usize = 64;
/// Items in a tuple, those of the tuples inside it included.
pub const MAX_TUPLE_ITEMS: usize = 4096;
/// Symbols in one scope.
pub const MAX_SYMBOLS: usize = 4096;
/// Bytes of a symbol's name.
pub const MAX_SYMBOL_BYTES: usize = 128;
/// Terms of an expression.
pub const MAX_TERMS: usize = 64;
/// Degree of a term.
pub const MAX_DEGREE: u32 = 64;
/// Terms and factors of an expression or condition, inner ones included. Long names and numbers count
/// as several, so that whatever is printed stays under `MAX_PROGRAM_BYTES` and reads back.
pub const MAX_EXPRESSION_PARTS: u32 = 2048;
/// Depth of `//`, `min` and `max` in an expression. Each level prints up to two brackets.
pub const MAX_EXPRESSION_DEPTH: u32 = 14;
/// Steps of work for one request, all questions together. It bounds time: a step takes under 100 ns.
pub const MAX_STEPS: u64 = 10_000_000;
/// Steps of work for one question. It bounds memory too: a step keeps at most about 20 bytes.
pub const MAX_QUESTION_STEPS: u64 = 2_000_000;
/// Steps that one proof may take before it answers "depends".
pub const MAX_PROOF_STEPS: u64 = 60_000;
/// Nodes in a model, those of its subgraphs and functions included.
pub const MAX_GRAPH_NODES: usize = 500_000;
/// Depth of subgraphs and of calls to functions.
pub const MAX_GRAPH_DEPTH: usize = 32;
/// Inputs and outputs of one graph.
pub const MAX_PORTS: usize = 16_384;
/// Elements that a tensor in a graph may claim to store.
pub const MAX_STORED_ELEMENTS: i64 = 1 << 36;
/// Elements of a tensor in a graph whose contents are followed.
pub const MAX_KNOWN_ELEMENTS: usize = 1024;
/// Elements whose values are followed in a whole graph. Past this limit, only lists of sizes are followed.
pub const MAX_LISTED_ELEMENTS: usize = 1 << 20;
/// Elements of a stored tensor of indices whose least and greatest are found.
pub const MAX_INDEX_TABLE_ELEMENTS: usize = 1 << 17;
/// Steps of work for a graph: this base, plus `GRAPH_STEPS_PER_NODE` for each node.
pub const BASE_GRAPH_STEPS: u64 = 20_000_000;
pub const GRAPH_STEPS_PER_NODE: u64 = 1000;
/// Steps that one node may take before its outputs are unknown.
pub const MAX_NODE_STEPS: u64 = 1_000_000;
