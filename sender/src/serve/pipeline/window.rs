//! How many requests a lane opens at a time.
//!
//! A server's queue of new connections can be short (5 in Python's `http.server`), and what
//! overflows it stalls for seconds. So a lane starts narrow, and widens only for an endpoint that
//! keeps its connections or takes its time.

use std::mem;

const NARROW: usize = 4;

pub(super) struct Window {
    size: usize,
    widest: usize,
    ended_since_tick: bool,
}

impl Window {
    pub(super) fn new(widest: usize) -> Self {
        Self {
            size: NARROW.min(widest),
            widest,
            ended_since_tick: false,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Notes the end of a request. A `fleeting` one was quick and left no connection to reuse.
    pub(super) fn ended(&mut self, fleeting: bool) {
        self.ended_since_tick = true;
        self.resize(if fleeting {
            self.size - 1
        } else {
            self.size + 1
        });
    }

    /// Notes that a poll interval has passed, with `open` requests going.
    pub(super) fn tick(&mut self, open: usize) {
        if !mem::take(&mut self.ended_since_tick) {
            self.resize(open + NARROW);
        }
    }

    fn resize(&mut self, size: usize) {
        self.size = size.max(NARROW).min(self.widest);
    }
}

#[cfg(test)]
mod tests {
    use super::Window;

    #[test]
    fn widens_for_kept_connections_and_narrows_for_fleeting_ones() {
        let mut window = Window::new(32);
        for (fleeting, size) in [(true, 4), (false, 32), (true, 4)] {
            (0..100).for_each(|_| window.ended(fleeting));
            window.tick(window.size());
            assert_eq!(window.size(), size);
        }
    }

    #[test]
    fn widens_while_nothing_answers_and_starts_over_when_idle() {
        let mut window = Window::new(10);
        for (open, size) in [(4, 8), (8, 10), (10, 10), (0, 4)] {
            window.tick(open);
            assert_eq!(window.size(), size);
        }
    }

    #[test]
    fn never_passes_a_limit_of_one() {
        let mut window = Window::new(1);
        window.ended(true);
        assert_eq!(window.size(), 1);
    }
}
