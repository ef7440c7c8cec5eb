//! Statements and their blocks.

use super::expressions::OPERATORS;
use super::lexer::Token;
use super::parser::Parser;
use super::tree::{Definition, Expr, Kind, Module, Position, Statement, syntax_error};
use crate::engine::budget::Budget;
use crate::engine::error::Result;

pub(crate) fn parse_program<'a>(text: &'a str, budget: &Budget) -> Result<Module<'a>> {
    let mut parser = Parser::new(text, budget)?;
    let mut statements = Vec::new();
    // Indentation is ignored at the top level, since the first line of pasted code often loses its indentation.
    while parser.next_line()? {
        parser.line(&mut statements, true)?;
    }
    Ok(Module { statements, definitions: parser.definitions })
}

impl<'a> Parser<'a> {
    /// Skips empty lines. False at the end of the text.
    fn next_line(&mut self) -> Result<bool> {
        while self.eat(Token::Newline)? || self.eat_sign(";")? {}
        Ok(self.token != Token::End)
    }

    /// Parses one compound statement, or the simple statements of one line.
    fn line(&mut self, statements: &mut Vec<Statement<'a>>, is_outermost: bool) -> Result<()> {
        let position = self.position;
        let statement = match self.token {
            Token::Sign("@") => return self.skip_until(&[]),
            Token::Name("if") => self.conditional(is_outermost)?,
            Token::Name("for") => {
                let (target, items) = self.loop_header(Self::expressions)?;
                let body = self.block(position)?;
                let has_else = self.continues(position, is_outermost, "else")?;
                Statement::For { target, items, body, otherwise: self.block_if(has_else)? }
            }
            Token::Name("def") => self.definition()?,
            Token::Name("with") => {
                self.advance()?;
                let managers = self.expressions()?;
                self.skip_until(&[":"])?;
                Statement::With(managers, self.block(position)?)
            }
            Token::Name(word @ ("while" | "class" | "try" | "except" | "finally" | "async")) => {
                self.skip_until(&[":"])?;
                self.block(position)?;
                let has_else = self.continues(position, is_outermost, "else")?;
                self.block_if(has_else)?;
                Statement::Refused(position, word)
            }
            _ => return self.simple_statements(statements),
        };
        statements.push(statement);
        Ok(())
    }

    fn simple_statements(&mut self, statements: &mut Vec<Statement<'a>>) -> Result<()> {
        loop {
            statements.extend(self.simple_statement()?);
            if !self.at_end_of_statement() {
                return Err(self.unexpected("the end of the statement"));
            }
            if !self.eat_sign(";")? || self.at_end_of_statement() {
                return Ok(());
            }
        }
    }

