//! The parser's place in the tokens. Its rules descend recursively, with Python's precedence.
//! Chains of calls and operators are flat in the tree, so only nesting, which is limited, uses the stack.

use super::lexer::{Lexer, Token};
use super::tree::{Definition, Position, syntax_error};
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Result};
use crate::engine::limits::{MAX_NESTING, MAX_PROGRAM_BYTES};
use crate::engine::wording::quoted;

pub(super) struct Parser<'a> {
    lexer: Lexer<'a>,
    pub token: Token<'a>,
    pub position: Position,
    pub definitions: Vec<Definition<'a>>,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, budget: &Budget) -> Result<Self> {
        if text.len() > MAX_PROGRAM_BYTES {
            return Err(Error::limit("bytes of text", MAX_PROGRAM_BYTES).actual(text.len()));
        }
        budget.charge(text.len() as u64)?;
        let mut lexer = Lexer::new(text);
        let (position, token) = lexer.next()?;
        Ok(Self { lexer, token, position, definitions: Vec::new(), depth: 0 })
    }

    pub fn advance(&mut self) -> Result<()> {
        (self.position, self.token) = self.lexer.next()?;
        Ok(())
    }

    pub fn eat(&mut self, token: Token) -> Result<bool> {
        if self.token == token { self.advance().map(|()| true) } else { Ok(false) }
    }

    pub fn eat_sign(&mut self, sign: &'static str) -> Result<bool> {
        self.eat(Token::Sign(sign))
    }

    pub fn unexpected(&self, wanted: &str) -> Error {
        let found = match self.token {
            Token::Name(word) | Token::Sign(word) => quoted(word),
            Token::Int(value) => value.to_string(),
            Token::Float(_) => "a float".into(),
            Token::Imaginary => "a complex number".into(),
            Token::Text(_) | Token::Formatted(_) => "a string".into(),
            Token::Newline => "the end of the line".into(),
            Token::End => "the end of the text".into(),
        };
        match self.token {
            Token::Name("yield" | "await") => {
                syntax_error(self.position, format!("{found} is not run here; return a list"))
            }
            _ => syntax_error(self.position, format!("expected {wanted}, but found {found}")),
        }
    }

    pub fn expect(&mut self, token: Token) -> Result<()> {
        match token {
            Token::Name(word) | Token::Sign(word) if self.token != token => Err(self.unexpected(&quoted(word))),
            _ => self.advance(),
        }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let Token::Name(name) = self.token else { return Err(self.unexpected("a name")) };
        self.advance().map(|()| name)
    }

    /// Skips to one of these signs outside brackets, or to the end of the statement.
    pub fn skip_until(&mut self, ends: &[&str]) -> Result<()> {
        let mut depth = 0_usize;
        while !self.at_end_of_statement() {
            match self.token {
                Token::Sign(sign) if depth == 0 && ends.contains(&sign) => break,
                Token::Sign("(" | "[" | "{") => depth += 1,
                Token::Sign(")" | "]" | "}") => depth = depth.saturating_sub(1),
                _ => {}
            }
            self.advance()?;
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(Error::limit("levels of nesting", MAX_NESTING).at(self.position));
        }
        self.depth += 1;
        let parsed = parse(self)?;
        self.depth -= 1;
        Ok(parsed)
    }

    pub fn at_end_of_statement(&self) -> bool {
        matches!(self.token, Token::End | Token::Newline | Token::Sign(";"))
    }
}
