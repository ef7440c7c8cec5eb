//! The leaf layers of `torch.nn`, in evaluation mode. A layer holds its settings and weights, and calling it runs an op
//! with them.

use super::functions::Call;
use super::interpreter::Interpreter;
use super::layer_table::BY_CLASS;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::{Dims, Dtype, Tensor};
use crate::engine::torch::{Form, Object, Sizes, Tuple, Value, overloads};

/// A layer's attributes while it is built.
struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    fn get(&self, name: &str) -> &Value {
        self.0.iter().find(|(own, _)| *own == name).map_or(&Value::None, |(_, value)| value)
    }

    fn set(&mut self, name: &'static str, value: Value) {
        self.0.retain(|(own, _)| *own != name);
        self.0.push((name, value));
    }

    fn is_on(&self, name: &str) -> Result<bool> {
        Interpreter::truthiness(self.get(name)).and_then(|holds| Value::Truth(holds).read())
    }

    /// Normalises the settings as PyTorch's constructors do, such as by repeating one kernel size for each dimension.
    fn spell_out(&mut self, class: &str, op: &str) -> Result<()> {
        if op.contains("_pool") && !op.starts_with("adaptive") && *self.get("stride") == Value::None {
            self.set("stride", self.get("kernel_size").clone());
        }
        if op.starts_with("conv") || matches!(op, "avg_pool1d" | "pad") {
            let count = dimensions(class) * if op == "pad" { 2 } else { 1 };
            for name in ["kernel_size", "stride", "padding", "dilation", "output_padding"] {
                if let Value::Int(_) = self.get(name) {
                    self.set(name, Value::flat(vec![self.get(name).clone(); count]));
                }
            }
        }
        match (op, self.get("padding_idx"), self.get("scale_factor")) {
            ("pad", ..) if class.starts_with("Reflection") => self.set("mode", Value::Text("reflect".into())),
            ("pad", ..) if class.starts_with("Replication") => self.set("mode", Value::Text("replicate".into())),
            (_, Value::Int(index), _) if index.as_int().is_some_and(i64::is_negative) => {
                self.set("padding_idx", index.add(&self.get("num_embeddings").read()?)?.into());
            }
            (_, _, scale @ Value::Int(_)) => self.set("scale_factor", scale.read::<f64>()?.into()),
            _ if class.contains("Transpose") && self.get("padding_mode").read() != Ok("zeros") => {
                return Err(Error::argument(format!("{class} pads only with zeros")));
            }
            _ => {}
        }
        Ok(())
    }

    fn sizes(&self, names: &[&str]) -> Result<Dims> {
        names.iter().try_fold(Dims::new(), |mut sizes, name| {
            sizes.extend(self.get(name).read::<Sizes>().map_err(|error| error.within("argument", name))?.0);
            Ok(sizes)
        })
    }
}

/// The number of spatial dimensions in a class's name, such as the 2 of `Conv2d`, or 0 if it has none.
fn dimensions(class: &str) -> usize {
    ["1d", "2d", "3d"].iter().position(|end| class.ends_with(end)).map_or(0, |index| index + 1)
}

impl Interpreter<'_, '_> {
    /// Builds a layer from a call of its class. `None` if there is no such class.
    pub fn build_layer(&mut self, class: &str, call: &Call) -> Result<Option<Value>> {
        let Some((&class, (op, parameters))) = BY_CLASS.get_key_value(class) else { return Ok(None) };
        let members = match (class, call.positional.as_slice()) {
            ("Identity", _) => return Object::value(class, vec![("training", false.into())], self.cx.budget).map(Some),
            ("ModuleList", [Value::Tuple(list)]) => Some(list.items.to_vec()),
            ("Sequential" | "ModuleList", members) => Some(members.to_vec()),
            _ => None,
        };
        if let Some(members) = members {
            let values = Tuple::new(members, false, self.cx.budget)?;
            return Ok(Some(Value::Object(Object { class, names: Vec::new(), values }.into())));
        }
        let arguments = parameters.bind(true, &call.positional, &call.keywords(), self.cx.budget)?;
        let mut fields = Fields(parameters.list.iter().map(|parameter| parameter.name).zip(arguments).collect());
        fields.set("training", false.into());
        fields.spell_out(class, op)?;
        self.add_weights(class, op, &mut fields).map_err(|error| error.op(class))?;
        Object::value(class, fields.0, self.cx.budget).map(Some)
    }

