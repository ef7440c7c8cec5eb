//! Events as a Chrome trace, with their inputs named as PyTorch's profiler names them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::tally::elapsed;
use crate::cli::error::{Error, Result};
use crate::cli::output::tensors::dtype_name;
use crate::wire::pb::{self, op_input};

const MAX_LANES: usize = 64;

/// Written as the events arrive, so a long recording takes no more memory than a short one.
pub(super) struct Trace {
    path: PathBuf,
    file: BufWriter<File>,
    /// Times count from here, since a float of microseconds since 1970 has no room for nanoseconds.
    base: Option<Duration>,
    /// When the last event of each lane ends. Viewers want the events of a thread not to overlap.
    lanes: Vec<Duration>,
}

impl Trace {
    pub(super) fn create(path: &Path) -> Result<Self> {
        let mut file = BufWriter::new(File::create(path).map_err(|error| unwritable(path, error))?);
        write!(file, r#"{{"displayTimeUnit":"ns","traceEvents":["#).map_err(|error| unwritable(path, error))?;
        Ok(Self { path: path.into(), file, base: None, lanes: Vec::new() })
    }

    pub(super) fn add(&mut self, event: &pb::OpEvent) -> Result {
        let start =
            event.start.and_then(|start| SystemTime::try_from(start).ok()?.duration_since(SystemTime::UNIX_EPOCH).ok());
        let start = start.unwrap_or_default();
        let duration = elapsed(event);
        let separator = if self.base.is_some() { "," } else { "" };
        // A minute early, since events of different calls arrive out of order.
        let base = *self.base.get_or_insert(start.saturating_sub(Duration::from_secs(60)));
        let micros = |time: Duration| time.as_nanos() as f64 / 1000.0;
        let json = json!({
            "ph": "X", "cat": "cpu_op", "name": event.op, "pid": 1, "tid": self.lane(start, duration),
            "ts": micros(start.saturating_sub(base)), "dur": micros(duration), "args": arguments(event),
        });
        write!(self.file, "{separator}\n{json}").map_err(|error| unwritable(&self.path, error))
    }

    pub(super) fn finish(mut self) -> Result {
        let base = self.base.unwrap_or_default().as_nanos();
        let written = writeln!(self.file, "\n],\"baseTimeNanoseconds\":{base}}}").and_then(|()| self.file.flush());
        written.map_err(|error| unwritable(&self.path, error))
    }

    fn lane(&mut self, start: Duration, duration: Duration) -> usize {
        let lane = self.lanes.iter().position(|&end| end <= start).unwrap_or(self.lanes.len().min(MAX_LANES - 1));
        self.lanes.resize(self.lanes.len().max(lane + 1), Duration::ZERO);
        self.lanes[lane] = start.saturating_add(duration);
        lane
    }
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::failed(format!("cannot write {}: {error}", path.display()))
}

fn arguments(event: &pb::OpEvent) -> Value {
    let mut types = Vec::new();
    let mut dims = Vec::new();
    let mut strides = Vec::new();
    let mut concrete = Vec::new();
    let dims_of = |spec: &pb::TensorSpec| sizes(&spec.shape, &spec.sym_shape);
    let strides_of = |spec: &pb::TensorSpec| sizes(&spec.strides, &spec.sym_strides);
    for input in &event.inputs {
        let (name, layout, value) = match &input.kind {
            Some(op_input::Kind::Tensor(spec)) => (cpp_type(spec.dtype()), (dims_of(spec), strides_of(spec)), ""),
            Some(op_input::Kind::TensorList(pb::TensorList { tensors })) => {
                let each =
                    |part: fn(&pb::TensorSpec) -> Vec<Value>| tensors.iter().map(|spec| part(spec).into()).collect();
                ("TensorList".into(), (each(dims_of), each(strides_of)), "")
            }
            Some(op_input::Kind::Scalar(text)) => ("Scalar".into(), Default::default(), text.as_str()),
            Some(op_input::Kind::ScalarList(text)) => ("ScalarList".into(), Default::default(), text.as_str()),
            None => Default::default(),
        };
        types.push(name);
        dims.push(layout.0);
        strides.push(layout.1);
        concrete.push(value);
    }
    let mut arguments =
        json!({ "Input type": types, "Input Dims": dims, "Input Strides": strides, "Concrete Inputs": concrete });
    if event.reason != 0 {
        arguments["Error"] = event.reason().as_str_name().trim_start_matches("REASON_").into();
    }
    arguments
}

/// Numbers, and the expression of each dynamic entry.
fn sizes(numbers: &[i64], expressions: &[String]) -> Vec<Value> {
    let size = |(index, &number)| if number < 0 { json!(expressions.get::<usize>(index)) } else { json!(number) };
    numbers.iter().enumerate().map(size).collect()
}

fn cpp_type(dtype: pb::Dtype) -> String {
    let name = dtype_name(dtype);
    let known = match name.as_str() {
        "bool" => "bool",
        "uint8" => "unsigned char",
        "uint16" => "short unsigned int",
        "uint32" => "unsigned int",
        "uint64" => "long unsigned int",
        "int8" => "signed char",
        "int16" => "short int",
        "int32" => "int",
        "int64" => "long int",
        "float16" => "c10::Half",
        "bfloat16" => "c10::BFloat16",
        "float32" => "float",
        "float64" => "double",
        "complex32" => "c10::complex<c10::Half>",
        "bcomplex32" => "c10::complex<c10::BFloat16>",
        "complex64" => "c10::complex<float>",
        "complex128" => "c10::complex<double>",
        _ => return format!("c10::{}", name.replace("float", "Float")),
    };
    known.into()
}
