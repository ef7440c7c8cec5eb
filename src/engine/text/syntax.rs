//! The syntax tree. Chains of operators and calls are flat, so only nesting makes it deep.

use crate::engine::error::{Error, Reason};

/// Line and column, counted from 1, in characters.
pub(super) type Position = (u32, u32);

pub(super) fn syntax_error(position: Position, message: impl Into<String>) -> Error {
    Error::new(Reason::Syntax, message).at(position)
}

pub(super) enum Statement<'a> {
    /// `a = b = value`, or with no targets an expression.
    Assign(Vec<Expr<'a>>, Expr<'a>),
    /// `target += value`
    Update(Expr<'a>, Operator, Expr<'a>),
    /// With its message, if that is a plain string.
    Assert(Position, Expr<'a>, Option<String>),
    Return(Expr<'a>),
}

pub(super) struct Expr<'a> {
    pub position: Position,
    pub kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    Int(i128),
    Float,
    Text(String),
    Bool(bool),
    None,
    Ellipsis,
    Name(&'a str),
    /// `?`, or the nothing before `<=25`.
    Unnamed,
    Tuple(Vec<Expr<'a>>),
    List(Vec<Expr<'a>>),
    Starred(Box<Expr<'a>>),
    Slice(Box<[Option<Expr<'a>>; 3]>),
    Negate(Box<Expr<'a>>),
    Not(Box<Expr<'a>>),
    /// Applied from left to right.
    Arithmetic(Box<Expr<'a>>, Vec<(Operator, Position, Expr<'a>)>),
    Comparison(Box<Expr<'a>>, Vec<(Comparator, Position, Expr<'a>)>),
    And(Vec<Expr<'a>>),
    Or(Vec<Expr<'a>>),
    Postfix(Box<Expr<'a>>, Vec<Suffix<'a>>),
}

pub(super) enum Suffix<'a> {
    Attribute(Position, &'a str),
    Call(Position, Vec<Argument<'a>>),
    /// `x[a, b]` has one index, a tuple.
    Index(Position, Expr<'a>),
}

pub(super) struct Argument<'a> {
    pub keyword: Option<&'a str>,
    pub value: Expr<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    Remainder,
    Power,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    NotIn,
    Is,
    IsNot,
}

impl Comparator {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
            Self::In => "in",
            Self::NotIn => "not in",
            Self::Is => "is",
            Self::IsNot => "is not",
        }
    }
}

impl<'a> Expr<'a> {
    /// The items of a tuple or list, or else the expression alone.
    pub fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::Tuple(items) | Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Whether it can index a tensor but cannot be a size.
    pub fn is_only_an_index(&self) -> bool {
        matches!(self.kind, Kind::Slice(_) | Kind::Ellipsis | Kind::None)
    }

    /// The expressions directly inside this one.
    pub fn children(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Tuple(items) | Kind::List(items) | Kind::And(items) | Kind::Or(items) => items.iter().collect(),
            Kind::Starred(inner) | Kind::Negate(inner) | Kind::Not(inner) => vec![inner],
            Kind::Slice(ends) => ends.iter().flatten().collect(),
            Kind::Arithmetic(first, rest) => [&**first].into_iter().chain(rest.iter().map(|(.., next)| next)).collect(),
            Kind::Comparison(first, rest) => [&**first].into_iter().chain(rest.iter().map(|(.., next)| next)).collect(),
            Kind::Postfix(base, suffixes) => {
                [&**base].into_iter().chain(suffixes.iter().flat_map(Suffix::operands)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// `a` or `a.b.c`, as one name.
    pub fn dotted_name(&self) -> Option<String> {
        match &self.kind {
            Kind::Name(name) => Some((*name).to_owned()),
            Kind::Postfix(base, suffixes) => {
                suffixes.iter().try_fold(base.dotted_name()?, |path, suffix| match suffix {
                    Suffix::Attribute(_, name) => Some(path + "." + name),
                    _ => None,
                })
            }
            _ => None,
        }
    }
}

impl<'a> Suffix<'a> {
    pub fn operands(&self) -> impl Iterator<Item = &Expr<'a>> {
        let (arguments, index) = match self {
            Self::Attribute(..) => (&[][..], None),
            Self::Call(_, arguments) => (arguments.as_slice(), None),
            Self::Index(_, index) => (&[][..], Some(index)),
        };
        arguments.iter().map(|argument| &argument.value).chain(index)
    }
}
