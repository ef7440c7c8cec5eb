//! Sizes and conditions as an exported program writes them: SymPy's `srepr` for sizes, and Python for guards.
//!
//! Both are nested calls and operators, so one reader serves. It gives `None` for whatever it cannot read exactly.
//! `syntax` would not do: names such as `L['x'].size()[2]` are not ours, and what is not understood must leave a
//! request unchecked rather than be an error.

use crate::engine::limits::{MAX_NESTING, MAX_PROGRAM_BYTES};
use crate::engine::shape::Fraction;
use crate::engine::{Condition, Context, Size};

/// What a name with its subscripts and attributes stands for: `s0`, or `L['x'].size()[2]`.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<Size>;

pub(crate) fn size(cx: &Context, text: &str, lookup: Lookup) -> Option<Size> {
    Reader::whole(cx, text, lookup)?.integer()?.check_i64().ok()
}

pub(super) fn condition(cx: &Context, text: &str, lookup: Lookup) -> Option<Condition> {
    Reader::whole(cx, text, lookup)?.truth()
}

#[derive(Clone)]
enum Value {
    Number(Fraction),
    Truth(Condition),
}

impl From<Size> for Value {
    fn from(size: Size) -> Self {
        Self::Number(size.into())
    }
}

impl Value {
    fn integer(self) -> Option<Size> {
        self.exact()?.as_integer().cloned()
    }

    /// A fraction that a double does not hold exactly may be rounded to an integer, and used in no other way.
    fn exact(self) -> Option<Fraction> {
        match self {
            Self::Number(fraction) if fraction.is_exact_as_double() => Some(fraction),
            _ => None,
        }
    }

    fn truth(self) -> Option<Condition> {
        if let Self::Truth(condition) = self { Some(condition) } else { None }
    }
}

/// From the loosest to the tightest. In each level a sign comes before any that it starts with.
const OPERATORS: [&[&str]; 5] =
    [&["or "], &["and "], &["==", "!=", "<=", ">=", "<", ">"], &["+", "-"], &["*", "//", "/", "%"]];
const COMPARISON: usize = 2;

struct Reader<'a, 'c> {
    cx: &'a Context<'c>,
    lookup: Lookup<'a>,
    rest: &'a str,
    depth: usize,
    /// That the divisors of the comparison being read are not 0.
    is_defined: Condition,
}