    /// The colon, and the statements that are indented further than the line at `header`.
    fn block(&mut self, header: Position) -> Result<Vec<Statement<'a>>> {
        self.expect(Token::Sign(":"))?;
        self.nested(|parser| {
            let mut statements = Vec::new();
            if !parser.at_end_of_statement() {
                return parser.simple_statements(&mut statements).map(|()| statements);
            }
            if !parser.next_line()? || parser.position.1 <= header.1 {
                return Err(parser.unexpected("an indented block"));
            }
            let column = parser.position.1;
            while parser.next_line()? && parser.position.1 >= column {
                if parser.position.1 > column {
                    return Err(syntax_error(
                        parser.position,
                        "this line's indentation matches no block; is there a mix of tabs and spaces?",
                    ));
                }
                parser.line(&mut statements, false)?;
            }
            Ok(statements)
        })
    }

    /// Whether the statement at `header` goes on with this word, as an `if` does with `else`.
    fn continues(&mut self, header: Position, is_outermost: bool, word: &str) -> Result<bool> {
        Ok(self.next_line()? && self.token == Token::Name(word) && (is_outermost || self.position.1 == header.1))
    }

    fn block_if(&mut self, has_else: bool) -> Result<Vec<Statement<'a>>> {
        let position = self.position;
        if has_else { self.advance().and_then(|()| self.block(position)) } else { Ok(Vec::new()) }
    }

    fn conditional(&mut self, is_outermost: bool) -> Result<Statement<'a>> {
        let position = self.position;
        let mut arms = Vec::new();
        while arms.is_empty() || self.continues(position, is_outermost, "elif")? {
            let header = self.position;
            self.advance()?;
            arms.push((self.expression()?, self.block(header)?));
        }
        let has_else = self.continues(position, is_outermost, "else")?;
        Ok(Statement::If(arms, self.block_if(has_else)?))
    }

    fn definition(&mut self) -> Result<Statement<'a>> {
        let position = self.position;
        self.advance()?;
        let name = self.name()?;
        self.expect(Token::Sign("("))?;
        let parameters = self.parameters(")")?;
        self.skip_until(&[":"])?;
        let body = self.block(position)?;
        self.definitions.push(Definition { position, name, parameters, body });
        Ok(Statement::Define(self.definitions.len() - 1))
    }

    fn dotted_words(&mut self) -> Result<String> {
        let mut path = String::new();
        loop {
            while let Token::Sign(dots @ ("." | "...")) = self.token {
                path += dots;
                self.advance()?;
            }
            if self.token != Token::Name("import") {
                path += self.name()?;
            }
            if self.token != Token::Sign(".") {
                return Ok(path);
            }
        }
    }

    fn import(&mut self) -> Result<Statement<'a>> {
        let module = if self.eat(Token::Name("from"))? { Some(self.dotted_words()?) } else { None };
        self.expect(Token::Name("import"))?;
        self.eat_sign("(")?;
        let mut names = Vec::new();
        while let Token::Name(first) = self.token {
            let path = self.dotted_words()?;
            let alias = if self.eat(Token::Name("as"))? { Some(self.name()?) } else { None };
            match &module {
                Some(module) => names.push((alias.unwrap_or(first), format!("{module}.{path}"))),
                None => names.extend(alias.map(|alias| (alias, path))),
            }
            self.eat_sign(",")?;
        }
        self.skip_until(&[]).map(|()| Statement::Import(names))
    }

    /// The strings in the rest of the statement. The expressions around them are not evaluated.
    fn message(&mut self) -> Result<String> {
        let mut message = String::new();
        while !self.at_end_of_statement() {
            if let Token::Text(text) | Token::Formatted(text) = self.token {
                message += text;
            }
            self.advance()?;
        }
        Ok(message)
    }

    fn simple_statement(&mut self) -> Result<Option<Statement<'a>>> {
        let position = self.position;
        let word = match self.token {
            Token::Name("import" | "from") => return self.import().map(Some),
            Token::Name(word @ ("pass" | "break" | "continue" | "return" | "assert" | "raise" | "del")) => word,
            Token::Name(word @ ("global" | "nonlocal")) => {
                return self.skip_until(&[]).map(|()| Some(Statement::Refused(position, word)));
            }
            _ => return self.assignment(),
        };
        self.advance()?;
        Ok(Some(match word {
            "pass" => return Ok(None),
            "break" => Statement::Break,
            "continue" => Statement::Continue,
            "del" => Statement::Delete(self.expressions()?),
            "assert" => Statement::Assert(
                position,
                self.expression()?,
                if self.eat_sign(",")? { self.message()? } else { String::new() },
            ),
            "raise" => Statement::Raise(
                position,
                if let Token::Name(class) = self.token { class } else { "an error" },
                self.message()?,
            ),
            _ if self.at_end_of_statement() => Statement::Return(Expr { position, kind: Kind::None }),
            _ => Statement::Return(self.expressions()?),
        }))
    }

    fn assignment(&mut self) -> Result<Option<Statement<'a>>> {
        let mut targets = Vec::new();
        let mut value = self.expressions()?;
        if let Token::Sign(sign) = self.token
            && let Some(&(_, operator, _)) = OPERATORS.iter().find(|(plain, ..)| sign.strip_suffix('=') == Some(plain))
        {
            self.advance()?;
            return Ok(Some(Statement::Update(value, operator, self.expressions()?)));
        }
        if self.token == Token::Sign(":") && value.dotted_name().is_some() {
            // A type annotation.
            self.skip_until(&["="])?;
            if self.at_end_of_statement() {
                return Ok(None);
            }
        }
        while self.eat_sign("=")? {
            targets.push(std::mem::replace(&mut value, self.expressions()?));
        }
        let is_docstring = targets.is_empty() && matches!(value.kind, Kind::Text(_) | Kind::OpaqueText);
        Ok((!is_docstring).then_some(Statement::Assign(targets, value)))
    }
}
