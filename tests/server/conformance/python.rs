//! Evaluates the expressions and conditions that the server writes, as Python would.
//!
//! It shares nothing with the engine's parser, so that a fault there cannot hide itself.

use super::case::Point;
use super::verdict::Checked;

/// `None` is an exception, which `and` and `or` drop if Python would not have reached it.
type Value = Option<i128>;

/// The value of `text` at `point`. True is 1 and false is 0.
pub fn evaluate(text: &str, point: &Point) -> Checked<i64> {
    let mut reader = Reader { rest: text.as_bytes(), point };
    let value = reader.or().filter(|_| reader.rest.trim_ascii().is_empty());
    let value = value.ok_or_else(|| format!("`{text}` is not an expression over {point:?}"))?;
    value.and_then(|value| value.try_into().ok()).ok_or_else(|| format!("`{text}` has no value at {point:?}"))
}

fn floor_divide(left: i128, right: i128) -> Value {
    Some(left.checked_div(right)? - i128::from(left % right != 0 && (left < 0) != (right < 0)))
}

/// One method per level of precedence. Each gives `None` for a syntax error or an unknown name.
struct Reader<'a> {
    rest: &'a [u8],
    point: &'a Point,
}

impl<'a> Reader<'a> {
    fn peek(&mut self) -> &'a [u8] {
        self.rest = self.rest.trim_ascii_start();
        let length = match self.rest {
            [] => 0,
            [b'*', b'*', ..] | [b'/', b'/', ..] | [b'<' | b'>' | b'=' | b'!', b'=', ..] => 2,
            word => word.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count().max(1),
        };
        &self.rest[..length]
    }

    fn take(&mut self) -> &'a [u8] {
        let token = self.peek();
        self.rest = &self.rest[token.len()..];
        token
    }

    fn take_any(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        let next = self.peek();
        let found = tokens.iter().find(|token| token.as_bytes() == next)?;
        self.rest = &self.rest[next.len()..];
        Some(found)
    }

    fn or(&mut self) -> Option<Value> {
        let mut value = self.and()?;
        while self.take_any(&["or"]).is_some() {
            let right = self.and()?;
            value = value.and_then(|left| if left == 0 { right } else { Some(left) });
        }
        Some(value)
    }

    fn and(&mut self) -> Option<Value> {
        let mut value = self.not()?;
        while self.take_any(&["and"]).is_some() {
            let right = self.not()?;
            value = value.and_then(|left| if left == 0 { Some(0) } else { right });
        }
        Some(value)
    }

    fn not(&mut self) -> Option<Value> {
        match self.take_any(&["not"]) {
            Some(_) => Some(self.not()?.map(|value| (value == 0).into())),
            None => self.comparison(),
        }
    }

    fn comparison(&mut self) -> Option<Value> {
        let mut left = self.sum()?;
        let mut chain = None;
        while let Some(operator) = self.take_any(&["<", "<=", "==", "!=", ">=", ">"]) {
            let right = self.sum()?;
            let holds = left.zip(right).map(|(left, right)| match operator {
                "<" => left < right,
                "<=" => left <= right,
                "==" => left == right,
                "!=" => left != right,
                ">=" => left >= right,
                _ => left > right,
            });
            if matches!(chain, None | Some(Some(1))) {
                chain = Some(holds.map(i128::from));
            }
            left = right;
        }
        Some(chain.unwrap_or(left))
    }

    fn sum(&mut self) -> Option<Value> {
        let mut value = self.product()?;
        while let Some(operator) = self.take_any(&["+", "-"]) {
            let apply = if operator == "+" { i128::checked_add } else { i128::checked_sub };
            value = value.zip(self.product()?).and_then(|(left, right)| apply(left, right));
        }
        Some(value)
    }

    fn product(&mut self) -> Option<Value> {
        let mut value = self.power()?;
        while let Some(operator) = self.take_any(&["*", "//", "%"]) {
            value = value.zip(self.power()?).and_then(|(left, right)| match operator {
                "*" => left.checked_mul(right),
                "//" => floor_divide(left, right),
                _ => Some(left - floor_divide(left, right)? * right),
            });
        }
        Some(value)
    }

    fn power(&mut self) -> Option<Value> {
        if self.take_any(&["-"]).is_some() {
            return Some(self.power()?.and_then(i128::checked_neg));
        }
        let base = self.atom()?;
        if self.take_any(&["**"]).is_none() {
            return Some(base);
        }
        Some(base.zip(self.power()?).and_then(|(base, exponent)| base.checked_pow(exponent.try_into().ok()?)))
    }

    fn atom(&mut self) -> Option<Value> {
        match str::from_utf8(self.take()).ok()? {
            "(" => self.or().filter(|_| self.take() == b")"),
            "True" => Some(Some(1)),
            "False" => Some(Some(0)),
            "min" => self.call(i128::min),
            "max" => self.call(i128::max),
            word => word.parse().ok().or_else(|| Some((*self.point.get(word)?).into())).map(Some),
        }
    }

    fn call(&mut self, choose: fn(i128, i128) -> i128) -> Option<Value> {
        self.take_any(&["("])?;
        let mut value = self.or()?;
        self.take_any(&[","])?;
        loop {
            value = value.zip(self.or()?).map(|(left, right)| choose(left, right));
            if self.take_any(&[",", ")"])? == ")" {
                return Some(value);
            }
        }
    }
}

#[test]
fn gives_the_values_that_python_gives() {
    let point = Point::from([("b".into(), 7), ("n_0".into(), 0)]);
    let values = [
        ("2*b + 1 - 3 - 4", 8),
        ("-b // 2", -4),
        ("b // -2", -4),
        ("-b % 4", 1),
        ("b % -4", -1),
        ("2*b // 4*3", 9),
        ("-b**2", -49),
        ("2**3**2", 512),
        ("min(b, 9, max(n_0, 3))*(b - 1)", 18),
        ("1 < b < 5", 0),
        ("9 < b < 8", 0),
        ("1 <= b != 8", 1),
        ("not b == 7 or b >= 7 and True", 1),
        ("n_0 and b % n_0 == 0", 0),
        ("n_0 == 0 or b // n_0 > 1", 1),
        ("n_0 or b", 7),
    ];
    for (text, value) in values {
        assert_eq!(evaluate(text, &point), Ok(value), "{text}");
    }
    for text in ["", "b +", "(b", "b)", "b b", "2b", "b / 2", "b = 7", "min(b)", "s", "b // n_0", "b > 1 && b < 9"] {
        assert!(evaluate(text, &point).is_err(), "{text}");
    }
}
