//! What operators join: atoms and brackets, with their attributes, calls and subscripts.

use super::lexer::Token;
use super::parser::Parser;
use super::tree::{Argument, Clause, Comprehension, Expr, Kind, Operator, Suffix};
use crate::engine::error::Result;
use crate::engine::symbolic::is_keyword;

impl<'a> Parser<'a> {
    pub fn postfix(&mut self) -> Result<Expr<'a>> {
        let base = self.atom()?;
        let mut suffixes = Vec::new();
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
            let mut items = Vec::new();
            let mut has_comma = false;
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
        let only =
            only.map(|only| if let Kind::Comprehension(_) = only.kind { Expr { position, ..only } } else { only });
        Ok(only.unwrap_or(Expr { position, kind: Kind::Tuple(items) }))
    }

    fn argument(&mut self) -> Result<Argument<'a>> {
        match self.member()? {
            // The `repr` of a container labels its members, as in `(0): ReLU()`, and has no commas.
            Expr { kind: Kind::Int(_) | Kind::Name(_) | Kind::Arithmetic(..), .. } if self.eat_sign(":")? => {
                self.labelled()
            }
            Expr { kind: Kind::Name(keyword), .. } if self.eat_sign("=")? => {
                Ok(Argument { keyword: Some(keyword), value: self.expression()? })
            }
            value => Ok(Argument { keyword: None, value }),
        }
    }

    /// Parses a container's members, starting after the first label, into one starred argument.
    fn labelled(&mut self) -> Result<Argument<'a>> {
        let position = self.position;
        let mut members = Vec::new();
        loop {
            members.push(self.shown_layer()?);
            if self.token != Token::Sign("(") {
                let members = Expr { position, kind: Kind::Tuple(members) };
                return Ok(Argument { keyword: None, value: Expr { position, kind: Kind::Starred(members.into()) } });
            }
            self.skip_until(&[":"])?;
            self.expect(Token::Sign(":"))?;
        }
    }

    /// `ReLU()`, or `3 x ReLU()` for three of them, as a container's `repr` writes a layer.
    fn shown_layer(&mut self) -> Result<Expr<'a>> {
        let position = self.position;
        let at = |kind| Expr { position, kind };
        let count = if let Token::Int(count) = self.token { Some(count) } else { None };
        if count.is_some() {
            self.advance().and_then(|()| self.expect(Token::Name("x")))?;
        }
        let class = at(Kind::Name(self.name()?));
        if self.token != Token::Sign("(") {
            return Err(self.unexpected("the layer's settings in brackets"));
        }
        let call = Suffix::Call(self.position, self.bracketed(")", Self::argument)?.0);
        let element = at(Kind::Postfix(class.into(), vec![call]));
        let Some(count) = count else { return Ok(element) };
        let times = vec![(Operator::Multiply, position, at(Kind::Int(count)))];
        let places = at(Kind::Arithmetic(at(Kind::Tuple(vec![at(Kind::None)])).into(), times));
        let clauses = vec![Clause::For(at(Kind::Name("_")), places)];
        Ok(at(Kind::Starred(at(Kind::Comprehension(Comprehension { element, clauses, is_dict: false }.into())).into())))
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
            Token::Sign("(") => return self.one_or_tuple(")", Self::member),
            Token::Sign("[") => return self.collection("]", Self::member, Kind::List),
            Token::Sign("{") => return self.collection("}", Self::entry, Kind::Dict),
            Token::Sign("...") => Kind::Ellipsis,
            Token::Sign("?") => Kind::Unnamed,
            Token::Int(value) => Kind::Int(value),
            Token::Float(value) => Kind::Float(value),
            Token::Imaginary => Kind::Imaginary,
            Token::Text(_) | Token::Formatted(_) => return self.strings(),
            Token::Name("None") => Kind::None,
            Token::Name(word @ ("True" | "False")) => Kind::Bool(word == "True"),
            Token::Name(name) if !is_keyword(name) => Kind::Name(name),
            _ => return Err(self.unexpected("a value")),
        };
        self.advance()?;
        Ok(Expr { position, kind })
    }

    /// Adjacent string literals, which are joined into one.
    fn strings(&mut self) -> Result<Expr<'a>> {
        let position = self.position;
        let mut joined = String::new();
        let mut has_fields = false;
        let mut has_literal_brace = false;
        while let Token::Text(text) | Token::Formatted(text) = self.token {
            match self.token {
                Token::Formatted(_) => has_fields = true,
                _ => has_literal_brace |= text.contains(['{', '}']),
            }
            joined += text;
            self.advance()?;
        }
        let kind = if joined.contains('\\') || (has_fields && has_literal_brace) {
            Kind::OpaqueText
        } else if has_fields {
            Kind::Formatted(joined)
        } else {
            Kind::Text(joined)
        };
        Ok(Expr { position, kind })
    }

    /// The element itself or, if `for` follows it, a comprehension.
    fn comprehended(&mut self, element: Expr<'a>, is_dict: bool) -> Result<Expr<'a>> {
        let mut clauses = Vec::new();
        while self.token == Token::Name("for") {
            let (target, items) = self.loop_header(Self::disjunction)?;
            clauses.push(Clause::For(target, items));
            while self.eat(Token::Name("if"))? {
                clauses.push(Clause::If(self.disjunction()?));
            }
        }
        if clauses.is_empty() {
            return Ok(element);
        }
        Ok(Expr {
            position: element.position,
            kind: Kind::Comprehension(Comprehension { element, clauses, is_dict }.into()),
        })
    }

    fn member(&mut self) -> Result<Expr<'a>> {
        let element = self.item()?;
        self.comprehended(element, false)
    }

    /// A list or a dict, written out or as a comprehension.
    fn collection(
        &mut self,
        close: &'static str,
        member: fn(&mut Self) -> Result<Expr<'a>>,
        kind: fn(Vec<Expr<'a>>) -> Kind<'a>,
    ) -> Result<Expr<'a>> {
        let position = self.position;
        let (mut items, _) = self.bracketed(close, member)?;
        // A comprehension in its own parentheses has the position of its bracket, and is an ordinary item.
        let is_whole = |only: &mut Expr| matches!(&only.kind, Kind::Comprehension(inner) if inner.element.position == only.position);
        let whole = if items.len() == 1 { items.pop_if(is_whole) } else { None };
        Ok(Expr { position, kind: whole.map_or_else(|| kind(items), |whole| whole.kind) })
    }

    fn entry(&mut self) -> Result<Expr<'a>> {
        let key = self.item()?;
        if !self.eat_sign(":")? {
            return Ok(key);
        }
        let pair =
            Expr { position: key.position, kind: Kind::Slice([Some(key), Some(self.expression()?), None].into()) };
        self.comprehended(pair, true)
    }
}
