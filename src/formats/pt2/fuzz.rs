//! Seeded fuzzing of the archive, of the program in it, and of its expressions.

use std::io::Cursor;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::archive::Archive;
use crate::api::{Model, load};
use crate::engine::exported::{Module, Tables, analyze, read_size};
use crate::engine::{Budget, Context, Overrides, Scope, Size};
use crate::formats::ModelFile;
use crate::formats::error::Problem;
use crate::formats::fuzz::{config, damaged};
use crate::source::Memory;

fn read(file: Vec<u8>) -> Result<Model, Problem> {
    let location = Memory::file("model", file);
    let program = super::read(&location, location.open()?)?;
    load(ModelFile::Exported(program.into()), &Overrides::default()).map_err(|error| error.problem)
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/exported/{name}.pt2", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Each program, with the pointer to each of its numbers and strings.
static PROGRAMS: LazyLock<[(Value, Vec<String>); 2]> = LazyLock::new(|| {
    fn leaves(json: &Value, pointer: String) -> Vec<String> {
        match json {
            Value::Object(map) => {
                map.iter().flat_map(|(key, value)| leaves(value, format!("{pointer}/{key}"))).collect()
            }
            Value::Array(items) => {
                (0..items.len()).flat_map(|at| leaves(&items[at], format!("{pointer}/{at}"))).collect()
            }
            Value::Number(_) | Value::String(_) => vec![pointer],
            _ => Vec::new(),
        }
    }
    ["cond", "unet"].map(|name| {
        let program: Value = Archive::open(Cursor::new(fixture(name))).unwrap().program().unwrap();
        let pointers = leaves(&program, String::new());
        (program, pointers)
    })
});

/// One size as SymPy and as Python write it, and its value where the symbol is 7.
fn expressions() -> impl Strategy<Value = (String, String, i64)> {
    let symbol = ("Symbol('s0', integer=True)".to_owned(), "L['x'].size()[0]".to_owned(), 7);
    let leaf = prop_oneof![Just(symbol), (-4..9_i64).prop_map(|n| (format!("Integer({n})"), format!("({n})"), n))];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (0..7, inner.clone(), inner, 1..6_i64).prop_map(|(op, (a, x, l), (b, y, r), n)| match op {
            0 => (format!("Add({a}, {b})"), format!("({x} + {y})"), l + r),
            1 => (format!("Mul({a}, {b})"), format!("({x}*{y})"), l * r),
            2 => (format!("Max({a}, {b})"), format!("torch.sym_max({x}, {y})"), l.max(r)),
            3 => (format!("PythonMod({a}, Integer({n}))"), format!("({x} % {n})"), l.rem_euclid(n)),
            4 => (format!("FloorDiv({a}, Integer({n}))"), format!("({x} // {n})"), l.div_euclid(n)),
            5 => (
                format!("CeilToInt(IntTrueDiv({a}, Integer({n})))"),
                format!("math.ceil({x} / {n})"),
                -(-l).div_euclid(n),
            ),
            _ => (
                format!("TruncToInt(Mul(Float('1.5', precision=53), ToFloat({a})))"),
                format!("int(1.5*{x})"),
                3 * l / 2,
            ),
        })
    })
}

fn value_at_7(text: &str) -> Option<i64> {
    read_size(&Context::over(Scope::new(), &Budget::default()), text, &|_| Some(Size::from(7)))?.as_int()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn an_expression_keeps_its_value((sympy, python, value) in expressions()) {
        prop_assert_eq!((value_at_7(&sympy), value_at_7(&python)), (Some(value), Some(value)));
    }

    #[test]
    fn a_damaged_expression_is_read_the_same_in_brackets(text in damaged(expressions().prop_map(|(a, b, _)| format!("{a}+{b}").into()))) {
        let text = String::from_utf8_lossy(&text);
        let bracketed = value_at_7(&format!("({text})"));
        prop_assert!(value_at_7(&text).is_none_or(|value| bracketed == Some(value)));
    }

    #[test]
    fn a_damaged_archive_is_refused_or_gives_the_same_program(file in damaged(Just(fixture("cond")))) {
        match read(file) {
            Ok(model) => prop_assert_eq!(model.signature.unwrap().inputs[0].tensor.as_ref().unwrap().rank(), 3),
            Err(problem) => prop_assert!(matches!(problem, Problem::Invalid(_)), "{problem}"),
        }
    }

    #[test]
    fn a_program_with_wrong_values_gives_a_signature_or_an_error(
        which in 0..2_usize,
        edits in prop::collection::vec((any::<Index>(), any::<Index>(), select(&[0, 1, -1, 5, 12, i64::MAX, i64::MIN][..])), 1..6),
    ) {
        let mut program = PROGRAMS[which].0.clone();
        let pointers = &PROGRAMS[which].1;
        for (target, source, number) in edits {
            let other = program.pointer(source.get::<String>(pointers)).filter(|other| other.is_string()).cloned();
            let value = program.pointer_mut(target.get::<String>(pointers)).unwrap();
            *value = if value.is_string() { other.unwrap_or(json!("")) } else { json!(number) };
        }
        if let Ok(program) = serde_json::from_value(program) {
            match analyze(&program, Tables::default(), Module { enforces_guards: true, has_tensor_subclass: false }) {
                Ok(analysis) => prop_assert!(!analysis.signature.inputs.is_empty()),
                Err(error) => prop_assert!(!error.to_string().is_empty()),
            }
        }
    }
}
