//! Reads a program's guards: the conditions on its inputs that the loaded module checks before it runs.

use super::arguments::Arguments;
use super::expression;
use super::ledger::{Demand, Ledger};
use super::schema::Program;
use super::symbols::{Symbols, enforced_minimum};
use crate::engine::{Condition, Context, Site, Unchecked, quoted};

const GUARD: Site = Site { op: "a guard", node: "", line: 0 };
/// The most unreadable guards that each get an unchecked entry. The rest share one.
const SHOWN_GUARDS: usize = 8;

/// Notes the guards in the ledger. If the module does not enforce them, they are assumed, since it was still traced
/// under them.
pub(super) fn note<'a>(
    program: &'a Program,
    symbols: &Symbols<'a>,
    reading: &Context<'a>,
    is_enforced: bool,
    ledger: &mut Ledger<'a>,
) {
    let graph = &program.graph_module.graph;
    let arguments = Arguments::of(&program.graph_module);
    let by_label = |label: &str| symbols.by_label(label);
    let by_source = |source: &str| match arguments.find(source)? {
        (input, Some(dim)) => symbols.size(reading, graph.tensor_values.get(input.tensor()?)?.sizes.get(dim)?),
        (input, None) => symbols.size(reading, graph.sym_int_values.get(input.integer_name()?)?),
    };
    let mut unread = Vec::new();
    let mut add = |text: &str, lookup: expression::Lookup, demand: fn(Condition) -> Demand| {
        reading.budget.start_question();
        match expression::condition(reading, text, lookup) {
            Some(condition) if ledger.is_about_inputs(&condition) => ledger.note(GUARD, demand(condition)),
            // This is the range of a size that the data decides. The graph has its own assertion of it.
            Some(_) => {}
            None => unread.push(text.chars().take(200).collect::<String>()),
        }
    };
    // A derived size, such as `2*s0`, has a range of its own.
    for (text, range) in program.range_constraints.iter().filter(|(text, _)| text.contains(['+', '-', '*'])) {
        let least = enforced_minimum(*range).map(|min| format!("{text} >= {min}"));
        for limit in least.into_iter().chain(range.max_val.map(|max| format!("{text} <= {max}"))) {
            add(&limit, &by_label, Demand::Required);
        }
    }
    // Later guards tend to imply earlier ones and to be easier to read, so they are noted first.
    for text in program.guards_code.iter().flatten().rev() {
        add(text, &by_source, if is_enforced { Demand::Required } else { Demand::Assumed });
    }
    let shown = unread.iter().take(SHOWN_GUARDS).map(|text| format!("the guard {} could not be read", quoted(text)));
    let rest = (unread.len() > SHOWN_GUARDS).then(|| "more guards could not be read".to_owned());
    ledger.unchecked.extend(shown.chain(rest).map(|cause| Unchecked::new("", "", cause)));
    if program.guards_code.is_none() {
        let cause = "the file was written by a release of PyTorch that saved no guards";
        ledger.note(Site::default(), Demand::Doubt(cause, traced_sizes(program, symbols, reading)));
    }
}

/// The condition that the inputs have exactly the sizes that were traced.
fn traced_sizes<'a>(program: &'a Program, symbols: &Symbols<'a>, reading: &Context) -> Condition {
    let graph = &program.graph_module.graph;
    let tensors = graph.inputs.iter().filter_map(|input| graph.tensor_values.get(input.tensor()?));
    let integers = graph.inputs.iter().filter_map(|input| graph.sym_int_values.get(input.integer_name()?));
    let is_traced = |size| Condition::is(&symbols.size(reading, size)?, size.example()?).ok();
    let sizes = tensors.flat_map(|tensor| &tensor.sizes).chain(integers);
    Condition::all(sizes.map(|size| is_traced(size).unwrap_or(false.into())))
}