    fn add_weights(&mut self, class: &str, op: &str, fields: &mut Fields) -> Result<()> {
        let (weight, bias, switch) = match op {
            "linear" => (fields.sizes(&["out_features", "in_features"])?, fields.sizes(&["out_features"])?, None),
            "embedding" => (fields.sizes(&["num_embeddings", "embedding_dim"])?, Dims::new(), None),
            "layer_norm" | "rms_norm" => {
                let shape = fields.sizes(&["normalized_shape"])?;
                fields.set("normalized_shape", shape.clone().into());
                (shape.clone(), shape, Some("elementwise_affine"))
            }
            "prelu" => (fields.sizes(&["num_parameters"])?, Dims::new(), None),
            "group_norm" | "batch_norm" | "instance_norm" => {
                let shape = fields.sizes(&[if op == "group_norm" { "num_channels" } else { "num_features" }])?;
                (shape.clone(), shape, Some("affine"))
            }
            _ if op.starts_with("conv") => (self.kernel_shape(class, fields)?, fields.sizes(&["out_channels"])?, None),
            _ => return Ok(()),
        };
        let dtype = fields.get("dtype").read()?;
        let has_weight = switch.map_or(Ok(true), |name| fields.is_on(name))?;
        let mut tensors = vec![("weight", has_weight, &weight)];
        if *fields.get("bias") != Value::None || op == "linear" || op.starts_with("conv") {
            tensors.push(("bias", has_weight && fields.is_on("bias")?, &bias));
        }
        if matches!(op, "batch_norm" | "instance_norm") {
            let tracks = fields.is_on("track_running_stats")?;
            tensors.extend([("running_mean", tracks, &bias), ("running_var", tracks, &bias)]);
        }
        for (name, is_there, shape) in tensors {
            fields.set(name, if is_there { self.weight(shape, dtype)? } else { Value::None });
        }
        Ok(())
    }

    fn kernel_shape(&mut self, class: &str, fields: &Fields) -> Result<Dims> {
        let channels =
            if class.contains("Transpose") { ["in_channels", "out_channels"] } else { ["out_channels", "in_channels"] };
        let mut shape = Dims::new();
        let groups = fields.get("groups").read::<Size>()?;
        for (is_split, name) in [false, true].into_iter().zip(channels) {
            let count: Size = fields.get(name).read()?;
            let share = self.cx.quotient(&count, &groups)?;
            let divides = Condition::greater(&groups, &Size::ZERO)?
                .and(Condition::equal(&self.cx.mul(&share, &groups)?, &count)?);
            self.cx.run_checked(|cx| {
                cx.require(divides, || Error::argument(format!("{name} must be a multiple of groups")))
            })?;
            shape.push(if is_split { share } else { count });
        }
        shape.extend(fields.sizes(&["kernel_size"])?);
        Ok(shape)
    }

    /// Makes a weight. It counts as an input, so neither the trace nor the observer sees it as an op.
    fn weight(&mut self, shape: &Dims, dtype: Option<Dtype>) -> Result<Value> {
        let trace = self.trace.take();
        let observer = self.observer.take();
        let made = self.run_op(
            "empty",
            Form::Function,
            &[shape.clone().into()],
            &[("dtype", dtype.map_or(Value::None, Value::Dtype))],
        );
        (self.trace, self.observer) = (trace, observer);
        Ok(self.input(Tensor { aliases_input: Truth::Always, ..made?.into_only_tensor()? }))
    }

    /// `layer.half()` and similar casts. PyTorch changes the layer in place, whereas this returns a new layer.
    pub fn converted_layer(&mut self, layer: &Value, dtype: Dtype) -> Result<Value> {
        Ok(match layer {
            Value::Tensor(weight) => {
                if let Some(trace) = &mut self.trace {
                    self.cx.budget.charge(trace.inputs.len() as u64 / 16)?;
                    trace.inputs.retain(|(storage, _)| *storage != weight.storage);
                }
                self.weight(&weight.layout.shape, Some(dtype))?
            }
            // The layer is shared, and its other names would not see the conversion.
            Value::Object(object) if std::rc::Rc::strong_count(object) > 1 => {
                return Err(Error::unsupported(
                    "a layer is converted only where it is made, as in nn.Linear(4, 8).half()",
                ));
            }
            Value::Object(object) => {
                let values = object
                    .values
                    .items
                    .iter()
                    .map(|value| self.converted_layer(value, dtype))
                    .collect::<Result<_>>()?;
                Value::Object(
                    Object {
                        class: object.class,
                        names: object.names.clone(),
                        values: Tuple::new(values, false, self.cx.budget)?,
                    }
                    .into(),
                )
            }
            other => other.clone(),
        })
    }

