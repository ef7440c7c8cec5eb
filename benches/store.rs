//! What SQLite adds to the real server's costs, against the goals. Exits with 1 if one is missed.
//!
//! `cargo bench --bench store [-- DIVISOR]`, on Linux. A divisor shrinks every count, for a trial run.

#[path = "../tests/server/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

use std::ops::Range;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use support::{Server, pb};
use tempfile::TempDir;

const ROUNDS: usize = 5;
const CONNECTIONS: usize = 4;
const CALLERS: usize = 128;

fn name(index: usize) -> String {
    format!("model-{}/layers.{}.attention.weight", index / 1000, index % 1000)
}

fn inline(index: usize) -> Option<pb::TensorRef> {
    let shape = vec![8, 12, 1 + index as i64 % 4096, 64];
    let spec = pb::TensorSpec { dtype: pb::Dtype::Float16.into(), shape, ..Default::default() };
    Some(pb::TensorRef { source: Some(pb::tensor_ref::Source::Spec(Box::new(spec))), ..Default::default() })
}

fn stored(index: usize) -> Option<pb::TensorRef> {
    support::named(&name(index))
}

struct Subject {
    server: Server,
    count: usize,
    _folder: TempDir,
}

impl Subject {
    async fn holding(count: usize) -> Self {
        // Beside the build, because the system's temporary folder may be in memory.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let server = Server::with(&["--store", &format!("sqlite:{}/store.db", folder.path().display())]);
        let subject = Self { server, count, _folder: folder };
        for start in (0..count).step_by(100_000) {
            subject.seconds_to_store(start..count.min(start + 100_000)).await;
        }
        subject
    }

    async fn seconds_to_store(&self, indexes: Range<usize>) -> f64 {
        let requests = indexes.map(|index| pb::CreateTensorRequest { name: name(index), tensor: inline(index) });
        let request = pb::BatchCreateTensorsRequest { requests: requests.collect(), ..Default::default() };
        let start = Instant::now();
        self.server.tensors().batch_create_tensors(request).await.unwrap();
        start.elapsed().as_secs_f64()
    }

    /// Server CPU for a `ValidateExpand`, asked about tensors from all over the store.
    async fn micros_per_question(&self, calls: usize, tensor: fn(usize) -> Option<pb::TensorRef>) -> f64 {
        let clients = [(); CONNECTIONS].map(|()| self.server.tensors());
        let before = self.cpu_seconds();
        join_all((0..CALLERS).map(async |caller| {
            let mut client = clients[caller % CONNECTIONS].clone();
            for call in (caller..calls).step_by(CALLERS) {
                let tensor = tensor(call * 611_953 % self.count);
                let shape = vec![2, 8, 12, -1, 64];
                client
                    .validate_expand(pb::ValidateExpandRequest { tensor, shape, ..Default::default() })
                    .await
                    .unwrap();
            }
        }))
        .await;
        (self.cpu_seconds() - before) * 1e6 / calls as f64
    }

    fn cpu_seconds(&self) -> f64 {
        // User and system time, in hundredths of a second.
        let fields = self.process_file("stat");
        let ticks = fields.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
    }

    fn resident_mib(&self) -> f64 {
        let status = self.process_file("status");
        status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
    }

    fn process_file(&self, name: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.server.pid())).unwrap()
    }
}

/// The median of each figure. A round takes all of them, so that noise falls on all alike.
async fn medians<const N: usize>(round: impl AsyncFn() -> [f64; N]) -> [f64; N] {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(round().await);
    }
    std::array::from_fn(|figure| {
        rounds.sort_by(|a, b| a[figure].total_cmp(&b[figure]));
        rounds[ROUNDS / 2][figure]
    })
}

fn report(what: String, value: f64, goal: f64) -> bool {
    let is_met = value <= goal;
    println!("{:6} {value:6.2}, goal at most {goal:3}: {what}", if is_met { "met" } else { "MISSED" });
    is_met
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let divisor = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1).clamp(1, 1000);
    let [few, many, small, large, calls] = [1000, 1_000_000, 10_000, 100_000, 100_000].map(|count| count / divisor);
    let light = Subject::holding(few).await;
    let heavy = Subject::holding(many).await;

    let [inline, among_few, among_many] = medians(async || {
        [
            light.micros_per_question(calls, inline).await,
            light.micros_per_question(calls, stored).await,
            heavy.micros_per_question(calls, stored).await,
        ]
    })
    .await;
    let [small_batch, large_batch] = medians(async || {
        let milliseconds = async |count| Subject::holding(0).await.seconds_to_store(0..count).await * 1e3;
        [milliseconds(small).await, milliseconds(large).await]
    })
    .await;
    // Idle threads end after ten seconds.
    tokio::time::sleep(Duration::from_secs(12)).await;

    let results = [
        report(format!("stored over inline ({among_few:.1} and {inline:.1} µs of CPU)"), among_few / inline, 2.0),
        report(
            format!("{many} stored over {few} ({among_many:.1} and {among_few:.1} µs)"),
            among_many / among_few,
            1.5,
        ),
        report(
            format!("a batch of {large} over one of {small} ({large_batch:.0} and {small_batch:.0} ms)"),
            large_batch / small_batch,
            12.0,
        ),
        report(format!("MiB resident at rest, after storing and reading {many}"), heavy.resident_mib(), 64.0),
    ];
    if results.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
