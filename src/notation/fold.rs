//! Rows that differ only in a number of their names, such as a decoder's caches, as one row: `past.{0..29}.key`.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

/// Two rows are easier to read than a pattern.
const FEWEST_ROWS: usize = 3;
/// How many of a name's numbers may fold, as those of a layer and of an expert both do.
const MOST_NUMBERS: usize = 8;
/// A list of more runs than this loses its middle.
const MOST_RUNS: usize = 4;
const GAP: &str = "…";

/// One row, or several as one.
pub(crate) struct Folded<const CELLS: usize> {
    pub name: String,
    pub cells: [String; CELLS],
    /// How many rows it stands for.
    pub count: usize,
    /// The index of the first of those.
    pub first: usize,
    /// Where in the name the number lies that is being folded. All before it is settled.
    number: Range<usize>,
}

impl<const CELLS: usize> Folded<CELLS> {
    /// Whether the name leaves some of its numbers out.
    pub(crate) fn is_abridged(&self) -> bool {
        self.count > 1 && self.name.contains(GAP)
    }

    fn digits(&self) -> &str {
        &self.name[self.number.clone()]
    }

    /// Moves on to the name's next number, and says whether there is one.
    fn advance(&mut self) -> bool {
        let find = |from: usize, is_digit: bool| {
            let found = self.name[from..].find(|letter: char| letter.is_ascii_digit() == is_digit);
            found.map_or(self.name.len(), |offset| from + offset)
        };
        let start = find(self.number.end, true);
        self.number = start..find(start, false);
        !self.number.is_empty()
    }

    /// What rows must share to fold.
    fn outline(&self) -> (&str, &str, [String; CELLS]) {
        let without_numbers =
            |cell: &String| pieces(cell).map(|piece| if is_number(piece) { "0" } else { piece }).collect::<String>();
        (&self.name[..self.number.start], &self.name[self.number.end..], self.cells.each_ref().map(without_numbers))
    }
}

/// The rows as they are, for `--all`.
pub(crate) fn unfolded<const CELLS: usize>(
    rows: impl IntoIterator<Item = (String, [String; CELLS])>,
) -> Vec<Folded<CELLS>> {
    let row = |(first, (name, cells))| Folded { name, cells, count: 1, first, number: 0..0 };
    rows.into_iter().enumerate().map(row).collect()
}

/// Folds rows, each a name and its other cells. A folded row stands where the first of its rows did.
pub(crate) fn fold<const CELLS: usize>(
    rows: impl IntoIterator<Item = (String, [String; CELLS])>,
) -> Vec<Folded<CELLS>> {
    let mut rows = unfolded(rows);
    let mut finished = Vec::new();
    for _ in 0..MOST_NUMBERS {
        finished.extend(rows.extract_if(.., |row| !row.advance()));
        let mut merged = Vec::new();
        let mut is_replaced = vec![false; rows.len()];
        let mut try_to_merge = |group: &[usize]| {
            let Some(row) = merge(group.iter().map(|&index| &rows[index]).collect()) else { return false };
            group.iter().for_each(|&index| is_replaced[index] = true);
            merged.push(row);
            true
        };
        for similar in groups(0..rows.len(), |index| rows[index].outline()) {
            // A model's layers may be of several kinds, each with its own shapes.
            if !try_to_merge(&similar) {
                for equal in groups(similar, |index| &rows[index].cells) {
                    try_to_merge(&equal);
                }
            }
        }
        merged.extend(rows.into_iter().zip(is_replaced).filter(|(_, is_replaced)| !is_replaced).map(|(row, _)| row));
        rows = merged;
    }
    finished.extend(rows);
    finished.sort_by_key(|row| row.first);
    finished
}

/// The names that a folded one stands for. `None` if it is no such name, is abridged, or stands for more than `most`.
pub(crate) fn unfold(pattern: &str, most: usize) -> Option<Vec<String>> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((before, from_set)) = rest.split_once('{') {
        let set;
        (set, rest) = from_set.split_once('}')?;
        let numbers = numbers_in(set, most / names.len())?;
        names =
            names.iter().flat_map(|name| numbers.iter().map(move |number| format!("{name}{before}{number}"))).collect();
    }
    Some(names.into_iter().map(|name| name + rest).collect())
}

