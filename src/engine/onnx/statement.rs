//! States what a walk has learned as a signature.

use std::collections::BTreeSet;

use super::digest::digest_of;
use super::interface::{DeclaredPort, Interface};
use super::long_formulas;
use super::outputs::Naming;
use super::periodic::merge_divisibilities;
use super::state::State;
use crate::engine::context::{Context, Finding};
use crate::engine::error::Result;
use crate::engine::signature::{PortSpec, Signature, SignatureSpec, Unchecked, ValueRange};
use crate::engine::symbolic::{Condition, Declaration, Name, Range, Size, is_anonymous};

pub(super) struct Statement<'s, 'm> {
    pub cx: &'s Context<'s>,
    pub state: &'s State<'m>,
    pub interface: &'s Interface<'m>,
    pub naming: &'s Naming,
    /// The symbols that the signature mentions so far. The walk makes many more, which are left out.
    pub symbols: BTreeSet<Name>,
}

/// What a signature says about its symbols.
pub(super) struct Ties {
    /// The symbols that the inputs or the caller's bounds put a limit on.
    pub bounded: BTreeSet<Name>,
    /// The symbols that a constraint bounds or defines in terms of older ones.
    pub derived: BTreeSet<Name>,
}

impl Statement<'_, '_> {
    pub fn signature(
        mut self,
        outputs: Vec<PortSpec<'static>>,
        unchecked: Vec<Unchecked>,
        peak_nbytes: Vec<Size>,
        working_nbytes: Vec<Size>,
    ) -> Result<(Signature, Ties)> {
        self.cx.budget.start_question();
        let findings = self.findings()?;
        self.symbols.extend(findings.iter().flat_map(|finding| finding.condition.symbols()));
        self.symbols.extend(unchecked.iter().flat_map(Unchecked::symbols));
        self.symbols.extend(peak_nbytes.iter().chain(&working_nbytes).flat_map(Size::symbols));
        self.symbols.extend(self.interface.mentioned.iter().cloned());
        let relations = self.relations()?;
        self.cx.budget.start_question();
        let derived = relations.iter().map(|(subject, _)| subject.clone()).collect();
        let ties = Ties { bounded: self.bounded_symbols(&relations), derived };
        let stated = self.interface.constraints.iter().map(|(text, _)| text.clone());
        let input = |(index, input): (usize, &DeclaredPort)| {
            let (min, max) = self.state.value_ranges.get(&index).copied().unzip();
            PortSpec { values: ValueRange { min, max }, ..input.as_input() }
        };
        let mut spec = SignatureSpec {
            inputs: self.interface.inputs.iter().enumerate().map(input).collect(),
            outputs,
            symbols: self.declarations(),
            constraints: stated.chain(relations.iter().map(|(_, relation)| relation.to_string())).collect(),
            findings_by_node: self.findings_by_node(&findings),
            findings,
            unchecked,
            peak_nbytes,
            working_nbytes,
            graph_digest: digest_of(self.state).unwrap_or_default(),
            argument_rules: self.interface.argument_rules(),
            takes_other_inputs: false,
        };
        spec.assume_value_limits();
        // The walk has taken in the caller's constraints, and its own hold by construction.
        Ok((spec.resolve(self.cx.budget)?, ties))
    }

    /// The findings to state. A requirement on data is left out: it never refuses a request, and is among the unchecked
    /// entries.
    fn findings(&self) -> Result<Vec<Finding>> {
        let mut findings = self.cx.findings()?;
        findings.retain(|finding| !(finding.is_required && self.state.is_about_data(&finding.condition)));
        if findings.iter().filter(|finding| finding.condition.as_equality().is_some()).count() > 1 {
            merge_divisibilities(&self.cx.before_findings(), &mut findings);
        }
        for finding in &mut findings {
            finding.condition = finding.condition.map_sizes(|size| self.naming.renamed(self.cx, size))?;
            finding.fails_at.retain(|name, _| self.interface.input_symbols.contains(name.as_str()));
        }
        Ok(findings)
    }

    /// The required findings as each node made them, so that a refusal can name the node. It is empty if `kept` still
    /// has them all, with none dropped or merged.
    fn findings_by_node(&self, kept: &[Finding]) -> Vec<Finding> {
        let is_checkable = |finding: &&Finding| {
            finding.is_required && finding.condition.symbols().is_subset(&self.interface.input_symbols)
        };
        let all: Vec<_> = self.cx.raw_findings().filter(is_checkable).cloned().collect();
        if all.len() == kept.iter().filter(is_checkable).count() { Vec::new() } else { all }
    }

    /// The bounds and definitions that the signature's symbols need, earliest first. Each comes with the symbol that it
    /// is about.
    fn relations(&mut self) -> Result<Vec<(Name, Condition)>> {
        let number = |name: &Name| name[1..].parse::<usize>().ok();
        let mut all = Vec::new();
        for relation in self.cx.relations() {
            // A relation is about the newest of its symbols.
            let Some(subject) = relation.symbols().into_iter().filter(|name| is_anonymous(name)).max_by_key(number)
            else {
                continue;
            };
            let subject = self.naming.renamed.get(&subject).cloned().unwrap_or(subject);
            all.push((subject, relation));
        }
        for (name, size) in &self.naming.defined {
            all.push((name.clone(), Condition::equal(&Size::symbol(name.clone()), size)?));
        }
        let mut needed = Vec::new();
        for (subject, relation) in all.into_iter().rev() {
            // A symbol whose relation is too hard to state is free, and so decides nothing.
            if self.symbols.contains(&subject)
                && let Some(relation) = self.cx.budget.unless_too_hard(self.shown(&relation))?
            {
                self.symbols.extend(relation.symbols());
                needed.push((subject, relation));
            }
        }
        needed.reverse();
        Ok(needed)
    }

    fn shown(&self, relation: &Condition) -> Result<Condition> {
        self.cx.budget.start_question();
        let shown = relation.map_sizes(|size| self.naming.renamed(self.cx, size))?;
        long_formulas::try_constraint(&shown, self.cx.budget).map(|()| shown)
    }

    fn bounded_symbols(&self, relations: &[(Name, Condition)]) -> BTreeSet<Name> {
        let has_max = self.declarations().into_iter().filter(|symbol| symbol.max.is_some()).map(|symbol| symbol.name);
        let mut bounded: BTreeSet<Name> = has_max.chain(self.interface.input_symbols.iter().cloned()).collect();
        bounded.extend(self.interface.constraints.iter().flat_map(|(_, constraint)| constraint.symbols()));
        for (subject, relation) in relations {
            if relation.symbols().iter().all(|name| name == subject || bounded.contains(name)) {
                bounded.insert(subject.clone());
            }
        }
        bounded
    }

    /// A renamed symbol is declared twice, and so gets both its own range and the caller's for its name.
    fn declarations(&self) -> Vec<Declaration> {
        // The ranges are taken from before the caller's constraints narrowed them. The signature states the constraints
        // too, and would otherwise give two reasons for one refusal.
        let mut declared = self.cx.declared_scope();
        declared.extend(self.interface.declarations.scope().unwrap_or_default());
        let declared =
            declared.into_iter().map(|(name, range)| range.declaration(name)).chain(self.interface.anonymous.clone());
        let shown = |name: Name| self.naming.renamed.get(&name).cloned().unwrap_or(name);
        let declared = declared.map(|symbol| Declaration { name: shown(symbol.name), ..symbol });
        let from_zero = self.symbols.iter().map(|name| Range::ANY.declaration(name.clone()));
        declared.filter(|symbol| self.symbols.contains(&symbol.name)).chain(from_zero).collect()
    }
}
