//! Protobuf's text format, read without a schema: Triton's has hundreds of fields, and few of them concern shapes.

use crate::engine::limits::MAX_NESTING;
use crate::formats::error::{Problem, invalid};

/// A list gives one field for each of its items.
#[derive(Debug, PartialEq)]
pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    pub(super) line: usize,
    pub(super) value: Value<'a>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Value<'a> {
    /// A number, a boolean or the name of an enum's value.
    Word {
        is_negated: bool,
        text: &'a str,
    },
    Text(String),
    Message(Vec<Field<'a>>),
}

pub(super) fn parse(text: &str) -> Result<Vec<Field<'_>>, Problem> {
    Parser { rest: text, line: 1 }.fields(None, 0)
}

struct Parser<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Parser<'a> {
    /// The next character that is not in a space or a comment.
    fn peek(&mut self) -> Option<char> {
        loop {
            let next = self.rest.chars().next()?;
            match next {
                '#' => self.rest = self.rest.trim_start_matches(|c| !matches!(c, '\n' | '\r')),
                _ if next.is_whitespace() => {
                    self.rest = &self.rest[next.len_utf8()..];
                    self.line += usize::from(next == '\n' || (next == '\r' && !self.rest.starts_with('\n')));
                }
                _ => return Some(next),
            }
        }
    }

    fn eat(&mut self, mark: char) -> bool {
        let is_next = self.peek() == Some(mark);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn expected<T>(&mut self, what: &str) -> Result<T, Problem> {
        let next = self.peek();
        let line = self.line;
        let found: String = self.rest.chars().take_while(|c| !c.is_whitespace()).take(60).collect();
        invalid(match next {
            None => format!("line {line}: the config is cut short: it ends where {what} should be"),
            Some(_) if found.starts_with("${") || found.starts_with("{{") => {
                format!("line {line}: this is a template, and {found} is not filled in; fill it in first")
            }
            Some('“' | '”' | '‘' | '’') => {
                format!("line {line}: {found} has curly quotes; write straight ones")
            }
            Some(_) => format!("line {line}: expected {what}, and found {found}"),
        })
    }

    fn word(&mut self, what: &str) -> Result<&'a str, Problem> {
        self.peek();
        // A sign continues a number's exponent, as in 1e-3.
        let is_number = self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_' || (is_number && matches!(c, '.' | '+' | '-'));
        let (word, rest) = self.rest.split_at(self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()));
        if word.is_empty() {
            return self.expected(what);
        }
        self.rest = rest;
        Ok(word)
    }

    fn fields(&mut self, closer: Option<char>, depth: usize) -> Result<Vec<Field<'a>>, Problem> {
        if depth > MAX_NESTING {
            return invalid(format!("line {}: messages nest more than {MAX_NESTING} deep", self.line));
        }
        let wanted = closer.map_or("a field's name".into(), |closer| format!("a field's name or {closer}"));
        let mut fields = Vec::new();
        loop {
            if closer.is_some_and(|closer| self.eat(closer)) || (closer.is_none() && self.peek().is_none()) {
                return Ok(fields);
            }
            let name = self.word(&wanted)?;
            let has_colon = self.eat(':');
            let mut add_value = |parser: &mut Self| {
                let _ = parser.peek();
                let line = parser.line;
                parser.value(name, has_colon, depth).map(|value| fields.push(Field { name, line, value }))
            };
            if !self.eat('[') {
                add_value(self)?;
            } else if !self.eat(']') {
                add_value(self)?;
                while self.eat(',') {
                    add_value(self)?;
                }
                if !self.eat(']') {
                    return self.expected("a comma or ]");
                }
            }
            let _has_separator = self.eat(',') || self.eat(';');
        }
    }

    fn value(&mut self, name: &str, has_colon: bool, depth: usize) -> Result<Value<'a>, Problem> {
        for (opener, closer) in [('{', '}'), ('<', '>')] {
            if !self.rest.starts_with("{{") && self.eat(opener) {
                return self.fields(Some(closer), depth + 1).map(Value::Message);
            }
        }
        if !has_colon {
            return self.expected(&format!("a colon or a message after {name}"));
        }
        if !matches!(self.peek(), Some('"' | '\'')) {
            return Ok(Value::Word { is_negated: self.eat('-'), text: self.word(&format!("a value for {name}"))? });
        }
        // Strings that follow each other are one.
        let mut bytes = Vec::new();
        while let Some(quote @ ('"' | '\'')) = self.peek() {
            self.string(quote, &mut bytes)?;
        }
        Ok(Value::Text(String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn string(&mut self, quote: char, bytes: &mut Vec<u8>) -> Result<(), Problem> {
        self.rest = &self.rest[1..];
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.find([quote, '\\', '\n']).unwrap_or(self.rest.len()));
            bytes.extend(plain.as_bytes());
            if let Some(escape) = rest.strip_prefix('\\') {
                self.rest = escape;
                self.escape(bytes)?;
            } else if let Some(after) = rest.strip_prefix(quote) {
                self.rest = after;
                return Ok(());
            } else {
                return invalid(format!("line {}: a string has no closing quote", self.line));
            }
        }
    }

    /// What follows a backslash.
    fn escape(&mut self, bytes: &mut Vec<u8>) -> Result<(), Problem> {
        const LETTERS: &str = "abfnrtv?\\'\"";
        const MEANINGS: &[u8] = b"\x07\x08\x0c\n\r\t\x0b?\\'\"";
        let next = self.rest.chars().next().unwrap_or_default();
        if let Some(index) = LETTERS.find(next) {
            bytes.push(MEANINGS[index]);
            self.rest = &self.rest[1..];
            return Ok(());
        }
        let (start, radix, most_digits) = match next {
            'x' | 'X' => (1, 16, 2),
            'u' => (1, 16, 4),
            'U' => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let end = start + self.rest[start..].chars().take(most_digits).take_while(|c| c.is_digit(radix)).count();
        let Ok(code) = u32::from_str_radix(&self.rest[start..end], radix) else {
            return invalid(format!("line {}: \\{next} is not an escape; write a backslash as \\\\", self.line));
        };
        self.rest = &self.rest[end..];
        match next {
            'u' | 'U' => bytes.extend(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER).to_string().bytes()),
            _ => bytes.push(code as u8),
        }
        Ok(())
    }
}

