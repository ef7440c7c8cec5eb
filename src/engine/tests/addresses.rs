//! Views against a plain model that knows no strides: a shape, and the address of each element in turn.

use proptest::prelude::*;

use super::seeded;
use crate::engine::{Descriptor, Reason, Size};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Model {
    pub shape: Vec<i64>,
    pub addresses: Vec<i64>,
}

fn all_indices(shape: &[i64]) -> Vec<Vec<i64>> {
    let extend = |indices: Vec<Vec<i64>>, &size: &i64| {
        indices.iter().flat_map(|index| (0..size).map(move |i| [&index[..], &[i]].concat())).collect()
    };
    shape.iter().fold(vec![vec![]], extend)
}

impl Model {
    pub fn strided(shape: &[i64], strides: &[i64], offset: i64) -> Self {
        let address = |index: Vec<i64>| offset + index.iter().zip(strides).map(|(i, stride)| i * stride).sum::<i64>();
        Self { shape: shape.to_vec(), addresses: all_indices(shape).into_iter().map(address).collect() }
    }

    fn of(tensor: &Descriptor) -> Self {
        let numbers = |sizes: &[Size]| sizes.iter().map(|size| size.as_int().unwrap()).collect::<Vec<_>>();
        Self::strided(&numbers(tensor.shape()), &numbers(tensor.strides()), tensor.storage_offset().as_int().unwrap())
    }

    fn at(&self, index: &[i64]) -> i64 {
        self.addresses[index.iter().zip(&self.shape).fold(0, |flat, (i, size)| flat * size + i) as usize]
    }

    /// A tensor whose element at each index is this one's at `source(index)`.
    fn gathered(&self, shape: Vec<i64>, source: impl Fn(Vec<i64>) -> Vec<i64>) -> Self {
        Self { addresses: all_indices(&shape).into_iter().map(|index| self.at(&source(index))).collect(), shape }
    }

    /// Whether any strides give these addresses.
    fn is_strided(&self) -> bool {
        let Some(&first) = self.addresses.first() else { return true };
        let step = |dim: usize| {
            self.at(&(0..self.shape.len()).map(|d| i64::from(d == dim && self.shape[d] > 1)).collect::<Vec<_>>())
                - first
        };
        *self == Self::strided(&self.shape, &(0..self.shape.len()).map(step).collect::<Vec<_>>(), first)
    }

    /// An op that the numbers pick, and its result.
    fn step(&self, [op, a, b, c]: [usize; 4]) -> (String, Self) {
        let edited = |sizes: &[i64], edit: &dyn Fn(&mut Vec<i64>)| {
            let mut sizes = sizes.to_vec();
            edit(&mut sizes);
            sizes
        };
        let edit = |shape: &dyn Fn(&mut Vec<i64>), index: &dyn Fn(&mut Vec<i64>)| {
            self.gathered(edited(&self.shape, shape), |i| edited(&i, index))
        };
        let rank = self.shape.len();
        if rank == 0 || (op == 0 && rank < 5) {
            let at = a % (rank + 1);
            return (format!("x.unsqueeze({at})"), edit(&|s| s.insert(at, 1), &|i| _ = i.remove(at)));
        }
        let dim = a % rank;
        let other = b % rank;
        let size = self.shape[dim];
        let stride = 1 + c as i64 % 3;
        let part = b as i64 % (size + 1);
        match op {
            1 => (format!("x.transpose({dim}, {other})"), edit(&|s| s.swap(dim, other), &|i| i.swap(dim, other))),
            2 if part < size => {
                (format!("x.select({dim}, {})", part - size), edit(&|s| _ = s.remove(dim), &|i| i.insert(dim, part)))
            }
            3 => {
                let length = (part..size).step_by(stride as usize).count() as i64;
                (
                    format!("x[{}{part}::{stride}]", ":, ".repeat(dim)),
                    edit(&|s| s[dim] = length, &|i| i[dim] = part + i[dim] * stride),
                )
            }
            4 if size == 1 => {
                let result = edit(&|s| s[dim] = stride, &|i| i[dim] = 0);
                (format!("x.expand({:?})", result.shape), result)
            }
            5 if rank < 5 => {
                let windows = |s: &mut Vec<i64>| (s[dim], _) = ((size - part) / stride + 1, s.push(part));
                (
                    format!("x.unfold({dim}, {part}, {stride})"),
                    edit(&windows, &|i| i[dim] = i.pop().unwrap() + i[dim] * stride),
                )
            }
            6 if dim < other => {
                let shift = stride - 1;
                let length = size.min(self.shape[other] - stride + 1).max(0);
                let shape = |s: &mut Vec<i64>| _ = (s.remove(other), s.remove(dim), s.push(length));
                let index =
                    |i: &mut Vec<i64>| _ = i.pop().map(|along| (i.insert(dim, along), i.insert(other, along + shift)));
                (format!("x.diagonal({shift}, {dim}, {other})"), edit(&shape, &index))
            }
            _ => {
                // Merges a run of dimensions, and splits it again by a factor.
                let from = dim.min(other);
                let to = dim.max(other);
                let merged: i64 = self.shape[from..=to].iter().product();
                let parts = if merged % stride == 0 && rank < 5 { vec![merged / stride, stride] } else { vec![merged] };
                let shape = [&self.shape[..from], &parts, &self.shape[to + 1..]].concat();
                (format!("x.view({shape:?})"), Self { shape, addresses: self.addresses.clone() })
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn views_address_the_elements_that_the_model_lists(
        shape in prop::collection::vec(prop::sample::select(&[0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 6][..]), 0..4),
        picks in prop::collection::vec([0..10_usize, 0..60, 0..60, 0..60], 1..7),
    ) {
        let mut tensor = Descriptor::new(crate::Dtype::Float32, &shape)?;
        let mut model = Model { addresses: (0..shape.iter().product()).collect(), shape };
        for pick in picks {
            let (program, next) = model.step(pick);
            match tensor.apply(&program) {
                Ok(result) => {
                    prop_assert_eq!(&Model::of(&result), &next, "{} of {}", program, tensor);
                    (tensor, model) = (result, next);
                }
                Err(error) => {
                    prop_assert_eq!(error.reason(), Reason::ViewNeedsCopy, "{} of {}: {}", program, tensor, error);
                    prop_assert!(!next.is_strided(), "{} of {} is a view", program, tensor);
                }
            }
        }
    }
}
