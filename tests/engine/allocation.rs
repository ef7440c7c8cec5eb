//! Static ops of up to 8 dimensions stay off the heap.

use std::hint::black_box;

use allocation_counter::measure;
use tensormeta::{Descriptor, Dtype};

#[test]
fn static_expand_view_and_permute_allocate_nothing() {
    for rank in 0..=8 {
        let shape = &[2, 1, 3, 1, 4, 5, 1, 6][..rank];
        let tensor = Descriptor::new(Dtype::Float32, shape).unwrap();
        let grown: Vec<i64> =
            [7; 8][rank..].iter().copied().chain(shape.iter().map(|&size| if size == 1 { 9 } else { -1 })).collect();
        let reversed: Vec<i64> = (0..rank as i64).rev().collect();
        let backwards: Vec<i64> = shape.iter().rev().copied().collect();
        let counted = measure(|| {
            black_box(tensor.expand(&grown).unwrap());
            black_box(tensor.view(&[1, -1, 1, 1, 1, 1, 1, 1]).unwrap());
            black_box(tensor.view(&backwards).unwrap());
            black_box(tensor.permute(&reversed).unwrap().view(&backwards).unwrap());
        });
        assert_eq!(counted.count_total, 0, "rank {rank}");
    }
}

#[test]
fn a_ninth_dimension_allocates() {
    let tensor = Descriptor::new(Dtype::Float32, &[1]).unwrap();
    assert_ne!(measure(|| drop(black_box(tensor.expand(&[2; 9])))).count_total, 0);
}