impl<'a> Field<'a> {
    pub(super) fn wrong<T>(&self, what: &str) -> Result<T, Problem> {
        invalid(format!("line {}: {} {what}", self.line, self.name))
    }

    pub(super) fn message(&self) -> Result<&[Field<'a>], Problem> {
        if let Value::Message(fields) = &self.value { Ok(fields) } else { self.wrong("takes fields in braces") }
    }

    pub(super) fn text(&self) -> Result<String, Problem> {
        if let Value::Text(text) = &self.value { Ok(text.clone()) } else { self.wrong("takes a string in quotes") }
    }

    pub(super) fn word(&self) -> Option<&'a str> {
        if let Value::Word { is_negated: false, text } = self.value { Some(text) } else { None }
    }

    pub(super) fn flag(&self) -> Result<bool, Problem> {
        match self.word() {
            Some("true" | "True" | "t" | "1") => Ok(true),
            Some("false" | "False" | "f" | "0") => Ok(false),
            _ => self.wrong("takes true or false"),
        }
    }

    pub(super) fn integer(&self) -> Result<i64, Problem> {
        let number = match &self.value {
            Value::Word { is_negated, text } => {
                let (digits, radix) = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
                    Some(digits) => (digits, 16),
                    None => (*text, if text.starts_with('0') { 8 } else { 10 }),
                };
                i64::from_str_radix(digits, radix).ok().map(|n| if *is_negated { n.saturating_neg() } else { n })
            }
            Value::Text(text) if text.contains("${") => return self.wrong("is a template that is not filled in"),
            _ => None,
        };
        number.map_or_else(|| self.wrong("takes a whole number"), Ok)
    }
}
