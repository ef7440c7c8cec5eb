//! Tests that need the engine's insides. Those of its public face are under `tests/`.

mod addresses;
mod binding;
mod compute_programs;
mod costs;
mod programs;
mod settings;
mod strings;
mod unenumerated;

use proptest::test_runner::{Config, RngSeed};

use super::{Budget, Declarations, Error, Evaluation, RunOptions, TensorInput, evaluate};

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more or for others.
pub(super) fn seeded(cases: u32) -> Config {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_local_rejects: u32::MAX,
        max_global_rejects: u32::MAX,
        ..Config::default()
    };
    proptest::test_runner::contextualize_config(config)
}

/// Runs a program on `x`, with symbols such as `0<=b<=3`.
fn run(x: &str, symbols: &[String], bindings: &[(&str, i64)], program: &str) -> Result<Evaluation, Error> {
    run_with(x, symbols, bindings, program, RunOptions::default())
}

fn run_with(
    x: &str,
    symbols: &[String],
    bindings: &[(&str, i64)],
    program: &str,
    options: RunOptions,
) -> Result<Evaluation, Error> {
    let budget = Budget::default();
    let mut shared = Declarations::default();
    symbols.iter().try_for_each(|symbol| shared.declare(&symbol.parse()?))?;
    bindings.iter().try_for_each(|&(name, value)| shared.bind(&name.into(), value))?;
    evaluate(program, vec![("x", TensorInput::text(x, &budget)?)], shared, options, &budget)
}
