//! Runs one subset of Python, for sizes, conditions, tensors and programs.

mod builtins;
mod control;
mod declarer;
mod evaluation;
mod expression;
mod floats;
mod functions;
mod input;
mod interpreter;
mod layer_table;
mod layers;
mod literal;
mod logic;
mod names;
mod operators;
mod postfix;
mod predefined;
mod program;
mod sequences;
mod statements;
mod trace;

pub(crate) use evaluation::{Evaluation, RunOptions, evaluate};
pub(crate) use expression::{parse_condition, parse_dimension, parse_size, parse_stated_size, size_argument};
pub(crate) use input::TensorInput;