    pub fn call_layer(&mut self, layer: &Object, mut call: Call) -> Result<Value> {
        let x = call.take("input").or_else(|| call.positional.pop());
        let (Some(x), Some((op, _)), [], []) = (x, BY_CLASS.get(layer.class), &call.positional[..], &call.keywords[..])
        else {
            return Err(Error::unsupported(format!("{} is called here only with one input", layer.class)));
        };
        let field = |name: &str| layer.field(name).cloned().unwrap_or(Value::None);
        match layer.class {
            "Identity" => Ok(x),
            "ModuleList" => Err(Error::argument("a ModuleList cannot be called")),
            "Sequential" => {
                let mut members = layer.values.items.iter();
                members.try_fold(x, |x, member| self.deeper(|this| this.call_value(member, Call::of(vec![x]))))
            }
            "Flatten" => self.run_op("flatten", Form::Method, &[x, field("start_dim"), field("end_dim")], &[]),
            "Unflatten" => self.run_op("unflatten", Form::Method, &[x, field("dim"), field("unflattened_size")], &[]),
            class if op.ends_with("_norm") && dimensions(class) > 0 => {
                let rank = x.read::<&Tensor>()?.rank();
                let wanted = dimensions(class) + 2;
                if rank == wanted || (*op == "batch_norm" && (rank, wanted) == (2, 3)) {
                    return self.run_layer(layer, op, x);
                }
                if (*op, rank + 1) != ("instance_norm", wanted) {
                    let message = format!("{class} takes {wanted} dimensions, but got {x}");
                    return Err(Error::argument(message).op(op).expected(wanted).actual(rank));
                }
                let batch = self.subscript(x, Value::None).and_then(|batch| self.run_layer(layer, op, batch))?;
                self.subscript(batch, Size::ZERO.into())
            }
            _ => self.run_layer(layer, op, x),
        }
    }

    /// Calls a function of `F` with the layer's attributes that it has parameters for.
    fn run_layer(&mut self, layer: &Object, op: &str, mut x: Value) -> Result<Value> {
        let field = |name: &str| layer.field(name).cloned().unwrap_or(Value::None);
        let mut keywords = match op {
            "pad" => vec![("pad", field("padding"))],
            "batch_norm" => vec![("training", (field("running_mean") == Value::None).into())],
            "instance_norm" => vec![("use_input_stats", (field("running_mean") == Value::None).into())],
            _ if layer.field("padding_mode").is_some_and(|mode| mode.read() != Ok("zeros")) => {
                let pads = field("padding").read::<Dims>().map_err(Error::mark_unsupported)?;
                let pads = Value::flat(pads.iter().rev().flat_map(|pad| [pad.clone(), pad.clone()]));
                x = self.run_op("pad", Form::Functional, &[x, pads, field("padding_mode")], &[])?;
                vec![("padding", Size::ZERO.into())]
            }
            _ => Vec::new(),
        };
        for parameter in overloads(op, Form::Functional).flat_map(|op| &op.parameters.list) {
            if keywords.iter().all(|(name, _)| *name != parameter.name) {
                keywords.extend(layer.field(parameter.name).map(|value| (parameter.name, value.clone())));
            }
        }
        self.run_op(op, Form::Functional, &[x], &keywords).map_err(|mut error| {
            // A layer's `repr` does not show its dtype, so a pasted layer may have the wrong one. Say how to set it.
            if let Some(Value::Tensor(weight)) = layer.field("weight")
                && error.0.actual == weight.dtype.name()
                && op != "embedding"
            {
                error.0.message += &format!(", or make the layer with dtype=torch.{}", error.0.expected);
            }
            error
        })
    }
}
