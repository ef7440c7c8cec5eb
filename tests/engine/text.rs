//! Tensor text: what it accepts, how it prints, and what it says of mistakes.

use tensormeta::{Descriptor, Dtype, Reason};

#[track_caller]
fn prints(text: &str, want: &str) {
    let tensor: Descriptor = text.parse().unwrap_or_else(|error| panic!("{text}: {error}"));
    assert_eq!(tensor.to_string(), want, "{text}");
    assert_eq!(want.parse(), Ok(tensor), "{text}");
}

#[test]
fn literals_print_in_a_form_that_reads_back() {
    for text in [
        "f32[3, 1]",
        "bf16[]",
        "string[n, 2]",
        "f32[batch<=8, 3, 224, 224](memory_format=channels_last)",
        "f16[batch, 12, 0<=past<=4096, 64]",
        "i64[past>=0, 2*k + 1]",
        "f32[4](strides=(6,), offset=1, buffer=96)",
        "f32[2, 3](dim_order=(1, 0))",
        "f32[1, 16*k](symbols=(2<=k<=8,))",
        "u8[18446744073709551616*n]",
        "f32[2](strides=(n,), symbols=(n>=0,))",
    ] {
        prints(text, text);
    }
    prints("i64[<=25, 2]", "i64[0<=_0<=25, 2]");
    prints("f32[?, 768, ?]", "f32[_0>=0, 768, _1>=0]");
    prints("f32[0 < n < 9, 8 >= m, 3<=k<=3]", "f32[n<=8, m<=8, 3]");
    prints("f32[past>=0, past<=4096]", "f32[0<=past<=4096, past]");
    prints("f32[2, 0<=p<=0, 4](strides=(4*p, 4, 1))", "f32[2, 0, 4]");
    prints("f32[2, min(p, 2)](strides=(p, 1), symbols=(0<=p<=0,))", "f32[2, 0](strides=(0, 1))");
    prints("f32[3, 1].expand(3, 4)", "f32[3, 4](strides=(1, 0))");
    prints("f32[5, 5].nonzero()", "i64[0<=_0<=25, 2](strides=(1, _0))");
}

#[test]
fn expressions_print_as_a_person_writes_them() {
    for (text, want) in [
        ("s*768*b + 0", "768*b*s"),
        ("min(128, s, 200)", "min(s, 128)"),
        ("(4*s + 8) // 4", "s + 2"),
        ("s // 2 // 2", "s // 4"),
        ("s - s // 4 * 4", "s % 4"),
        ("(-s) % 8", "(-s) % 8"),
        ("3 * (s // 2)", "3*(s // 2)"),
        ("(s + 399 - 400) // 160", "(s - 1) // 160"),
        ("(s + 1) * (s - 1)", "s**2 - 1"),
        ("b*s // (2*b)", "s // 2"),
        ("max(10 - s, 0)", "max(10 - s, 0)"),
    ] {
        prints(&format!("f32[{text}]"), &format!("f32[{want}]"));
    }
}

#[test]
fn pasted_text_reads_like_clean_text() {
    for text in [
        "  f32 [ 1_024 , n <= 8 , ]  ",
        "\u{feff}f32[1024, n<=8]\r\n",
        "torch.float32[\r\n\t1024,  # rows\r\n\tn<=2**3,\r\n]",
        "FP32[0x400,\u{a0}n ≤ 8]",
        "f32[(1024, n<=8)]",
    ] {
        prints(text, "f32[1024, n<=8]");
    }
}

#[test]
fn dtypes_have_many_spellings() {
    for (dtype, spellings) in [
        (Dtype::Float32, "float32 f32 torch.float32 np.float32 FP32 TYPE_FP32 float torch.float F32"),
        (Dtype::Float64, "double np.float64 np.float TYPE_FP64"),
        (Dtype::Int8, "i8 INT8"),
        (Dtype::Int32, "int"),
        (Dtype::Int64, "long I64 TYPE_INT64"),
        (Dtype::Float16, "half"),
        (Dtype::Bfloat16, "BF16 TYPE_BF16"),
        (Dtype::Float8E4m3fn, "F8_E4M3 torch.float8_e4m3fn"),
        (Dtype::String, "BYTES TYPE_STRING"),
    ] {
        for spelling in spellings.split(' ') {
            assert_eq!(spelling.parse(), Ok(dtype), "{spelling}");
            assert_eq!(format!("{spelling}[2]").parse(), Descriptor::new(dtype, &[2]), "{spelling}");
        }
    }
}

#[test]
fn mistakes_are_named_with_what_to_write() {
    for (text, reason, words, column) in [
        ("flaot32[3]", Reason::UnknownName, "\"float32\"", 1),
        ("f32[2, -1]", Reason::NegativeSize, "write ? or a name", 8),
        ("f32[n - 5]", Reason::NegativeSize, "at n=1", 5),
        ("f32[3x4]", Reason::Syntax, "comma", 5),
        ("f32[3, 4", Reason::Syntax, "\"]\"", 9),
        ("f32[None, 4]", Reason::Syntax, "write ?", 5),
        ("f32[6 / 2]", Reason::Syntax, "write //", 7),
        ("f32[2*k<=8]", Reason::Syntax, "symbols=", 5),
        ("f32[4](strids=(1,))", Reason::UnknownName, "\"strides\"", 15),
        ("f32[4](buffer=15)", Reason::OutOfBuffer, "16 bytes", 1),
        ("f32[n](buffer=16)", Reason::OutOfBuffer, "at n=5", 1),
        ("f32[4](strides=(-1,))", Reason::NegativeSize, "strides[0]", 1),
        ("f32[2, 3](dim_order=(0, 0))", Reason::InvalidField, "each of 2 dimensions once", 1),
        ("f32[2, 3](dim_order=(1, 0), strides=(3, 1))", Reason::InvalidField, "[1, 2]", 1),
        ("f32[2, 3](memory_format=channels_last)", Reason::InvalidField, "4 dimensions", 1),
        ("f32[p>=0, 8 // p]", Reason::InvalidField, "divides by zero at p=0", 11),
        ("f32[0, 2**32, 2**32]", Reason::Overflow, "product", 1),
        ("f32[1].expand(2**62)", Reason::Overflow, "[1] to [4611686018427387904]", 8),
        ("f32[2].shape", Reason::InvalidField, "one tensor", 1),
        ("", Reason::Syntax, "f32[3, 1]", 1),
    ] {
        let error = text.parse::<Descriptor>().unwrap_err();
        assert_eq!((error.reason(), error.details().position), (reason, Some((1, column))), "{text}: {error}");
        assert!(error.to_string().contains(words), "{text}: {error}");
    }
    assert_eq!("f32[n>=9, n<=8]".parse::<Descriptor>().unwrap_err().reason(), Reason::SymbolConflict);
}

#[test]
fn packed_dtypes_round_up_to_a_byte() {
    let nbytes = |text: &str| text.parse::<Descriptor>().unwrap().nbytes().unwrap().to_string();
    assert_eq!(
        ["int4[3, 5]", "f6_e2m3[5]", "uint2[1]", "int4[n]", "int4[2*n]"].map(nbytes),
        ["8", "4", "1", "(n + 1) // 2", "n"]
    );
}
