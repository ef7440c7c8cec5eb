//! Text to tokens. The parser reads indentation from their columns.

use super::tree::{Position, syntax_error};
use crate::engine::error::{Error, Result};
use crate::engine::wording::quoted;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    Int(i128),
    Float(f64),
    /// Such as `2j`.
    Imaginary,
    /// The text between a string's quotes.
    Text(&'a str),
    /// The text of an f-string that has a brace.
    Formatted(&'a str),
    Sign(&'static str),
    /// A line break outside brackets.
    Newline,
    End,
}

/// A sign comes before any sign that is a prefix of it, so that the first match is the longest.
const SIGNS: [&str; 48] = [
    ",", "(", ")", "[", "]", "...", ".", "**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==", "!=",
    "+=", "-=", "*=", "%=", "/=", "&=", "|=", "^=", "@=", ":=", "~", "->", "=", "*", "+", "-", ":", "<", ">", "%", ";",
    "?", "/", "{", "}", "@", "&", "|", "^",
];
/// The characters that word processors and web pages substitute for some signs.
const TYPESET_SIGNS: [(&str, &str); 5] = [("≤", "<="), ("≥", ">="), ("−", "-"), ("…", "..."), ("≠", "!=")];

pub(super) struct Lexer<'a> {
    rest: &'a str,
    position: Position,
    open_brackets: usize,
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n' | '\r')
}

fn is_blank(character: char) -> bool {
    // Byte order marks and zero-width spaces come along when text is saved or pasted.
    (character.is_whitespace() && !is_line_break(character)) || matches!(character, '\u{feff}' | '\u{200b}')
}

/// The length of ONNX Runtime's name for a dtype, if the text starts like `tensor(int64)[`.
fn runtime_dtype_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("tensor(")?.trim_start_matches(is_word).strip_prefix(')')?;
    rest.starts_with('[').then_some(text.len() - rest.len())
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text.strip_prefix('\u{feff}').unwrap_or(text), position: (1, 1), open_brackets: 0 }
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        for (index, character) in taken.char_indices() {
            match character {
                '\r' if self.rest[index + 1..].starts_with('\n') => {}
                '\n' | '\r' => self.position = (self.position.0 + 1, 1),
                _ => self.position.1 += 1,
            }
        }
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|character| !wanted(character)).unwrap_or(self.rest.len()))
    }

    pub fn next(&mut self) -> Result<(Position, Token<'a>)> {
        loop {
            self.take_while(is_blank);
            let position = self.position;
            let token = match self.rest.chars().next() {
                None => Token::End,
                Some('#') => {
                    self.take_while(|character| !is_line_break(character));
                    continue;
                }
                Some('\\') if self.rest[1..].trim_start_matches(is_blank).starts_with(is_line_break) => {
                    self.take_while(|character| !is_line_break(character));
                    self.take(if self.rest.starts_with("\r\n") { 2 } else { 1 });
                    continue;
                }
                Some('\n' | '\r') => {
                    self.take_while(is_line_break);
                    if self.open_brackets > 0 {
                        continue;
                    }
                    Token::Newline
                }
                Some('"' | '\'') => self.string()?,
                Some('0'..='9') => self.number()?,
                Some('.') if self.rest[1..].starts_with(|next: char| next.is_ascii_digit()) => self.float("")?,
                Some('t') if let Some(length) = runtime_dtype_length(self.rest) => Token::Name(self.take(length)),
                Some(first) if is_word(first) => {
                    let word = self.take_while(is_word);
                    let is_prefix = word.len() <= 2 && word.chars().all(|letter| "rRfFbBuU".contains(letter));
                    match (is_prefix && self.rest.starts_with(['"', '\''])).then(|| self.string()).transpose()? {
                        Some(Token::Text(text)) if word.contains(['f', 'F']) && text.contains(['{', '}']) => {
                            Token::Formatted(text)
                        }
                        string => string.unwrap_or(Token::Name(word)),
                    }
                }
                Some(other) => self.sign(other)?,
            };
            return Ok((position, token));
        }
    }

    fn sign(&mut self, first: char) -> Result<Token<'a>> {
        let mut spellings = SIGNS.iter().map(|&sign| (sign, sign)).chain(TYPESET_SIGNS);
        let Some((written, sign)) = spellings.find(|(written, _)| self.rest.starts_with(written)) else {
            return Err(syntax_error(
                self.position,
                format!("{first:?} (U+{:04X}) has no meaning here", u32::from(first)),
            ));
        };
        self.take(written.len());
        match sign {
            "(" | "[" | "{" => self.open_brackets += 1,
            ")" | "]" | "}" => self.open_brackets = self.open_brackets.saturating_sub(1),
            _ => {}
        }
        Ok(Token::Sign(sign))
    }

    fn number(&mut self) -> Result<Token<'a>> {
        let position = self.position;
        let word = self.take_while(is_word);
        let (radix, digits) = match word.split_at_checked(2) {
            Some(("0x" | "0X", digits)) => (16, digits),
            Some(("0o" | "0O", digits)) => (8, digits),
            Some(("0b" | "0B", digits)) => (2, digits),
            _ => (10, word),
        };
        let mut values = digits.chars().filter(|&digit| digit != '_').map(|digit| digit.to_digit(radix));
        let has_exponent = radix == 10 && word.trim_matches(|c: char| c.is_ascii_digit()).eq_ignore_ascii_case("e");
        if has_exponent || word.ends_with(['j', 'J']) || (self.rest.starts_with('.') && !self.rest.starts_with("...")) {
            return self.float(word);
        }
        if radix == 10 && digits.len() > 1 && digits.starts_with('0') {
            let message = format!(
                "{} has a leading 0; a comma starts the next size, so write thousands as 1024 or 1_024",
                quoted(word)
            );
            return Err(syntax_error(position, message));
        }
        if digits.is_empty() || values.clone().any(|value| value.is_none()) {
            let message = format!("{} is not a number; put a comma between sizes, or * for a product", quoted(word));
            return Err(syntax_error(position, message));
        }
        let value = values.try_fold(0_i128, |value, digit| value.checked_mul(radix.into())?.checked_add(digit?.into()));
        value.map(Token::Int).ok_or_else(|| Error::overflow("this number").at(position))
    }

    /// Takes the rest of a float that begins with `start`.
    fn float(&mut self, start: &str) -> Result<Token<'a>> {
        let position = self.position;
        let mut text = start.to_owned() + self.take_while(|character| is_word(character) || character == '.');
        if text.ends_with(['e', 'E']) && self.rest.starts_with(['+', '-']) {
            text += self.take(1);
            text += self.take_while(is_word);
        }
        let real = text.strip_suffix(['j', 'J']);
        let value = real.unwrap_or(&text).replace('_', "").parse();
        value
            .map(|value| if real.is_some() { Token::Imaginary } else { Token::Float(value) })
            .map_err(|_| syntax_error(position, format!("{} is not a number", quoted(&text))))
    }

    fn string(&mut self) -> Result<Token<'a>> {
        let position = self.position;
        let is_triple = self.rest.starts_with("\"\"\"") || self.rest.starts_with("'''");
        let quote = self.take(if is_triple { 3 } else { 1 });
        let mut characters = self.rest.char_indices();
        while let Some((index, character)) = characters.next() {
            if self.rest[index..].starts_with(quote) {
                let text = self.take(index);
                self.take(quote.len());
                return Ok(Token::Text(text));
            } else if character == '\\' {
                characters.nth(usize::from(self.rest[index + 1..].starts_with("\r\n")));
            } else if is_line_break(character) && !is_triple {
                break;
            }
        }
        Err(syntax_error(position, format!("this string has no closing {quote}")))
    }
}