/// From 1 to `most` numbers, which `number_set` has written.
fn numbers_in(set: &str, most: usize) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for run in set.split(',') {
        let ends: Vec<u32> = run.split("..").map(|end| end.parse().ok()).collect::<Option<_>>()?;
        let (first, last, step) = match ends[..] {
            [only] => (only, only, 1),
            [first, last] if first <= last => (first, last, 1),
            [first, last, step @ (1..)] if first <= last => (first, last, step),
            _ => return None,
        };
        // Zeros in front of the first number pad them all.
        let width = run.find('.').unwrap_or(run.len());
        numbers.extend((first..=last).step_by(step as usize).take(most + 1).map(|number| format!("{number:0width$}")));
        if numbers.len() > most {
            return None;
        }
    }
    Some(numbers)
}

/// The sets of indexes with equal keys that are large enough to fold.
fn groups<K: Hash + Eq>(indexes: impl IntoIterator<Item = usize>, key: impl Fn(usize) -> K) -> Vec<Vec<usize>> {
    let mut groups = HashMap::<K, Vec<usize>>::new();
    for index in indexes {
        groups.entry(key(index)).or_default().push(index);
    }
    groups.into_values().filter(|group| group.len() >= FEWEST_ROWS).collect()
}

/// One row for several of one outline, if that loses nothing.
fn merge<const CELLS: usize>(rows: Vec<&Folded<CELLS>>) -> Option<Folded<CELLS>> {
    let numbers = number_set(rows.iter().map(|row| row.digits()))?;
    let model = rows.first()?;
    let mut cells = model.cells.clone();
    for (column, cell) in cells.iter_mut().enumerate() {
        *cell = merge_cell(&rows, column, &numbers)?;
    }
    let mut name = model.name.clone();
    name.replace_range(model.number.clone(), &numbers);
    Some(Folded {
        name,
        cells,
        count: rows.iter().map(|row| row.count).sum(),
        first: rows.iter().map(|row| row.first).min()?,
        number: model.number.start..model.number.start + numbers.len(),
    })
}

/// Cells may differ only where a name in them has the row's own number, as the symbol `past_3_dim2` of `past.3` does.
fn merge_cell<const CELLS: usize>(rows: &[&Folded<CELLS>], column: usize, numbers: &str) -> Option<String> {
    let mut cells: Vec<_> = rows.iter().map(|row| pieces(&row.cells[column])).collect();
    let mut merged = String::new();
    while let Some(stack) = cells.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>() {
        let is_in_name = merged.ends_with(|letter: char| letter.is_alphabetic() || matches!(letter, '_' | '.'));
        if stack.iter().all(|piece| *piece == stack[0]) {
            merged.push_str(stack[0]);
        } else if is_in_name && stack.iter().zip(rows).all(|(piece, row)| *piece == row.digits()) {
            merged.push_str(numbers);
        } else {
            return None;
        }
    }
    Some(merged)
}

/// `{0..29}`, `{0..28..2}` for every second one, or `{0..2,4..6}`. `None` if a number repeats, or only some are padded.
fn number_set<'a>(numbers: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut numbers: Vec<(u64, &str)> = numbers.map(|text| Some((text.parse().ok()?, text))).collect::<Option<_>>()?;
    numbers.sort_unstable();
    let (first, last) = (numbers.first()?.1, numbers.last()?.1);
    let is_padded = numbers.iter().any(|(_, text)| text.len() > 1 && text.starts_with('0'));
    let steps: Vec<_> = numbers.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    if steps.contains(&0) || (is_padded && numbers.iter().any(|(_, text)| text.len() != first.len())) {
        return None;
    }
    if let [step @ (2..), rest @ ..] = &steps[..]
        && numbers.len() > MOST_RUNS
        && rest.iter().all(|other| other == step)
    {
        return Some(format!("{{{first}..{last}..{step}}}"));
    }
    let run = |run: &[(u64, &str)]| match run {
        [(_, first), .., (_, last)] => format!("{first}..{last}"),
        _ => run.iter().map(|(_, only)| *only).collect(),
    };
    let mut runs: Vec<_> = numbers.chunk_by(|before, after| after.0 - before.0 == 1).map(run).collect();
    if runs.len() > MOST_RUNS {
        runs.splice(2..runs.len() - 1, [GAP.to_owned()]);
    }
    Some(format!("{{{}}}", runs.join(",")))
}

