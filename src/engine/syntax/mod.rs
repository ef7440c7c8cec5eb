//! Text to a tree, and a tensor to text.

mod expressions;
mod lexer;
mod parser;
mod primaries;
mod printer;
mod statements;
mod tree;

pub(crate) use expressions::parse_expression;
pub(crate) use printer::tensor_text;
pub(crate) use statements::parse_program;
pub(crate) use tree::{
    Argument, Clause, Comparator, Comprehension, Definition, Expr, Kind, Module, Operator, ParameterKind, Position,
    Statement, Suffix, syntax_error,
};
