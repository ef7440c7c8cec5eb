//! Dtypes: their spellings, and ggml's block types.

use tensormeta::{Descriptor, Dtype, Reason};

#[test]
fn names_from_numpy_and_onnx_runtime_are_dtypes() {
    #[rustfmt::skip]
    let names = [
        ("np.longlong", "i64"), ("np.ulonglong", "u64"), ("np.intc", "i32"), ("np.uintc", "u32"), ("np.intp", "i64"),
        ("np.single", "f32"), ("np.double", "f64"), ("np.half", "f16"), ("np.byte", "i8"), ("np.ubyte", "u8"),
        ("np.short", "i16"), ("np.csingle", "c64"), ("np.cdouble", "c128"), ("np.cfloat", "c128"), ("numpy.int_", "i64"),
        ("tensor(int64)", "i64"), ("tensor(float)", "f32"), ("tensor(double)", "f64"), ("tensor(string)", "string"),
        ("tensor(float8e4m3fn)", "f8_e4m3fn"), ("Q4_K", "q4_k"), ("GGML_TYPE_IQ4_NL", "iq4_nl"),
    ];
    for (name, short) in names {
        assert_eq!(name.parse::<Dtype>(), short.parse(), "{name}");
        assert_eq!(format!("{name}[256]").parse::<Descriptor>().unwrap().to_string(), format!("{short}[256]"));
    }
}

fn nbytes(text: &str) -> String {
    text.parse::<Descriptor>().unwrap_or_else(|error| panic!("{text}: {error}")).nbytes().unwrap().to_string()
}

#[test]
fn a_block_type_takes_the_bytes_of_its_blocks() {
    assert_eq!(nbytes("q4_k[4096, 4096]"), "9437184");
    assert_eq!(nbytes("q8_0[n, 64]"), "68*n");
    assert_eq!(nbytes("q8_0[2, 32*k]"), "68*k");
    assert_eq!(nbytes("q8_0[0, 32]"), "0");
    assert_eq!(Dtype::Q4K.bits(), None);
}

#[test]
fn ops_that_keep_blocks_whole_work() {
    for (op, bytes) in [
        ("[1:3]", "136"),
        ("[2]", "68"),
        ("[:, 32:]", "136"),
        (".view(-1, 32)", "272"),
        ("[:, :32].reshape(-1)", "136"),
        (".view(2, 2, 64).transpose(0, 1).contiguous()", "272"),
        (".expand(3, 4, 64)", "816"),
        (".chunk(2, dim=1)[1]", "136"),
        (".float()", "1024"),
        (".float().to(q4_0)", "144"),
    ] {
        assert_eq!(nbytes(&format!("q8_0[4, 64]{op}")), bytes, "{op}");
    }
}

#[test]
fn whatever_would_cut_a_block_is_refused() {
    let ops = [
        "[:, :16]",
        "[:, 16:48]",
        "[:, ::2]",
        "[:, 0]",
        "[0, 0]",
        ".t()",
        ".view(-1, 16)",
        ".unsqueeze(-1)",
        ".chunk(4, dim=1)[0]",
        ".as_strided((2, 32), (16, 1))",
        ".float().to(q4_k)",
        ".view(torch.uint8)",
    ];
    let literals = ["q8_0[33]", "q8_0[]", "q8_0[2, n]", "q8_0[32](offset=1)", "q8_0[32, 32](dim_order=(1, 0))"];
    for text in ops.map(|op| format!("q8_0[32, 64]{op}")).into_iter().chain(literals.map(String::from)) {
        let error = text.parse::<Descriptor>().unwrap_err();
        assert!(error.to_string().contains("block"), "{text}: {error}");
    }
    let open = "q8_0[2, 64](symbols=(n<=64,))[:, :n]".parse::<Descriptor>().unwrap_err();
    assert_eq!(open.reason(), Reason::DependsOnSymbols, "{open}");
}
