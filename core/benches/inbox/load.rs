//! Fresh requests, callers that send them, and the table of results.

use std::{
    sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use hookseal::Inbox;
use serde_json::json;

use crate::support::{Signed, together};

/// Signed events of about 1 KiB, with random UUIDs.
pub(crate) fn requests(count: usize) -> Vec<Signed> {
    sized_requests(count, 1)
}

pub(crate) fn sized_requests(count: usize, kib: usize) -> Vec<Signed> {
    let request = |_| {
        let hex = format!("{:032x}", fastrand::u128(..));
        let id = [
            &hex[..8],
            &hex[8..12],
            &hex[12..16],
            &hex[16..20],
            &hex[20..],
        ]
        .join("-");
        let notes: String = (124..kib * 1024)
            .map(|_| fastrand::alphanumeric())
            .collect();
        Signed::new(
            "daval",
            json!({"id": id, "type": "quotation.created", "data": {"notes": notes}}).to_string(),
        )
    };
    (0..count).map(request).collect()
}

/// Requests a second from callers who each wait for their answer. Connecting is not timed.
pub(crate) fn rate<F: FnMut(&Signed)>(
    callers: usize,
    requests: &[Signed],
    connect: impl Fn() -> F + Sync,
) -> f64 {
    let (next, ready) = (AtomicUsize::new(0), Barrier::new(callers));
    let spans = together(callers, |_| {
        let mut send = connect();
        ready.wait();
        let started = Instant::now();
        while let Some(request) = requests.get(next.fetch_add(1, Ordering::Relaxed)) {
            send(request);
        }
        (started, Instant::now())
    });
    let (starts, ends): (Vec<_>, Vec<_>) = spans.into_iter().unzip();
    let elapsed = *ends.iter().max().unwrap() - *starts.iter().min().unwrap();
    requests.len() as f64 / elapsed.as_secs_f64()
}

pub(crate) fn acknowledge(inbox: &Inbox, callers: usize, requests: &[Signed]) -> f64 {
    let send = |request: &Signed| assert_eq!(request.to_inbox(inbox), 200);
    send(&self::requests(1)[0]);
    rate(callers, requests, || send)
}

#[derive(Default)]
pub(crate) struct Table(Vec<([String; 4], Vec<f64>)>);

impl Table {
    pub(crate) fn ours(&mut self, case: &str, unit: &str, sample: f64) {
        self.add([case, "hookseal", "ours", unit], sample);
    }

    pub(crate) fn peer(&mut self, case: &str, subject: &str, per_second: f64) {
        self.add([case, subject, "peer", "per_s"], per_second);
    }

    pub(crate) fn add(&mut self, row: [&str; 4], sample: f64) {
        match self.0.iter_mut().find(|(known, _)| *known == row) {
            Some((_, samples)) => samples.push(sample),
            None => self.0.push((row.map(String::from), vec![sample])),
        }
    }

    pub(crate) fn print(self, suite: &str) {
        for ([case, subject, role, unit], samples) in self.0 {
            let row = json!({
                "suite": suite, "interface": "rust", "case": case,
                "subject": subject, "role": role, "unit": unit, "samples": samples,
            });
            println!("{row}");
        }
    }
}
