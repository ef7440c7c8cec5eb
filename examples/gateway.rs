//! Checks requests in process, with no server and no tokio:
//! `cargo run --example gateway --no-default-features --features models -- model.onnx`, for a model of text.

use tensormeta::{Dtype, Input, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::read(std::env::args_os().nth(1).ok_or("name a model's file")?)?;
    let signature = model.signature.ok_or("a checkpoint has no signature")?;
    for finding in signature.findings().filter(|finding| finding.is_required) {
        println!("runs only if {}", finding.condition);
    }

    for shape in [[2, 7], [2, 513]] {
        let inputs: Vec<_> = signature.inputs().map(|port| Input::new(port.name, Dtype::Int64, &shape)).collect();
        match signature.check(&inputs) {
            Ok(checked) if !checked.unchecked.is_empty() => {
                println!("{shape:?} is not proved to run: {:?}", checked.unchecked);
            }
            Ok(checked) => match checked.working_nbytes.bounds.upper {
                Some(bytes) => println!("{shape:?} is accepted, and needs {bytes} bytes"),
                None => println!("{shape:?} is accepted, but its memory has no known bound"),
            },
            Err(error) => println!("{shape:?} is refused: {error}"),
        }
    }
    Ok(())
}
