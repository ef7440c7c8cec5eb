//! A tensor in a request, as fields or as text, and how it joins a scope that it shares with others.

use std::collections::BTreeMap;

use super::program::Program;
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Declaration, Declarations, Name, Scope, Size, Truth, is_anonymous};
use crate::engine::tensor::{Dtype, Tensor, TensorSpec};
use crate::engine::torch::Observer;

/// A tensor from a request. It joins a shared scope in three steps: `bind`, `declare` and `resolve`. Every input must
/// finish a step before any input starts the next.
pub(crate) struct TensorInput<'a> {
    form: Form<'a>,
    symbols: Vec<Declaration>,
    pub bindings: Vec<(Name, i64)>,
}

#[expect(clippy::large_enum_variant, reason = "a static tensor must not allocate")]
enum Form<'a> {
    Spec(TensorSpec),
    Text(Program<'a>),
}

impl<'a> TensorInput<'a> {
    /// A symbol of the spec that `symbols` does not list gets the default range.
    #[inline]
    pub fn from_spec(spec: TensorSpec, mut symbols: Vec<Declaration>) -> Self {
        spec.sizes().for_each(|size| size.visit_symbols(&mut |name| symbols.push(Declaration::bare(name.clone()))));
        Self { form: Form::Spec(spec), symbols, bindings: Vec::new() }
    }

    pub fn of(tensor: &Tensor, scope: Scope, budget: &Budget) -> Self {
        let symbols = scope.iter().map(|(name, range)| range.declaration(name.clone())).collect();
        Self::from_spec(TensorSpec::of(&Context::over(scope, budget), tensor), symbols)
    }

    pub fn shaped(dtype: Dtype, shape: Vec<Size>) -> Self {
        Self::from_spec(TensorSpec::new(dtype, shape.into()), Vec::new())
    }

    pub fn text(text: &'a str, budget: &Budget) -> Result<Self> {
        Ok(Self { form: Form::Text(Program::parse(text, budget)?), symbols: Vec::new(), bindings: Vec::new() })
    }

    #[inline]
    pub fn bind(&self, shared: &mut Declarations) -> Result<()> {
        self.bindings
            .iter()
            .filter(|(name, _)| !is_anonymous(name))
            .try_for_each(|(name, value)| shared.bind(name, *value))
    }

    #[inline]
    pub fn declare(&mut self, shared: &mut Declarations, budget: &Budget) -> Result<()> {
        if let Form::Text(program) = &self.form {
            self.symbols = program.declarations(shared, &|_| false, budget)?;
        }
        budget.charge(4 * (self.symbols.len() + self.bindings.len()) as u64)?;
        self.symbols.iter().filter(|symbol| !is_anonymous(&symbol.name)).try_for_each(|symbol| shared.declare(symbol))
    }

    #[inline]
    pub fn resolve(&self, cx: &mut Context, observer: Option<&dyn Observer>) -> Result<Tensor> {
        match &self.form {
            Form::Spec(spec) if !self.symbols.iter().any(|symbol| is_anonymous(&symbol.name)) => spec.build(cx),
            Form::Spec(spec) => self.resolve_anonymous(spec, cx),
            Form::Text(program) => self.resolve_text(program, cx, observer).map(|(tensor, _)| tensor),
        }
    }

    /// Like `resolve`, for a tolerant context. It also returns the input's divisors, which may be 0 for some values.
    pub fn resolve_port(&self, cx: &mut Context) -> Result<(Tensor, Vec<Size>)> {
        let (tensor, mut divisors) = match &self.form {
            Form::Spec(spec) => (self.resolve(cx, None)?, spec.divisors.clone()),
            Form::Text(program) => self.resolve_text(program, cx, None)?,
        };
        // Resolving may have renamed the anonymous symbols, so divisors that contain them are dropped.
        divisors.retain(|divisor| !divisor.symbols().iter().any(|name| is_anonymous(name)));
        Ok((tensor, divisors))
    }

    /// The declarations and values of this input's anonymous symbols, which no other input shares.
    fn own_declarations(&self) -> Result<Declarations> {
        let mut own = Declarations::default();
        self.symbols.iter().filter(|symbol| is_anonymous(&symbol.name)).try_for_each(|symbol| own.declare(symbol))?;
        self.bindings
            .iter()
            .filter(|(name, _)| is_anonymous(name))
            .try_for_each(|(name, value)| own.bind(name, *value))?;
        Ok(own)
    }

    fn resolve_anonymous(&self, spec: &TensorSpec, cx: &mut Context) -> Result<Tensor> {
        let own = self.own_declarations()?;
        let mut used = Vec::new();
        let mut names = BTreeMap::new();
        spec.sizes().for_each(|size| size.visit_symbols(&mut |name| used.push(name)));
        for name in used.into_iter().filter(|name| is_anonymous(name)) {
            if !names.contains_key(name) {
                let range = own.range(&Declaration::bare(name.clone()))?;
                names.insert(name.clone(), cx.fresh_symbol(&range.declaration(name.clone()))?);
            }
        }
        let mut renamed = spec.clone();
        for size in renamed.sizes_mut() {
            *size = size.renamed(&|name| names.get(name).cloned(), cx.budget)?;
        }
        renamed.build(cx)
    }

    /// Runs the text by itself, so that its anonymous symbols are numbered as if it were alone.
    fn resolve_text(
        &self,
        program: &Program,
        cx: &mut Context,
        observer: Option<&dyn Observer>,
    ) -> Result<(Tensor, Vec<Size>)> {
        let own = self.own_declarations()?;
        let mut inner = Context::new(&own, cx.budget)?;
        if cx.facts.count() == 0 {
            let named = self.symbols.iter().filter_map(|symbol| cx.scope.get_key_value(&symbol.name));
            inner.scope.extend(named.map(|(name, range)| (name.clone(), *range)));
        } else {
            // The caller's constraints hold in the text too, and may tie its symbols to any others.
            cx.budget.charge(cx.scope.len() as u64)?;
            inner.scope.extend(
                cx.scope.iter().filter(|(name, _)| !is_anonymous(name)).map(|(name, range)| (name.clone(), *range)),
            );
            inner.facts = cx.facts.fork();
        }
        inner.is_tolerant = cx.is_tolerant;
        let (mut tensor, divisors) = program.tensor(&mut inner, cx.declarations, observer)?;
        tensor.aliases_input = Truth::Always;
        let scope = tensor.own_scope(&inner.scope);
        if scope.keys().any(|name| is_anonymous(name)) {
            tensor = TensorInput::of(&tensor, scope, cx.budget).resolve(cx, None)?;
        }
        Ok((tensor, divisors))
    }

    /// Binds, declares and resolves this input in a scope that also has the symbols `others`, then runs `work` on the
    /// tensor.
    #[inline]
    pub fn with_tensor<T>(
        &mut self,
        others: &[Declaration],
        budget: &Budget,
        observer: Option<&dyn Observer>,
        work: impl FnOnce(&mut Context, &Tensor) -> T,
    ) -> Result<T> {
        let mut declarations = Declarations::default();
        self.bindings.iter().try_for_each(|(name, value)| declarations.bind(name, *value))?;
        self.declare(&mut declarations, budget)?;
        others.iter().try_for_each(|symbol| declarations.declare(symbol))?;
        let mut cx = Context::new(&declarations, budget)?;
        let tensor = self.resolve(&mut cx, observer)?;
        Ok(work(&mut cx, &tensor))
    }
}