/// The text as runs of digits and runs of all else.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_digit = is_number(text);
        let end = text.find(|letter: char| letter.is_ascii_digit() != is_digit).unwrap_or(text.len());
        let piece;
        (piece, text) = text.split_at(end);
        (!piece.is_empty()).then_some(piece)
    })
}

fn is_number(piece: &str) -> bool {
    piece.starts_with(|letter: char| letter.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn folded(rows: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
        let rows = fold(rows.into_iter().map(|(name, cell)| (name, [cell])));
        rows.iter().map(|row| format!("{} {}", row.name, row.cells[0]).trim().into()).collect()
    }

    fn names(names: &str) -> String {
        folded(names.split(' ').map(|name| (name.into(), String::new()))).join(" ")
    }

    #[test]
    fn numbers_fold_however_they_are_spaced() {
        for (given, expected) in [
            ("ids k.0 v.0 k.1 v.1 k.2 v.2 mask", "ids k.{0..2} v.{0..2} mask"),
            ("a0 a1", "a0 a1"),
            ("a0 a10 a11 a12 a1 a5", "a{0..1,5,10..12}"),
            ("a0 a2 a4 a6 a8", "a{0..8..2}"),
            ("a0 a2 a5 a7 a10", "a{0,2,…,10}"),
            ("é08é é09é é10é", "é{08..10}é"),
            ("a1 a02 a3", "a1 a02 a3"),
            ("a1 a1 a2", "a1 a1 a2"),
            ("a1 a2 a99999999999999999999", "a1 a2 a99999999999999999999"),
        ] {
            assert_eq!(names(given), expected);
        }
    }

    #[test]
    fn layers_and_experts_both_fold() {
        let rows = (0..12).flat_map(|layer| (0..4).map(move |expert| (format!("h.{layer}.e.{expert}.w1"), [])));
        let [row] = &fold(rows)[..] else { panic!("not one row") };
        assert_eq!((row.name.as_str(), row.count), ("h.{0..11}.e.{0..3}.w1", 48));
    }

    #[test]
    fn only_a_number_in_a_name_may_differ_between_cells() {
        let rows = |cell: fn(usize) -> String| folded((1..4).map(|layer| (format!("k.{layer}"), cell(layer))));
        assert_eq!(rows(|layer| format!("f32[k_{layer}_dim2, 3]")), ["k.{1..3} f32[k_{1..3}_dim2, 3]"]);
        assert_eq!(rows(|layer| format!("f32[{layer}]")).len(), 3);
        assert_eq!(rows(|layer| format!("f32[n{}]", layer + 1)).len(), 3);
    }

    #[test]
    fn only_a_small_and_whole_pattern_unfolds() {
        assert_eq!(unfold("a{08..10}.{1,3}", 6).unwrap(), ["a08.1", "a08.3", "a09.1", "a09.3", "a10.1", "a10.3"]);
        for pattern in
            ["a{0..6}", "{0..2}{0..2}", "a{0..4000000000}", "a{0,2,…,10}", "a{2..1}", "a{0..4..0}", "a{}", "a{1"]
        {
            assert_eq!(unfold(pattern, 6), None, "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(25), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn folded_rows_stand_for_exactly_the_given_ones(
            sizes in prop::collection::btree_map((0..8, 0..4), 1..3, 0..24)
        ) {
            let given: BTreeSet<_> =
                sizes.iter().map(|((layer, part), size)| (format!("h.{layer}.w{part}"), [format!("[{size}]")])).collect();
            let mut found = Vec::new();
            for row in fold(given.clone()) {
                let names = unfold(&row.name, 32).unwrap();
                prop_assert_eq!(names.len(), row.count);
                found.extend(names.into_iter().map(|name| (name, row.cells.clone())));
            }
            found.sort();
            prop_assert_eq!(found, Vec::from_iter(given));
        }
    }
}
