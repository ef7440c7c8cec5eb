//! Expressions, from the loosest operator down to the signs.

use super::lexer::Token;
use super::parser::Parser;
use super::tree::{Comparator, Definition, Expr, Kind, Operator, Parameter, ParameterKind, Statement, syntax_error};
use crate::engine::budget::Budget;
use crate::engine::error::Result;

/// Each binary operator, and how tightly it binds. `**` binds tighter than a sign, and is parsed apart.
#[rustfmt::skip]
pub(super) const OPERATORS: [(&str, Operator, u8); 13] = [
    ("+", Operator::Add, 4), ("-", Operator::Subtract, 4), ("*", Operator::Multiply, 5), ("//", Operator::FloorDivide, 5),
    ("%", Operator::Remainder, 5), ("/", Operator::Divide, 5), ("@", Operator::MatrixMultiply, 5), ("**", Operator::Power, 6),
    ("|", Operator::BitOr, 0), ("^", Operator::BitXor, 1), ("&", Operator::BitAnd, 2), ("<<", Operator::ShiftLeft, 3),
    (">>", Operator::ShiftRight, 3),
];

pub(crate) fn parse_expression<'a>(text: &'a str, budget: &Budget) -> Result<Expr<'a>> {
    let mut parser = Parser::new(text, budget)?;
    while parser.eat(Token::Newline)? {}
    let expression = parser.expression()?;
    while parser.eat(Token::Newline)? {}
    if let Some(lambda) = parser.definitions.first() {
        return Err(syntax_error(lambda.position, "a lambda can be written only in a program"));
    }
    if parser.token == Token::End { Ok(expression) } else { Err(parser.unexpected("the end of the expression")) }
}

impl<'a> Parser<'a> {
    /// The parameters of a function, up to and including the sign `close`.
    pub fn parameters(&mut self, close: &'static str) -> Result<Vec<Parameter<'a>>> {
        let mut parameters = Vec::new();
        let mut plain = ParameterKind::Plain;
        while !self.eat_sign(close)? {
            let kind = if self.eat_sign("**")? {
                ParameterKind::Keywords
            } else if self.eat_sign("*")? {
                plain = ParameterKind::KeywordOnly;
                ParameterKind::Rest
            } else {
                plain
            };
            if self.eat_sign("/")? || self.token == Token::Sign(",") {
                self.eat_sign(",")?;
                continue;
            }
            let name = self.name()?;
            if close == ")" && self.token == Token::Sign(":") {
                self.skip_until(&["=", ",", close])?;
            }
            let default = if self.eat_sign("=")? { Some(self.nested(Self::expression)?) } else { None };
            parameters.push(Parameter { name, kind, default });
            if self.token != Token::Sign(close) {
                self.expect(Token::Sign(","))?;
            }
        }
        Ok(parameters)
    }

    /// `for target in items`.
    pub fn loop_header(&mut self, items: fn(&mut Self) -> Result<Expr<'a>>) -> Result<(Expr<'a>, Expr<'a>)> {
        self.advance()?;
        let target = self.listed(|parser| parser.starred_or(Self::sum))?;
        self.expect(Token::Name("in"))?;
        Ok((target, items(self)?))
    }

    /// One expression, or a tuple without brackets.
    pub fn expressions(&mut self) -> Result<Expr<'a>> {
        self.listed(Self::item)
    }

    fn listed(&mut self, item: fn(&mut Self) -> Result<Expr<'a>>) -> Result<Expr<'a>> {
        let first = item(self)?;
        if self.token != Token::Sign(",") {
            return Ok(first);
        }
        let position = first.position;
        let mut items = vec![first];
        while self.eat_sign(",")?
            && !self.at_end_of_statement()
            && !matches!(self.token, Token::Sign("=" | ":") | Token::Name("in"))
        {
            items.push(item(self)?);
        }
        Ok(Expr { position, kind: Kind::Tuple(items) })
    }

    pub fn item(&mut self) -> Result<Expr<'a>> {
        self.starred_or(Self::expression)
    }

    fn starred_or(&mut self, plain: fn(&mut Self) -> Result<Expr<'a>>) -> Result<Expr<'a>> {
        let (position, Token::Sign(stars @ ("*" | "**"))) = (self.position, self.token) else { return plain(self) };
        self.advance()?;
        Ok(Expr { position, kind: if stars == "*" { Kind::Starred } else { Kind::DoubleStarred }(self.sum()?.into()) })
    }

    pub fn expression(&mut self) -> Result<Expr<'a>> {
        if self.token == Token::Name("lambda") {
            return self.nested(Self::lambda);
        }
        let value = self.disjunction()?;
        if matches!(self.token, Token::Name("if") | Token::Sign(":=")) {
            self.nested(|parser| parser.after_value(value))
        } else {
            Ok(value)
        }
    }

