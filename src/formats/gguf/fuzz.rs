//! Seeded fuzzing of the header and of the keys that describe a network.

use proptest::prelude::*;
use proptest::sample::Index;

use crate::engine::checkpoint::Network;
use crate::formats::error::Problem;
use crate::formats::fuzz::{config, damaged};
use crate::formats::weights::Checkpoint;
use crate::source::Memory;

fn read(file: &[u8]) -> Result<Checkpoint, Problem> {
    let location = Memory::file("model", file);
    super::read(&location, location.open()?, &mut |_, _| ()).map_err(|error| error.problem)
}

/// A decoder with a vocabulary, and a q8_0 tensor for each of these counts of rows.
fn file(rows: &[u64]) -> Vec<u8> {
    let string = |text: &str| [&text.len().to_le_bytes(), text.as_bytes()].concat();
    let code = |code: u32| code.to_le_bytes().to_vec();
    let count = |count: u64| count.to_le_bytes().to_vec();
    let mut parts = vec![b"GGUF".into(), code(3), count(rows.len() as u64), count(7)];
    parts.extend([string("general.architecture"), code(8), string("gemma2")]);
    parts.extend([string("gemma2.block_count"), code(4), code(2)]);
    parts.extend([string("gemma2.embedding_length"), code(11), count(64)]);
    parts.extend([string("gemma2.attention.sliding_window"), code(5), code(8)]);
    parts.extend([string("gemma2.attention.head_count"), code(9), code(5), count(2), code(4), code(8)]);
    parts.extend([string("tokens"), code(9), code(8), count(2), string("a"), string("bc")]);
    parts.extend([string("nested"), code(9), code(9), count(1), code(6), count(1), code(0)]);
    let mut end = 0_u64;
    for (index, &rows) in rows.iter().enumerate() {
        let offset = end.next_multiple_of(32);
        parts.extend([string(&format!("t{index}")), code(2), count(32), count(rows), code(8), count(offset)]);
        end = offset + 34 * rows;
    }
    let mut file = parts.concat();
    file.resize(file.len().next_multiple_of(32) + end as usize, 0);
    file
}

fn rows() -> impl Strategy<Value = Vec<u64>> {
    prop::collection::vec(1..3_u64, 1..4)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_whole_file_is_read_and_a_cut_one_is_not(rows in rows(), cut: Index) {
        let file = file(&rows);
        let model = read(&file)?;
        prop_assert_eq!(model.weights.nbytes()?.unsigned_abs(), 34 * rows.iter().sum::<u64>());
        prop_assert!(Network::of(&model.settings.unwrap(), &model.weights.tensors, None).is_ok());
        prop_assert!(matches!(read(&file[..cut.index(file.len())]), Err(Problem::CutShort { .. })), "it was read");
    }

    #[test]
    fn a_damaged_file_never_has_more_weights_than_bytes(file in damaged(rows().prop_map(|rows| file(&rows)))) {
        match read(&file) {
            Ok(model) => prop_assert!(model.weights.nbytes()? <= file.len() as i64),
            Err(problem) => prop_assert!(!matches!(problem, Problem::Io(_)), "{problem}"),
        }
    }
}
