//! Python's strings and keywords, where a wrong value could choose a wrong branch.

use super::run;

#[test]
fn a_value_that_is_not_worked_out_gives_no_answer() {
    for (unanswered, answered) in [
        (r"'a' == '\x61'", "'a' == 'a'"),
        (r#"n = 3; f"{n}}}" == "3}""#, r#"n = 3; f"{n}." == "3.""#),
        (r#"f"}}" == "}""#, r#""}}" == "}""#),
        (r#"n = 3; f"{n}" "{n}" == "33""#, r#"n = 3; f"{n}" "3" == "33""#),
        ("min(3, 4, start=1)", "sum([3, 4], start=1)"),
    ] {
        assert!(run("f32[]", &[], &[], unanswered).unwrap().value.is_err(), "{unanswered}");
        assert!(run("f32[]", &[], &[], answered).unwrap().value.is_ok(), "{answered}");
    }
}
