//! A tensor in a request, as fields or as text, and how it joins a scope that it shares with others.

use std::collections::BTreeMap;

use super::budget::Budget;
use super::context::Context;
use super::descriptor::Descriptor;
use super::draft::TensorDraft;
use super::dtype::Dtype;
use super::error::Result;
use super::symbolic::{Declaration, Declarations, Name, Size, is_anonymous};
use super::tensor::Tensor;
use super::text::Program;

/// It joins a scope in three steps, and every source must take each step before any takes the next:
/// `bind`, `declare`, `resolve`.
pub(crate) struct Source<'a> {
    form: Form<'a>,
    symbols: Vec<Declaration>,
    pub bindings: Vec<(Name, i64)>,
}

#[expect(clippy::large_enum_variant, reason = "a static tensor must not allocate")]
enum Form<'a> {
    Draft(TensorDraft),
    Text(Program<'a>),
}

impl<'a> Source<'a> {
    /// A symbol of the draft that `symbols` does not list gets the default range.
    #[inline]
    pub fn drafted(draft: TensorDraft, mut symbols: Vec<Declaration>) -> Self {
        draft.sizes().for_each(|size| size.visit_symbols(&mut |name| symbols.push(Declaration::bare(name.clone()))));
        Self { form: Form::Draft(draft), symbols, bindings: Vec::new() }
    }

    pub fn of(Descriptor { tensor, scope }: &Descriptor, budget: &Budget) -> Self {
        let symbols = scope.iter().map(|(name, range)| range.declaration(name.clone())).collect();
        Self::drafted(TensorDraft::of(&Context::over(scope.clone(), budget), tensor), symbols)
    }

    pub fn shaped(dtype: Dtype, shape: Vec<Size>) -> Self {
        Self::drafted(TensorDraft::new(dtype, shape.into()), Vec::new())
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
    pub fn resolve(&self, cx: &mut Context) -> Result<Tensor> {
        match &self.form {
            Form::Draft(draft) if !self.symbols.iter().any(|symbol| is_anonymous(&symbol.name)) => draft.build(cx),
            Form::Draft(draft) => self.resolve_anonymous(draft, cx),
            Form::Text(program) => self.resolve_text(program, cx),
        }
    }

    /// What is stated of the source's anonymous symbols, which no other source shares.
    fn own_declarations(&self) -> Result<Declarations> {
        let mut own = Declarations::default();
        self.symbols.iter().filter(|symbol| is_anonymous(&symbol.name)).try_for_each(|symbol| own.declare(symbol))?;
        self.bindings
            .iter()
            .filter(|(name, _)| is_anonymous(name))
            .try_for_each(|(name, value)| own.bind(name, *value))?;
        Ok(own)
    }

    fn resolve_anonymous(&self, draft: &TensorDraft, cx: &mut Context) -> Result<Tensor> {
        let own = self.own_declarations()?;
        let (mut used, mut names) = (Vec::new(), BTreeMap::new());
        draft.sizes().for_each(|size| size.visit_symbols(&mut |name| used.push(name)));
        for name in used.into_iter().filter(|name| is_anonymous(name)) {
            if !names.contains_key(name) {
                let range = own.range(&Declaration::bare(name.clone()))?;
                names.insert(name.clone(), cx.claim(&range.declaration(name.clone()))?);
            }
        }
        let mut renamed = draft.clone();
        for size in renamed.sizes_mut() {
            *size = size.renamed(&|name| names.get(name).cloned(), cx.budget)?;
        }
        renamed.build(cx)
    }

    /// Runs the text by itself, so that its anonymous symbols are numbered as if it were alone.
    fn resolve_text(&self, program: &Program, cx: &mut Context) -> Result<Tensor> {
        let own = self.own_declarations()?;
        let mut inner = Context::new(&own, cx.budget)?;
        let named = self.symbols.iter().filter_map(|symbol| cx.scope.get_key_value(&symbol.name));
        inner.scope.extend(named.map(|(name, range)| (name.clone(), *range)));
        (inner.observer, inner.is_tolerant) = (cx.observer, cx.is_tolerant);
        let tensor = program.tensor(&mut inner, cx.declarations)?;
        let descriptor = Descriptor::of(tensor, &inner.scope);
        if descriptor.scope.keys().any(|name| is_anonymous(name)) {
            Source::of(&descriptor, cx.budget).resolve(cx)
        } else {
            Ok(descriptor.tensor)
        }
    }

    /// Takes all three steps in a scope with the `others` symbols, and works on the tensor there.
    #[inline]
    pub fn with_tensor<T>(
        &mut self,
        others: &[Declaration],
        budget: &Budget,
        observer: Option<&dyn super::Observer>,
        work: impl FnOnce(&mut Context, &Tensor) -> T,
    ) -> Result<T> {
        let mut declarations = Declarations::default();
        self.bindings.iter().try_for_each(|(name, value)| declarations.bind(name, *value))?;
        self.declare(&mut declarations, budget)?;
        others.iter().try_for_each(|symbol| declarations.declare(symbol))?;
        let mut cx = Context::new(&declarations, budget)?;
        cx.observer = observer.map(|observer| observer as _);
        let tensor = self.resolve(&mut cx)?;
        Ok(work(&mut cx, &tensor))
    }

    pub fn descriptor(&mut self, budget: &Budget) -> Result<Descriptor> {
        self.with_tensor(&[], budget, None, |cx, tensor| Descriptor::of(tensor.clone(), &cx.scope))
    }
}
