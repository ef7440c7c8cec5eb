//! Tokens to a syntax tree, by recursive descent with Python's precedence.

use super::lexer::{Lexer, Token};
use super::syntax::{Argument, Comparator, Expr, Kind, Operator, Position, Statement, Suffix, syntax_error};
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Result};
use crate::engine::limits::{MAX_NESTING, MAX_PROGRAM_BYTES};
use crate::engine::symbolic::is_keyword;
use crate::engine::wording::quoted;

const SUMS: [(&str, Operator); 2] = [("+", Operator::Add), ("-", Operator::Subtract)];
const PRODUCTS: [(&str, Operator); 3] =
    [("*", Operator::Multiply), ("//", Operator::FloorDivide), ("%", Operator::Remainder)];

pub(super) fn parse_program<'a>(text: &'a str, budget: &Budget) -> Result<Vec<Statement<'a>>> {
    let (mut parser, mut statements) = (Parser::new(text, budget)?, Vec::new());
    while parser.token != Token::End {
        if !parser.end_of_statement()? {
            statements.extend(parser.statement()?);
            if !parser.end_of_statement()? {
                return Err(parser.unexpected("the end of the statement"));
            }
        }
    }
    Ok(statements)
}

pub(super) fn parse_expression<'a>(text: &'a str, budget: &Budget) -> Result<Expr<'a>> {
    let mut parser = Parser::new(text, budget)?;
    while parser.eat(Token::Newline)? {}
    let expression = parser.expression()?;
    while parser.eat(Token::Newline)? {}
    if parser.token == Token::End { Ok(expression) } else { Err(parser.unexpected("the end of the expression")) }
}

