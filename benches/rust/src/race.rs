//! Timing several subjects in alternating rounds, and printing one row for each.

use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(15);

pub(crate) struct Race<'a> {
    case: String,
    subjects: Vec<Subject<'a>>,
}

struct Subject<'a> {
    name: &'a str,
    role: &'a str,
    /// Times this many calls.
    time: Box<dyn Fn(u32) -> Duration + 'a>,
}

impl<'a> Race<'a> {
    pub(crate) fn new(case: impl Into<String>) -> Self {
        Self {
            case: case.into(),
            subjects: Vec::new(),
        }
    }

    pub(crate) fn ours(&mut self, call: impl Fn() -> bool + 'a) {
        self.add("hookseal", "ours", call);
    }

    pub(crate) fn peer(&mut self, name: &'a str, call: impl Fn() -> bool + 'a) {
        self.add(name, "peer", call);
    }

    pub(crate) fn floor(&mut self, name: &'a str, call: impl Fn() -> bool + 'a) {
        self.add(name, "floor", call);
    }

    /// `call` tells whether it got the result that the case is about.
    fn add(&mut self, name: &'a str, role: &'a str, call: impl Fn() -> bool + 'a) {
        let time = Box::new(move |calls| {
            let start = Instant::now();
            (0..calls).for_each(|_| assert!(black_box(call()), "{name} got the wrong result"));
            start.elapsed()
        });
        self.subjects.push(Subject { name, role, time });
    }

    pub(crate) fn run(self) {
        let calibrate = |subject: &Subject<'_>| {
            (0..24)
                .map(|power| 1 << power)
                .find(|&calls| (subject.time)(calls) > ROUND / 2)
        };
        let calls: Vec<u32> = self
            .subjects
            .iter()
            .map(|s| calibrate(s).unwrap())
            .collect();
        let mut samples = vec![Vec::new(); calls.len()];
        for _ in 0..ROUNDS {
            for ((subject, &calls), samples) in self.subjects.iter().zip(&calls).zip(&mut samples) {
                samples.push((subject.time)(calls).as_secs_f64() * 1e9 / f64::from(calls));
            }
        }
        for (Subject { name, role, .. }, samples) in self.subjects.iter().zip(samples) {
            let row = serde_json::json!({
                "suite": "verify", "interface": "rust", "case": self.case,
                "subject": name, "role": role, "unit": "ns", "samples": samples,
            });
            println!("{row}");
        }
    }
}
