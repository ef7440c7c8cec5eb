//! One small subset of Python for sizes, conditions, tensors and programs.

mod interpreter;
mod lexer;
mod literal;
mod names;
mod operators;
mod parser;
mod postfix;
mod printer;
mod program;
mod sequences;
mod syntax;

pub(crate) use printer::tensor_text;
pub(crate) use program::{Evaluation, Program, evaluate, parse_condition, parse_dimension, parse_size, size_argument};
