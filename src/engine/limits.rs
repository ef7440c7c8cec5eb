//! What the engine refuses with `LIMIT_EXCEEDED`.

/// Dimensions of a tensor.
pub const MAX_RANK: usize = 64;
/// Bytes of a program, a tensor literal or an expression.
pub const MAX_PROGRAM_BYTES: usize = 64 * 1024;
/// Depth of brackets in text, of tuples in tuples, and of `//`, `min` and `max` in an expression.
pub const MAX_NESTING: usize = 32;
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
/// Terms and factors of an expression, those inside `//`, `min` and `max` included.
pub const MAX_EXPRESSION_PARTS: u32 = 2048;
/// Steps of work for one request.
pub const MAX_STEPS: u64 = 4_000_000;
/// Steps that one proof may take before it answers "depends".
pub const MAX_PROOF_STEPS: u64 = 100_000;
