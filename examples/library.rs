//! The engine as a library, with no server: `cargo run --example library --no-default-features`.

use tensormeta::{Descriptor, Dtype, Error};

fn main() -> Result<(), Error> {
    let column = Descriptor::new(Dtype::Float32, &[3, 1])?;
    println!("expanded: {}", column.expand(&[3, 4])?);
    if let Err(error) = column.expand(&[4, 4]) {
        println!("refused: {:?} in dimension {:?}: {error}", error.reason(), error.details().dim);
    }

    let hidden: Descriptor = "f16[b<=64, s<=8192, 768]".parse()?;
    let nbytes = hidden.nbytes()?;
    println!("bytes: {nbytes}, at most {:?}", hidden.bounds(&nbytes)?.upper);

    let heads = hidden.apply("x.view(b, s, 12, 64).transpose(1, 2)")?;
    println!("for every b and s: {heads}");
    println!("at b=2, s=7: {:?}", heads.bind(&[("b", 2), ("s", 7)])?.sizes()?);
    if let Err(error) = hidden.apply("x.view(b, s // 4, 4, 768)") {
        let details = error.details();
        println!("only if {}: fails at {:?}", details.condition, details.fails_at);
    }
    Ok(())
}