/// What a token means in the Python that is not run, and what to write instead.
fn not_run(token: Token) -> Option<(&'static str, &'static str)> {
    let (Token::Name(word) | Token::Sign(word)) = token else { return None };
    Some(match word {
        "for" | "while" | "break" | "continue" => ("a loop or comprehension", "write each step on a line of its own"),
        "if" | "elif" | "else" => ("a branch", "keep the branch that applies, or use assert"),
        "def" | "lambda" | "class" | "->" => {
            ("a definition", "paste the body alone, and give its parameters as inputs")
        }
        "import" | "from" => ("an import", "leave it out, as torch is always there"),
        "try" | "except" | "finally" | "raise" => ("exception handling", "use assert for a check"),
        "with" | "del" | "global" | "nonlocal" | "yield" | "async" | "await" => ("a statement", "leave it out"),
        "/" | "/=" => ("true division", "write // for sizes"),
        "@" => ("a matrix product or decorator", "only ops on metadata are"),
        "&" | "|" | "^" | "<<" | ">>" => ("a bitwise operator", "use and, or, * and //"),
        "{" => ("a dict or set", "use a tuple or a list"),
        _ => return None,
    })
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    position: Position,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, budget: &Budget) -> Result<Self> {
        if text.len() > MAX_PROGRAM_BYTES {
            return Err(Error::limit("bytes of text", MAX_PROGRAM_BYTES).actual(text.len()));
        }
        budget.charge(text.len() as u64)?;
        let mut lexer = Lexer::new(text);
        let (position, token) = lexer.next()?;
        Ok(Self { lexer, token, position, depth: 0 })
    }

    fn advance(&mut self) -> Result<()> {
        (self.position, self.token) = self.lexer.next()?;
        Ok(())
    }

    fn eat(&mut self, token: Token) -> Result<bool> {
        if self.token == token { self.advance().map(|()| true) } else { Ok(false) }
    }

    fn eat_sign(&mut self, sign: &'static str) -> Result<bool> {
        self.eat(Token::Sign(sign))
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let found = match self.token {
            Token::Name(word) | Token::Sign(word) => quoted(word),
            Token::Int(value) => value.to_string(),
            Token::Float => "a float".into(),
            Token::Text(_) => "a string".into(),
            Token::Newline => "the end of the line".into(),
            Token::End => "the end of the text".into(),
        };
        let message = match not_run(self.token) {
            Some((what, instead)) => format!("{found} is Python for {what}, which is not run here; {instead}"),
            None => format!("expected {wanted}, but found {found}"),
        };
        syntax_error(self.position, message)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(Error::limit("levels of nesting", MAX_NESTING).at(self.position));
        }
        self.depth += 1;
        let parsed = parse(self)?;
        self.depth -= 1;
        Ok(parsed)
    }

    fn at_end_of_statement(&self) -> bool {
        matches!(self.token, Token::End | Token::Newline | Token::Sign(";"))
    }

    fn end_of_statement(&mut self) -> Result<bool> {
        if self.at_end_of_statement() { self.advance().map(|()| true) } else { Ok(false) }
    }

    fn statement(&mut self) -> Result<Option<Statement<'a>>> {
        let position = self.position;
        if self.eat(Token::Name("pass"))? {
            return Ok(None);
        }
        if self.eat(Token::Name("return"))? {
            let value =
                if self.at_end_of_statement() { Expr { position, kind: Kind::None } } else { self.expressions()? };
            return Ok(Some(Statement::Return(value)));
        }
        if self.eat(Token::Name("assert"))? {
            let condition = self.expression()?;
            let message = if self.eat_sign(",")? { Some(self.expression()?.kind) } else { None };
            let message = if let Some(Kind::Text(text)) = message { Some(text) } else { None };
            return Ok(Some(Statement::Assert(position, condition, message)));
        }
        let (mut targets, mut value) = (Vec::new(), self.expressions()?);
        if let Token::Sign(sign) = self.token
            && let Some((_, operator)) = SUMS
                .iter()
                .chain(&PRODUCTS)
                .chain(&[("**", Operator::Power)])
                .find(|(plain, _)| sign.strip_suffix('=') == Some(plain))
                .copied()
        {
            self.advance()?;
            return Ok(Some(Statement::Update(value, operator, self.expressions()?)));
        }
        if value.dotted_name().is_some() && self.eat_sign(":")? {
            // A type annotation.
            while self.token != Token::Sign("=") && !self.at_end_of_statement() {
                self.advance()?;
            }
            if self.token != Token::Sign("=") {
                return Err(self.unexpected("\"=\" after the annotation"));
            }
        }
        while self.eat_sign("=")? {
            targets.push(std::mem::replace(&mut value, self.expressions()?));
        }
        let is_docstring = targets.is_empty() && matches!(value.kind, Kind::Text(_));
        Ok((!is_docstring).then_some(Statement::Assign(targets, value)))
    }

    /// One expression, or a tuple without brackets.
    fn expressions(&mut self) -> Result<Expr<'a>> {
        let first = self.item()?;
        if self.token != Token::Sign(",") {
            return Ok(first);
        }
        let (position, mut items) = (first.position, vec![first]);
        while self.eat_sign(",")? && !self.at_end_of_statement() && self.token != Token::Sign("=") {
            items.push(self.item()?);
        }
        Ok(Expr { position, kind: Kind::Tuple(items) })
    }

    fn item(&mut self) -> Result<Expr<'a>> {
        let position = self.position;
        if self.eat_sign("*")? {
            Ok(Expr { position, kind: Kind::Starred(self.sum()?.into()) })
        } else {
            self.expression()
        }
    }

    fn expression(&mut self) -> Result<Expr<'a>> {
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
        let (position, mut members) = (first.position, vec![first]);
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
        self.chain(&SUMS, |parser| parser.chain(&PRODUCTS, Self::signed))
    }

    fn chain(
        &mut self,
        operators: &[(&'static str, Operator)],
        operand: fn(&mut Self) -> Result<Expr<'a>>,
    ) -> Result<Expr<'a>> {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(&(_, operator)) = operators.iter().find(|(sign, _)| self.token == Token::Sign(sign)) {
            let at = self.position;
            self.advance()?;
            rest.push((operator, at, operand(self)?));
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
        if self.eat_sign("+")? {
            return self.nested(Self::signed);
        }
        let (base, at) = (self.postfix()?, self.position);
        if !self.eat_sign("**")? {
            return Ok(base);
        }
        Ok(Expr {
            position,
            kind: Kind::Arithmetic(base.into(), vec![(Operator::Power, at, self.nested(Self::signed)?)]),
        })
    }

    fn postfix(&mut self) -> Result<Expr<'a>> {
        let (base, mut suffixes) = (self.atom()?, Vec::new());
        loop {
            let position = self.position;
            suffixes.push(match self.token {
                Token::Sign(".") => {
                    self.advance()?;
                    let (position, Token::Name(name)) = (self.position, self.token) else {
                        return Err(self.unexpected("a name"));
                    };
                    self.advance()?;
                    Suffix::Attribute(position, name)
                }
                Token::Sign("(") => Suffix::Call(position, self.bracketed(")", Self::argument)?.0),
                Token::Sign("[") => Suffix::Index(position, self.one_or_tuple("]", Self::index)?),
                _ if suffixes.is_empty() => return Ok(base),
                _ => return Ok(Expr { position: base.position, kind: Kind::Postfix(base.into(), suffixes) }),
            });
        }
    }

    /// The items from an opening bracket to `close`, and whether there was a comma.
    fn bracketed<T>(&mut self, close: &'static str, item: fn(&mut Self) -> Result<T>) -> Result<(Vec<T>, bool)> {
        let (line, column) = self.position;
        self.nested(|parser| {
            parser.advance()?;
            let (mut items, mut has_comma) = (Vec::new(), false);
            while !parser.eat_sign(close)? {
                if parser.token != Token::End {
                    items.push(item(parser)?);
                }
                if parser.eat_sign(",")? {
                    has_comma = true;
                } else if parser.token != Token::Sign(close) {
                    return Err(parser
                        .unexpected(&format!("\",\" or the \"{close}\" that closes line {line}, column {column}")));
                }
            }
            Ok((items, has_comma))
        })
    }

    fn one_or_tuple(&mut self, close: &'static str, item: fn(&mut Self) -> Result<Expr<'a>>) -> Result<Expr<'a>> {
        let position = self.position;
        let (mut items, has_comma) = self.bracketed(close, item)?;
        let only = items.pop_if(|only| !has_comma && !matches!(only.kind, Kind::Starred(_)));
        Ok(only.unwrap_or(Expr { position, kind: Kind::Tuple(items) }))
    }

    fn argument(&mut self) -> Result<Argument<'a>> {
        match self.item()? {
            Expr { kind: Kind::Name(keyword), .. } if self.eat_sign("=")? => {
                Ok(Argument { keyword: Some(keyword), value: self.expression()? })
            }
            value => Ok(Argument { keyword: None, value }),
        }
    }

    fn index(&mut self) -> Result<Expr<'a>> {
        let position = self.position;
        let end = |parser: &mut Self| match parser.token {
            Token::Sign(":" | "," | "]") => Ok(None),
            _ => parser.expression().map(Some),
        };
        let start = if self.token == Token::Sign(":") { None } else { Some(self.item()?) };
        match (self.eat_sign(":")?, start) {
            (false, Some(index)) => Ok(index),
            (_, start) => {
                let stop = end(self)?;
                let step = if self.eat_sign(":")? { end(self)? } else { None };
                Ok(Expr { position, kind: Kind::Slice([start, stop, step].into()) })
            }
        }
    }

    fn atom(&mut self) -> Result<Expr<'a>> {
        let position = self.position;
        let kind = match self.token {
            Token::Sign("(") => return self.one_or_tuple(")", Self::item),
            Token::Sign("[") => return Ok(Expr { position, kind: Kind::List(self.bracketed("]", Self::item)?.0) }),
            Token::Sign("...") => Kind::Ellipsis,
            Token::Sign("?") => Kind::Unnamed,
            Token::Int(value) => Kind::Int(value),
            Token::Float => Kind::Float,
            Token::Text(_) => return self.strings(),
            Token::Name("None") => Kind::None,
            Token::Name(word @ ("True" | "False")) => Kind::Bool(word == "True"),
            Token::Name(name) if !is_keyword(name) => Kind::Name(name),
            _ => return Err(self.unexpected("a value")),
        };
        self.advance()?;
        Ok(Expr { position, kind })
    }

    /// Strings side by side are one.
    fn strings(&mut self) -> Result<Expr<'a>> {
        let (position, mut joined) = (self.position, String::new());
        while let Token::Text(text) = self.token {
            joined += text;
            self.advance()?;
        }
        Ok(Expr { position, kind: Kind::Text(joined) })
    }
}