    /// The rest of `name := value` or of `a if test else b`.
    fn after_value(&mut self, value: Expr<'a>) -> Result<Expr<'a>> {
        let position = value.position;
        if let Kind::Name(name) = value.kind
            && self.eat_sign(":=")?
        {
            return Ok(Expr { position, kind: Kind::Named(name, self.expression()?.into()) });
        }
        self.expect(Token::Name("if"))?;
        let test = self.disjunction()?;
        self.expect(Token::Name("else"))?;
        Ok(Expr { position, kind: Kind::Conditional([test, value, self.expression()?].into()) })
    }

    fn lambda(&mut self) -> Result<Expr<'a>> {
        let position = self.position;
        self.advance()?;
        let parameters = self.parameters(":")?;
        let body = vec![Statement::Return(self.expression()?)];
        self.definitions.push(Definition { position, name: "lambda", parameters, body });
        Ok(Expr { position, kind: Kind::Lambda(self.definitions.len() - 1) })
    }

    pub fn disjunction(&mut self) -> Result<Expr<'a>> {
        self.joined("or", Kind::Or, |parser| parser.joined("and", Kind::And, Self::negation))
    }

    fn joined(
        &mut self,
        word: &str,
        kind: fn(Vec<Expr<'a>>) -> Kind<'a>,
        member: fn(&mut Self) -> Result<Expr<'a>>,
    ) -> Result<Expr<'a>> {
        let first = member(self)?;
        if self.token != Token::Name(word) {
            return Ok(first);
        }
        let position = first.position;
        let mut members = vec![first];
        while self.eat(Token::Name(word))? {
            members.push(member(self)?);
        }
        Ok(Expr { position, kind: kind(members) })
    }

    fn negation(&mut self) -> Result<Expr<'a>> {
        let position = self.position;
        if self.eat(Token::Name("not"))? {
            return Ok(Expr { position, kind: Kind::Not(self.nested(Self::negation)?.into()) });
        }
        let is_bare_bound = matches!(self.token, Token::Sign("<=" | "<" | ">=" | ">"));
        let first = if is_bare_bound { Expr { position, kind: Kind::Unnamed } } else { self.sum()? };
        let mut rest = Vec::new();
        while let (at, Some(comparator)) = (self.position, self.comparator()?) {
            rest.push((comparator, at, self.sum()?));
        }
        Ok(if rest.is_empty() { first } else { Expr { position, kind: Kind::Comparison(first.into(), rest) } })
    }

    fn comparator(&mut self) -> Result<Option<Comparator>> {
        let comparator = match self.token {
            Token::Sign("==") => Comparator::Equal,
            Token::Sign("!=") => Comparator::NotEqual,
            Token::Sign("<") => Comparator::Less,
            Token::Sign("<=") => Comparator::AtMost,
            Token::Sign(">") => Comparator::Greater,
            Token::Sign(">=") => Comparator::AtLeast,
            Token::Name("in") => Comparator::In,
            Token::Name("not") => Comparator::NotIn,
            Token::Name("is") => Comparator::Is,
            _ => return Ok(None),
        };
        self.advance()?;
        match comparator {
            Comparator::Is if self.eat(Token::Name("not"))? => Ok(Some(Comparator::IsNot)),
            Comparator::NotIn if !self.eat(Token::Name("in"))? => Err(self.unexpected("\"in\"")),
            _ => Ok(Some(comparator)),
        }
    }

    fn sum(&mut self) -> Result<Expr<'a>> {
        self.chain(0)
    }

    /// Operands with operators between them that bind at least this tightly.
    fn chain(&mut self, least: u8) -> Result<Expr<'a>> {
        let first = self.signed()?;
        let mut rest = Vec::new();
        while let Token::Sign(found) = self.token
            && let Some(&(_, operator, level)) =
                OPERATORS.iter().find(|&&(sign, _, level)| found == sign && level >= least)
        {
            let at = self.position;
            self.advance()?;
            rest.push((operator, at, self.chain(level + 1)?));
        }
        Ok(if rest.is_empty() {
            first
        } else {
            Expr { position: first.position, kind: Kind::Arithmetic(first.into(), rest) }
        })
    }

    fn signed(&mut self) -> Result<Expr<'a>> {
        let position = self.position;
        if self.eat_sign("-")? {
            let operand = self.nested(Self::signed)?;
            let kind =
                if let Kind::Int(value) = operand.kind { Kind::Int(-value) } else { Kind::Negate(operand.into()) };
            return Ok(Expr { position, kind });
        }
        if self.eat_sign("~")? {
            return Ok(Expr { position, kind: Kind::Invert(self.nested(Self::signed)?.into()) });
        }
        if self.eat_sign("+")? {
            return self.nested(Self::signed);
        }
        let base = self.postfix()?;
        let at = self.position;
        if !self.eat_sign("**")? {
            return Ok(base);
        }
        Ok(Expr {
            position,
            kind: Kind::Arithmetic(base.into(), vec![(Operator::Power, at, self.nested(Self::signed)?)]),
        })
    }
}
