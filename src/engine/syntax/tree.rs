//! The syntax tree. Chains of operators and calls are flat, so only nesting makes it deep.

use crate::engine::error::{Error, Reason};

/// Line and column, counted from 1, in characters.
pub(crate) type Position = (u32, u32);

pub(crate) fn syntax_error(position: Position, message: impl Into<String>) -> Error {
    Error::new(Reason::Syntax, message).at(position)
}

pub(crate) struct Module<'a> {
    pub statements: Vec<Statement<'a>>,
    /// Every `def` and `lambda`, at any depth.
    pub definitions: Vec<Definition<'a>>,
}

pub(crate) struct Definition<'a> {
    pub position: Position,
    pub name: &'a str,
    pub parameters: Vec<Parameter<'a>>,
    pub body: Vec<Statement<'a>>,
}

impl Definition<'_> {
    pub fn place_of(&self, name: &str) -> usize {
        self.parameters.iter().take_while(|parameter| parameter.name != name).count()
    }
}

pub(crate) struct Parameter<'a> {
    pub name: &'a str,
    pub kind: ParameterKind,
    pub default: Option<Expr<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ParameterKind {
    Plain,
    /// `*args`
    Rest,
    KeywordOnly,
    /// `**kwargs`
    Keywords,
}

pub(crate) enum Statement<'a> {
    /// `a = b = value`, or with no targets an expression.
    Assign(Vec<Expr<'a>>, Expr<'a>),
    /// `target += value`
    Update(Expr<'a>, Operator, Expr<'a>),
    /// `assert`, with its condition and the strings of its message.
    Assert(Position, Expr<'a>, String),
    /// `raise`, with the exception's class and message.
    Raise(Position, &'a str, String),
    Return(Expr<'a>),
    /// The `if` and each `elif`, and then the `else`.
    If(Vec<(Expr<'a>, Vec<Statement<'a>>)>, Vec<Statement<'a>>),
    For {
        target: Expr<'a>,
        items: Expr<'a>,
        body: Vec<Statement<'a>>,
        otherwise: Vec<Statement<'a>>,
    },
    With(Expr<'a>, Vec<Statement<'a>>),
    /// An index into the module's definitions.
    Define(usize),
    /// Each new name, and the full name that it stands for.
    Import(Vec<(&'a str, String)>),
    Delete(Expr<'a>),
    Break,
    Continue,
    /// The keyword of a statement that is not run. It is refused only if it is reached.
    Refused(Position, &'a str),
}

pub(crate) struct Comprehension<'a> {
    /// For a dict, `key: value` as a slice.
    pub element: Expr<'a>,
    pub clauses: Vec<Clause<'a>>,
    pub is_dict: bool,
}

pub(crate) enum Clause<'a> {
    For(Expr<'a>, Expr<'a>),
    If(Expr<'a>),
}

pub(crate) struct Expr<'a> {
    pub position: Position,
    pub kind: Kind<'a>,
}

pub(crate) enum Kind<'a> {
    Int(i128),
    Float(f64),
    Imaginary,
    Text(String),
    /// The text of an f-string.
    Formatted(String),
    /// A string whose value is not worked out, such as one with an escape. No shape depends on such a string.
    OpaqueText,
    Bool(bool),
    None,
    Ellipsis,
    Name(&'a str),
    /// `?`, or the omitted name in `<=25`.
    Unnamed,
    Tuple(Vec<Expr<'a>>),
    List(Vec<Expr<'a>>),
    /// The entries: each `key: value` as a slice, and each `**others`. Any other item makes it a set.
    Dict(Vec<Expr<'a>>),
    Comprehension(Box<Comprehension<'a>>),
    /// The test, and the values where it holds and where it does not.
    Conditional(Box<[Expr<'a>; 3]>),
    Lambda(usize),
    /// `name := value`
    Named(&'a str, Box<Expr<'a>>),
    Starred(Box<Expr<'a>>),
    DoubleStarred(Box<Expr<'a>>),
    Invert(Box<Expr<'a>>),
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

pub(crate) enum Suffix<'a> {
    Attribute(Position, &'a str),
    Call(Position, Vec<Argument<'a>>),
    /// `x[a, b]` has one index, a tuple.
    Index(Position, Expr<'a>),
}

pub(crate) struct Argument<'a> {
    pub keyword: Option<&'a str>,
    pub value: Expr<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    Remainder,
    Power,
    Divide,
    MatrixMultiply,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparator {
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

    /// Whether the expression can index a tensor but cannot be a size.
    pub fn is_only_an_index(&self) -> bool {
        matches!(self.kind, Kind::Slice(_) | Kind::Ellipsis | Kind::None)
    }

    /// Whether the expression divides by anything but a positive integer literal.
    pub fn may_divide_by_zero(&self) -> bool {
        let is_risky = |(operator, _, divisor): &(Operator, Position, Self)| {
            matches!(operator, Operator::Divide | Operator::FloorDivide | Operator::Remainder)
                && !matches!(divisor.kind, Kind::Int(1..))
        };
        matches!(&self.kind, Kind::Arithmetic(_, rest) if rest.iter().any(is_risky))
            || self.children().into_iter().any(Self::may_divide_by_zero)
    }

    /// The expressions directly inside this one.
    pub fn children(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Tuple(items) | Kind::List(items) | Kind::Dict(items) | Kind::And(items) | Kind::Or(items) => {
                items.iter().collect()
            }
            Kind::Starred(inner) | Kind::Negate(inner) | Kind::Not(inner) => vec![inner],
            Kind::DoubleStarred(inner) | Kind::Invert(inner) | Kind::Named(_, inner) => vec![inner],
            Kind::Conditional(parts) => parts.iter().collect(),
            Kind::Comprehension(inner) => {
                let sources = inner.clauses.iter().map(|(Clause::For(_, source) | Clause::If(source))| source);
                sources.chain([&inner.element]).collect()
            }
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
