//! Colour, pipes and untrusted names.

use super::files::{Folder, onnx, safetensors};
use super::run::{finish, local, tensormeta};

#[test]
fn colour_follows_the_environment() {
    let is_coloured = |variables: &[(&str, &str)]| {
        finish(tensormeta(&["describe", "f32[2]"]).envs(variables.iter().copied())).ok().contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn names_from_files_carry_no_escapes() {
    const NAME: &str = "a\x1b]0;title\x07\u{9b}2J\r\n\u{202e}b";
    let folder = Folder::new();
    let weights = folder.write("m.safetensors", safetensors(&[(NAME, "U8", &[1], 1)]));
    let graph = folder.write("m.onnx", onnx::model(&[onnx::input(NAME, &[NAME])]));
    let broken = folder.write("broken.safetensors", safetensors(&[(NAME, "U8", &[2], 1)]));
    for path in [&weights, &graph, &broken] {
        for flags in [&[][..], &["--json"]] {
            // With colour on, nothing downstream strips an escape that got through.
            let ran = finish(tensormeta(&["inspect", path]).args(flags).env("CLICOLOR_FORCE", "1"));
            let printed = ran.out + &ran.err;
            assert!(printed.contains("a\\u001b]0;title"), "{printed:?}");
            assert!(
                !printed.contains("\x1b]") && !printed.contains(['\x07', '\u{9b}', '\r', '\u{202e}']),
                "{printed:?}"
            );
        }
    }
    assert_eq!(local(&["inspect", &weights, "--json"]).json()["tensors"][0]["name"], NAME);
}

#[test]
fn a_closed_pipe_is_not_a_crash() {
    let commands: [&[&str]; 4] =
        [&["describe", "f32[2]"], &["describe", "f32[2]", "--json"], &["completions", "zsh"], &["--help"]];
    for args in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = finish(tensormeta(args).stdout(writer));
        assert_eq!((ran.code, ran.err.as_str()), (Some(0), ""), "{args:?}");
    }
}

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = local(&["completions", shell]).ok();
        assert!(script.contains("inspect") && script.contains("constraint"), "{shell}");
    }
}

#[test]
fn wrong_usage_echoes_no_escapes() {
    for name in ["b\x1b]0;title\x07\u{9b}2J", "--b\x1b]0;title\x07\u{9b}2J"] {
        let printed = finish(tensormeta(&["inspect", "a", name]).env("CLICOLOR_FORCE", "1")).fails(2, "unexpected");
        assert!(!printed.contains("\x1b]") && !printed.contains(['\x07', '\u{9b}']), "{printed:?}");
    }
}

#[test]
fn columns_align_by_width_and_a_long_name_moves_no_other_row() {
    let long = "n".repeat(70_000);
    let file = safetensors(&[("a", "U8", &[1], 1), (&long, "U8", &[1], 1), ("重み", "U8", &[10], 10)]);
    let text = local(&["inspect", &Folder::new().write("m.safetensors", file)]).ok().replace(&long, "LONG");
    let expected = ["name  tensor  bytes", "a     u8[1]     1 B", "LONG  u8[1]     1 B", "重み  u8[10]   10 B"];
    assert_eq!(text.lines().skip(2).collect::<Vec<_>>(), expected);
}