impl<'a, 'c> Reader<'a, 'c> {
    fn whole(cx: &'a Context<'c>, text: &'a str, lookup: Lookup<'a>) -> Option<Value> {
        if text.len() > MAX_PROGRAM_BYTES {
            return None;
        }
        let mut reader = Self { cx, lookup, rest: text, depth: 0, is_defined: true.into() };
        reader.binary(0).filter(|_| reader.rest.trim().is_empty())
    }

    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn binary(&mut self, level: usize) -> Option<Value> {
        let Some(operators) = OPERATORS.get(level) else { return self.nested(Self::unary) };
        if level == COMPARISON && self.eat("not ") {
            return self.nested(|reader| Some(Value::Truth(!reader.binary(level)?.truth()?)));
        }
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            let right = self.binary(level + 1)?;
            left = self.apply(operator, left, right)?;
        }
        Some(left)
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        self.depth += 1;
        let value = if self.depth <= MAX_NESTING { read(self) } else { None };
        self.depth -= 1;
        value
    }

    fn unary(&mut self) -> Option<Value> {
        if self.eat("-") {
            let operand = self.nested(Self::unary)?;
            return self.apply("-", Size::ZERO.into(), operand);
        }
        let base = self.primary()?;
        if !self.eat("**") {
            return Some(base);
        }
        let exponent = self.nested(Self::unary)?;
        self.apply("**", base, exponent)
    }

    fn primary(&mut self) -> Option<Value> {
        if self.eat("(") {
            return self.binary(0).filter(|_| self.eat(")"));
        }
        let text = self.rest.trim_start();
        let (word, rest) =
            text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').unwrap_or(text.len()));
        self.rest = rest;
        match word {
            "True" | "true" => Some(Value::Truth(true.into())),
            "False" | "false" => Some(Value::Truth(false.into())),
            "L" => {
                let (source, rest) = text.split_at(source_length(text)?);
                self.rest = rest;
                (self.lookup)(source).map(Value::from)
            }
            // Their first argument is in quotes, and the others say nothing about the value.
            "Symbol" | "Float" => {
                let (quoted, rest) = rest.strip_prefix("('")?.split_once('\'')?;
                self.rest = rest.split_once(')')?.1;
                if word == "Symbol" { (self.lookup)(quoted).map(Value::from) } else { number(quoted) }
            }
            _ if self.eat("(") => {
                let mut arguments = vec![self.binary(0)?];
                while self.eat(",") {
                    arguments.push(self.binary(0)?);
                }
                self.eat(")").then(|| self.call(word, arguments))?
            }
            _ => number(word).or_else(|| (self.lookup)(word).map(Value::from)),
        }
    }

    fn call(&mut self, function: &str, arguments: Vec<Value>) -> Option<Value> {
        let mut arguments = arguments.into_iter();
        let first = arguments.next()?;
        let operator = match function {
            "Add" => "+",
            "Mul" => "*",
            "Pow" | "PowByNatural" => "**",
            "FloorDiv" | "CleanDiv" => "//",
            "IntTrueDiv" | "FloatTrueDiv" | "Rational" => "/",
            "Mod" | "PythonMod" => "%",
            "Max" | "max" | "torch.sym_max" => "max",
            "Min" | "min" | "torch.sym_min" => "min",
            "Equality" | "Eq" => "==",
            "Unequality" | "Ne" => "!=",
            "LessThan" => "<=",
            "GreaterThan" => ">=",
            "StrictLessThan" => "<",
            "StrictGreaterThan" => ">",
            "And" => "and ",
            "Or" => "or ",
            _ => return self.call_with_one(function, first).filter(|_| arguments.len() == 0),
        };
        arguments.try_fold(first, |left, right| self.apply(operator, left, right))
    }

    fn call_with_one(&mut self, function: &str, argument: Value) -> Option<Value> {
        let Fraction { numerator, denominator } = match (function, argument) {
            ("Not" | "torch.sym_not", Value::Truth(condition)) => return Some(Value::Truth(!condition)),
            (_, Value::Truth(_)) => return None,
            (_, Value::Number(fraction)) => fraction,
        };
        let rounded = match function {
            "Integer" | "Identity" | "ToFloat" | "float" | "torch.sym_float" => {
                return Some(Value::Number(Fraction { numerator, denominator }));
            }
            "Abs" | "abs" if denominator == Size::ONE => self.cx.max(&numerator, &numerator.neg()).ok()?,
            "FloorToInt" | "floor" | "math.floor" => self.floor(&numerator, &denominator)?,
            "CeilToInt" | "ceiling" | "math.ceil" => self.ceiling(&numerator, &denominator)?,
            "TruncToInt" | "int" | "math.trunc" | "torch.sym_int" => {
                let floor = self.floor(&numerator, &denominator)?;
                let ceiling = self.ceiling(&numerator, &denominator)?;
                self.cx.max(&floor, &Size::ZERO).ok()?.add(&self.cx.min(&ceiling, &Size::ZERO).ok()?).ok()?
            }
            _ => return None,
        };
        Some(rounded.into())
    }

    fn floor(&mut self, dividend: &Size, divisor: &Size) -> Option<Size> {
        self.is_defined = self.is_defined.clone().and(!Condition::is(divisor, 0).ok()?);
        self.cx.prover().floor_div(dividend, divisor).ok()
    }

    fn ceiling(&mut self, dividend: &Size, divisor: &Size) -> Option<Size> {
        self.floor(&dividend.neg(), divisor).map(|floor| floor.neg())
    }

    fn apply(&mut self, operator: &str, left: Value, right: Value) -> Option<Value> {
        match operator {
            "and " => return Some(Value::Truth(left.truth()?.and(right.truth()?))),
            "or " => return Some(Value::Truth(left.truth()?.or(right.truth()?))),
            _ => {}
        }
        let cx = self.cx;
        let left = left.exact()?;
        let right = right.exact()?;
        let result = match operator {
            "+" => left.plus(cx, &right),
            "-" => left.plus(cx, &right.negated()),
            "*" => left.times(cx, &right),
            "/" => left.over(cx, &right),
            "max" => left.joined(cx, &right, |a, b| cx.max(a, b)),
            "min" => left.joined(cx, &right, |a, b| cx.min(a, b)),
            "//" => return self.floor_quotient(&left, &right).map(Value::from),
            "%" => {
                let multiple = right.times(cx, &self.floor_quotient(&left, &right)?.into()).ok()?;
                left.plus(cx, &multiple.negated())
            }
            "**" => {
                let exponent = right.as_integer()?.as_int().filter(|exponent| (0..=64).contains(exponent))?;
                (0..exponent).try_fold(Fraction::from(Size::ONE), |power, _| power.times(cx, &left))
            }
            _ => {
                let ratio = left.over(cx, &right).ok()?;
                return self.compare(operator, &ratio.numerator, &ratio.denominator);
            }
        };
        result.ok().map(Value::Number)
    }

    fn floor_quotient(&mut self, dividend: &Fraction, divisor: &Fraction) -> Option<Size> {
        let ratio = dividend.over(self.cx, divisor).ok()?;
        self.floor(&ratio.numerator, &ratio.denominator)
    }

    fn compare(&mut self, operator: &str, left: &Size, right: &Size) -> Option<Value> {
        let holds = match operator {
            "==" => Condition::equal(left, right).ok()?,
            "!=" => !Condition::equal(left, right).ok()?,
            ">=" => Condition::at_least(left, right).ok()?,
            "<=" => Condition::at_least(right, left).ok()?,
            ">" => Condition::greater(left, right).ok()?,
            _ => Condition::greater(right, left).ok()?,
        };
        Some(Value::Truth(std::mem::replace(&mut self.is_defined, true.into()).and(holds)))
    }
}

/// An integer, or a float with so few bits that its product with a size is not rounded.
fn number(text: &str) -> Option<Value> {
    const LARGEST_NUMERATOR: i64 = 1 << 23;
    if let Ok(integer) = text.parse::<i64>() {
        return Some(Size::from(integer).into());
    }
    Fraction::of_double(text.parse().ok()?, LARGEST_NUMERATOR).map(Value::Number)
}

/// The length of the `L['x'][0].size()[1]` that the text starts with.
fn source_length(text: &str) -> Option<usize> {
    let mut rest = &text["L".len()..];
    loop {
        rest = if let Some(key) = rest.strip_prefix("['") {
            key.split_once("']")?.1
        } else if let Some(index) = rest.strip_prefix('[') {
            index.split_once(']')?.1
        } else if let Some(attribute) = rest.strip_prefix('.') {
            let after = attribute.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
            after.strip_prefix("()").unwrap_or(after)
        } else {
            return Some(text.len() - rest.len());
        };
    }
}
