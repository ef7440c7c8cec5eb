//! The names that every program has: `torch`, `F`, `nn`, `math` and Python's built-in functions.

use std::f64::consts;

use super::functions::Call;
use super::interpreter::Interpreter;
use super::layer_table::{is_layer, layer_classes};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::tensor::{Dtype, MemoryFormat};
use crate::engine::torch::{Form, Value, is_device, overloads, pytorch_has, unknown_op};
use crate::engine::wording::{hint, quoted};

#[rustfmt::skip]
pub(super) const BUILTINS: [&str; 30] = [
    "abs", "all", "any", "bool", "callable", "dict", "divmod", "enumerate", "float", "getattr", "hasattr", "int", "isinstance",
    "largest", "len", "list", "max", "min", "pow", "print", "range", "reversed", "round", "slice", "sorted", "str", "sum", "tuple", "zip", "map",
];
/// Functions that ask whether the code is being traced, compiled or autocast. They always return `False` here.
#[rustfmt::skip]
const NEVER_ON: [&str; 9] = [
    "is_tracing", "is_scripting", "is_compiling", "is_dynamo_compiling", "is_torchdynamo_compiling", "is_exporting",
    "is_torchdynamo_exporting", "is_in_onnx_export", "is_autocast_enabled",
];
const MODULES: [&str; 8] = ["jit", "compiler", "onnx", "_dynamo", "linalg", "nn", "fx", "amp"];

/// What a name means if the program and its caller have not defined it.
pub(super) fn predefined(name: &str) -> Option<Value> {
    let path = match name {
        "F" => "torch.nn.functional",
        "nn" => "torch.nn",
        "Tensor" => "torch.Tensor",
        "torch" | "math" | "logger" | "warnings" | "ALL_ATTENTION_FUNCTIONS" => name,
        "Ellipsis" => return Some(Value::Ellipsis),
        _ if BUILTINS.contains(&name) || NEVER_ON.contains(&name) => name,
        _ if is_layer(name) => return Some(Value::Builtin(format!("torch.nn.{name}").into())),
        _ => return None,
    };
    Some(Value::Builtin(path.into()))
}

/// An attribute of a module. A function is looked up only when it is called.
pub(super) fn member(module: &str, name: &str) -> Result<Value> {
    Ok(match (module, name) {
        ("torch" | "math", "pi") => consts::PI.into(),
        ("torch" | "math", "e") => consts::E.into(),
        ("torch" | "math", "inf") => f64::INFINITY.into(),
        ("torch" | "math", "nan") => f64::NAN.into(),
        ("math", "tau") => consts::TAU.into(),
        // Every tensor is strided, so `layout=torch.strided` means the same as `layout=None`.
        ("torch", "newaxis" | "strided") => Value::None,
        ("torch", _) if let Some(format) = MemoryFormat::named(name) => Value::Format(format),
        ("torch", _) if let Some(dtype) = Dtype::named(name) => dtype.into(),
        ("torch", _) if !MODULES.contains(&name) && !name.starts_with('_') && !is_known_function(name) => {
            return Err(not_in_torch(name));
        }
        _ if module.len() > 64 => return Err(not_run(module)),
        _ => Value::Builtin(format!("{module}.{name}").into()),
    })
}

fn is_known_function(name: &str) -> bool {
    overloads(name, Form::Function).next().is_some()
        || name.ends_with("Tensor")
        || NEVER_ON.contains(&name)
        || matches!(
            name,
            "Size"
                | "device"
                | "dtype"
                | "is_tensor"
                | "as_tensor"
                | "get_default_dtype"
                | "sym_int"
                | "sym_max"
                | "sym_min"
        )
}

fn not_in_torch(name: &str) -> Error {
    match Dtype::nearest(name) {
        Some((edits, _)) if edits <= name.len() / 3 && !pytorch_has("torch", name) => {
            Dtype::unknown(&format!("torch.{name}")).subject(&format!("torch.{name}"))
        }
        _ => unknown_op(name, Form::Function),
    }
}

fn not_run(path: &str) -> Error {
    let message = match path.rsplit_once('.') {
        Some(("torch.nn", class)) if !pytorch_has("nn", class) => {
            format!("{} is not a layer{}", quoted(class), hint(class, layer_classes()))
        }
        Some(("torch.nn", class)) => format!("PyTorch has nn.{class}, but it is not run here"),
        _ => format!("{} is not run here", quoted(path)),
    };
    Error::new(Reason::UnknownName, message).subject(path).mark_unsupported()
}

impl Interpreter<'_, '_> {
    pub fn call_builtin(&mut self, path: &str, call: Call) -> Result<Value> {
        let (module, name) = path.rsplit_once('.').unwrap_or(("", path));
        let form = match (module, name, call.positional.as_slice()) {
            _ if NEVER_ON.contains(&name) => return Ok(false.into()),
            ("", "largest", _) => Form::Builtin,
            ("", ..) => return self.builtin(name, call),
            ("math", ..) => return self.math(name, &call.positional),
            ("torch", "Size", _) => return self.builtin("tuple", call),
            ("torch", "sym_int" | "sym_max" | "sym_min", _) => return self.builtin(&name["sym_".len()..], call),
            ("torch", "device", [device, ..]) if is_device(device) => return Ok(Value::Device),
            ("torch", "get_default_dtype", []) => return Ok(Dtype::Float32.into()),
            ("torch", "is_tensor", [value]) => return Ok(matches!(value, Value::Tensor(_)).into()),
            ("torch", "_check" | "_assert", [holds, ..]) => {
                return self
                    .require(Self::truthiness(holds)?, || Error::argument("the check fails"))
                    .map(|()| Value::None);
            }
            ("torch", "as_tensor", [x @ Value::Tensor(_)]) => {
                return self.run_op("to", Form::Method, std::slice::from_ref(x), &call.keywords());
            }
            ("torch", "as_tensor", data) => return self.run_op("tensor", Form::Function, data, &call.keywords()),
            // The attention layers of `transformers` look up their attention function here, and pass their eager one as
            // the default.
            ("ALL_ATTENTION_FUNCTIONS", "get_interface", [kind, eager]) => {
                let advice = "only eager attention is run; set self.config._attn_implementation to \"eager\"";
                return match kind.read()? {
                    None | Some("eager") => Ok(eager.clone()),
                    Some(_) => Err(Error::unsupported(advice)),
                };
            }
            ("torch.nn", "Parameter" | "Buffer", [x @ Value::Tensor(_), ..]) => return Ok(x.clone()),
            ("torch.nn", ..) => return self.build_layer(name, &call)?.ok_or_else(|| not_run(path)),
            ("torch", ..) => Form::Function,
            ("torch.Tensor", ..) => Form::Method,
            ("torch.nn.functional", ..) => Form::Functional,
            ("torch.linalg", ..) => Form::Linalg,
            _ => return Err(not_run(path)),
        };
        self.run_op(name, form, &call.positional, &call.keywords())
    }
}

/// Whether the function only writes a message, so that its arguments need no values.
pub(super) fn only_reports(path: &str) -> bool {
    matches!(path, "print" | "warnings.warn") || path.starts_with("logger.")
}
