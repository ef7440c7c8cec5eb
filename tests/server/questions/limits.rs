//! No program overflows the stack or runs without bound.

use super::{evaluate, program};
use crate::support::pb::{self, Reason, answer, question};
use crate::support::{Server, text};

const X: &[(&str, &str)] = &[("x", "f32[2, 3]")];

fn sum(count: usize) -> String {
    (0..count).map(|index| format!("s{index}")).collect::<Vec<_>>().join(" + ")
}

#[tokio::test]
async fn long_flat_programs_are_answered() {
    let server = Server::start();
    for (text, want) in [
        (format!("x{}", ".t()".repeat(15_000)), "[2, 3] by [3, 1]"),
        (format!("x{}", ".T".repeat(30_001)), "[3, 2] by [1, 3]"),
        (format!("1{}", "+1".repeat(30_000)), "30001"),
        (format!("{}1{}", "(".repeat(32), ")".repeat(32)), "1"),
        ("len(f32[4096].unbind())".to_owned(), "4096"),
        ("1 ** 10**30".to_owned(), "1"),
    ] {
        assert_eq!(evaluate(&server, program(&text, X)).await.as_deref(), Ok(want), "{text:.40}");
    }
}

#[tokio::test]
async fn whatever_blows_up_is_refused() {
    let server = Server::start();
    for text in [
        format!("{}1{}", "(".repeat(20_000), ")".repeat(20_000)),
        "x[".repeat(20_000),
        format!("{}1", "-".repeat(20_000)),
        format!("{}1", "not ".repeat(15_000)),
        format!("1{}", "**1".repeat(20_000)),
        format!("t = (1,)\n{}", "t = t + t\n".repeat(200)),
        format!("t = ()\n{}", "t = (t, t)\n".repeat(200)),
        format!("t = ()\n{}", "t = (t,)\n".repeat(5000)),
        format!("t = (1,) * 4096\n{}", "u = t[:]\n".repeat(7000)),
        "(1,) * 2**40".to_owned(),
        "f32[2**40].unbind()".to_owned(),
        "f32[2**40].split(1)".to_owned(),
        "f32[0].chunk(2**40)".to_owned(),
        format!("y = f32[4096, 2]\n{}", "y.unbind()\n".repeat(5000)),
        format!("x{}", "[None]".repeat(63)),
        format!("f32[{}]", sum(65)),
        format!("n = f32[{}].numel(); n * n", sum(20)),
        "f32[s].numel() ** 65".to_owned(),
        "(f32[s].numel() * 2**100) ** 2".to_owned(),
        format!("n = f32[s, t].size(0)\n{}", "n = n // t + n % 7\n".repeat(100)),
        format!("c = f32[s, t].size(0) > 1\n{}", "c = (c and t > 2) or (not c and t > 5)\n".repeat(100)),
        "#".repeat(65_537),
        "def f(n):\n  return f(n + 1)\nf(0)".to_owned(),
        format!("def f(n):\n  return {}f(n){}\nf(0)", "[(".repeat(15), ",)]".repeat(15)),
        "def f(n):\n  return 1 if n == 0 else f(n - 1) + f(n - 1)\nf(15) + f(15) + f(15) + f(15)".to_owned(),
        "f = lambda g: g(g)\nf(f)".to_owned(),
        "def f(n):\n  return list(map(f, [n]))\nf(0)".to_owned(),
        "for i in range(10**9):\n  pass".to_owned(),
        "r = range(4096)\nfor i in r:\n  for j in r:\n    pass".to_owned(),
        "r = range(4096)\n[0 for i in r for j in r for k in r if False]".to_owned(),
        "r = range(4096)\nfor i in r:\n  for j in r:\n    r".to_owned(),
        "r = range(4096)\nfor i in r:\n  for j in r:\n    print(torch.kron)".to_owned(),
        format!("r = range(4096)\nfor i in r:\n  for j in r:\n    {}0", "a = ".repeat(10_000)),
        "t = 'ab'\nfor i in range(64):\n  t = t + t".to_owned(),
        "t = 'ab'\nfor i in range(64):\n  t = f'{t}{t}'".to_owned(),
        "m = nn.ReLU()\nfor i in range(64):\n  m = nn.Sequential(m, m)\nm(x)".to_owned(),
        "f = abs\nfor i in range(4096):\n  f = (lambda g: lambda n: g(n))(f)\nf(1)".to_owned(),
        "ModuleList((0-9): 1000000000 x ReLU())".to_owned(),
        format!("if False: pass\n{}", "elif False: pass\n".repeat(3000)),
        (0..200).map(|depth| format!("{}if True:\n", " ".repeat(depth))).collect::<String>(),
    ] {
        let outcome = evaluate(&server, program(&text, X)).await;
        assert_eq!(outcome.map_err(|error| error.reason()), Err(Reason::LimitExceeded), "{text:.60}");
    }
}

#[tokio::test]
async fn a_proof_that_runs_out_of_steps_says_depends() {
    let server = Server::start();
    let found = evaluate(&server, program("a**3 + b**3 != c**3", &[("x", "f32[a, b, c]")])).await;
    assert_eq!(found.unwrap(), "Depends");
}

#[tokio::test]
async fn the_questions_of_a_query_share_one_limit() {
    let server = Server::start();
    let describe =
        |tensor| pb::Question { kind: Some(question::Kind::Describe(pb::DescribeRequest { tensor: text(tensor) })) };
    let reasons =
        async |questions| -> Vec<Reason> {
            let mut client = server.tensors().max_decoding_message_size(usize::MAX);
            let answers = client.query(pb::QueryRequest { questions }).await.unwrap().into_inner().answers;
            answers
                .into_iter()
                .map(|answer| {
                    if let Some(answer::Kind::Error(error)) = answer.kind {
                        error.reason()
                    } else {
                        Reason::Unspecified
                    }
                })
                .collect()
        };
    assert!(
        reasons(vec![describe("f16[b<=64, 12, s<=4096, 64]"); 10_000])
            .await
            .iter()
            .all(|&reason| reason == Reason::Unspecified)
    );

    let heavy =
        pb::Question { kind: Some(question::Kind::Evaluate(Box::new(program("len(f32[4096].unbind())", &[])))) };
    let questions =
        [vec![describe("f32[-1]"), pb::Question::default()], vec![heavy; 200], vec![describe("f32[1]")]].concat();
    let mut found = reasons(questions).await;
    found.dedup();
    assert_eq!(found, [Reason::NegativeSize, Reason::InvalidField, Reason::Unspecified, Reason::LimitExceeded]);
}
