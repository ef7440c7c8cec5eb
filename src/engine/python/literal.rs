//! Tensor literals such as `f32[b<=8, 3](offset=1)`.

use std::collections::{BTreeMap, BTreeSet};

use super::declarer::{Declarer, Literal};
use super::interpreter::{Interpreter, Names};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Declarations, Size, is_anonymous};
use crate::engine::syntax::{Argument, Expr, Suffix, syntax_error};
use crate::engine::tensor::{Dims, Dtype, MemoryFormat, Tensor, TensorSpec, check_rank};
use crate::engine::torch::Value;
use crate::engine::wording::{hint, quoted};

const OPTIONS: [&str; 6] = ["strides", "offset", "buffer", "dim_order", "memory_format", "symbols"];

impl Interpreter<'_, '_> {
    pub fn literal<'s, 't>(&mut self, dtype: Dtype, suffixes: &'s [Suffix<'t>]) -> Result<(Tensor, &'s [Suffix<'t>])> {
        let (literal, rest) = Literal::split(suffixes);
        if let Some(index) = literal.sizes.iter().find(|size| size.is_only_an_index()) {
            return Err(syntax_error(
                index.position,
                "a size is a number or an expression; for a dynamic one write ? or a name",
            ));
        }
        self.cx.budget.charge(12)?;
        let is_variable = |name: &str| self.variable(name).is_some();
        let declarer = Declarer { constants: self.constants, is_variable: &is_variable, budget: self.cx.budget };
        let symbols = declarer.declarations(&literal)?;
        let bounded = literal.sizes.iter().map(|size| declarer.bounded(size)).collect::<Result<Vec<_>>>()?;

        let mut own = Declarations::default();
        let mut renamed = BTreeMap::new();
        let mut unnamed = Vec::new();
        symbols.iter().filter(|symbol| is_anonymous(&symbol.name)).try_for_each(|symbol| own.declare(symbol))?;
        for symbol in &symbols {
            if symbol.name.is_empty() {
                unnamed.push(self.cx.fresh_symbol(symbol)?);
            } else if is_anonymous(&symbol.name) && !renamed.contains_key(&symbol.name) {
                renamed.insert(symbol.name.clone(), self.cx.fresh_symbol(&own.merged(symbol))?);
            }
        }
        let mut unnamed = unnamed.into_iter();
        let declared = bounded.into_iter().map(|symbol| {
            let name = symbol?.name;
            Some(Size::symbol(if name.is_empty() {
                unnamed.next()?
            } else {
                renamed.get(&name).cloned().unwrap_or(name)
            }))
        });
        let declared = declared.collect();

        let outer = std::mem::replace(&mut self.names, Names::Literal(renamed));
        let spec = self.spec(dtype, &literal, declared);
        self.names = outer;
        let tensor = self.built(spec?).map_err(|error| match (error.0.dim, error.0.subject.as_str()) {
            (Some(dim), "shape") if dim < literal.sizes.len() => error.at(literal.sizes[dim].position),
            _ => error,
        })?;
        Ok((tensor, rest))
    }

    fn built(&mut self, mut spec: TensorSpec) -> Result<Tensor> {
        spec.divisors.clone_from(&self.divisors);
        if !self.cx.is_tolerant {
            self.divisors.clear();
        }
        if self.cx.is_tolerant || (!self.cx.finds_conditions() && self.cx.reached() == true.into()) {
            return spec.build(self.cx);
        }
        // In a branch, or with findings, an error must mean that no values work. So build tolerantly, and turn the
        // faults that only some values have into requirements.
        self.cx.is_tolerant = true;
        let tensor = spec.build(self.cx);
        self.cx.is_tolerant = false;
        let tensor = tensor?;
        self.cx.site.op = "tensor";
        self.cx.run_checked(|cx| {
            let divides = spec.divisors.iter().map(|divisor| Ok(!Condition::is(divisor, 0)?));
            for need in [divides.collect::<Result<_>>()?, tensor.validity(cx)?].concat() {
                cx.require(need.clone(), || {
                    Error::new(Reason::NegativeSize, format!("the tensor needs {need}, which never holds"))
                })?;
            }
            Ok(tensor)
        })
    }

    /// `declared` has one entry for each size: the symbol that the size declares, if any.
    fn spec(&mut self, dtype: Dtype, literal: &Literal, declared: Vec<Option<Size>>) -> Result<TensorSpec> {
        let mut shape = Dims::new();
        for (size, symbol) in literal.sizes.iter().zip(declared) {
            match symbol {
                Some(symbol) => shape.push(symbol),
                None => {
                    for value in self.unpacked([size])? {
                        shape.push(value.read().map_err(|error| error.at(size.position))?);
                    }
                }
            }
            check_rank(shape.len())?;
        }
        let mut spec = TensorSpec::new(dtype, shape);
        let mut seen = BTreeSet::new();
        for Argument { keyword, value } in literal.options {
            let keyword = keyword.ok_or_else(|| {
                syntax_error(value.position, "a tensor's options need keywords, as in (strides=(1, 2))")
            })?;
            let option = match keyword {
                "stride" => "strides",
                "storage_offset" => "offset",
                "buffer_nbytes" => "buffer",
                other => other,
            };
            if !seen.insert(option) {
                return Err(syntax_error(value.position, format!("{option} is given twice")));
            }
            self.set_option(&mut spec, option, value).map_err(|error| error.at(value.position))?;
        }
        Ok(spec)
    }

    fn set_option(&mut self, spec: &mut TensorSpec, option: &str, value: &Expr) -> Result<()> {
        // `(6)` is taken for `(6,)`.
        let as_tuple = |value| if let Value::Int(_) = value { Value::flat([value]) } else { value };
        match option {
            "strides" => spec.strides = Some(as_tuple(self.evaluate(value)?).read()?),
            "offset" => spec.offset = self.evaluate(value)?.read()?,
            "buffer" => spec.buffer = Some(self.evaluate(value)?.read()?),
            "dim_order" => {
                spec.dim_order = Some(
                    as_tuple(self.evaluate(value)?)
                        .read::<&[Value]>()?
                        .iter()
                        .map(Value::read)
                        .collect::<Result<_>>()?,
                )
            }
            "memory_format" => {
                let format = match self.evaluate(value)? {
                    Value::Text(name) => MemoryFormat::named(&name).map_or(Value::Text(name), Value::Format),
                    other => other,
                };
                spec.memory_format = Some(format.read()?);
            }
            "symbols" => {}
            _ => {
                let hint = Some(hint(option, OPTIONS))
                    .filter(|hint| !hint.is_empty())
                    .unwrap_or(format!("; it has {}", OPTIONS.join(", ")));
                return Err(Error::new(
                    Reason::UnknownName,
                    format!("a tensor has no option {}{hint}", quoted(option)),
                )
                .subject(option));
            }
        }
        Ok(())
    }
}
