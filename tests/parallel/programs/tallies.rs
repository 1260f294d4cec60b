// Each thread counts into its own element.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[cfg_attr(padded, repr(align(128)))]
struct Tally {
    seen: AtomicU64,
}

#[repr(align(128))]
struct Tallies([Tally; 4]);

const ZERO: Tally = Tally { seen: AtomicU64::new(0) };
static TALLIES: Tallies = Tallies([ZERO; 4]);

fn main() {
    std::thread::scope(|scope| {
        for mine in &TALLIES.0 {
            scope.spawn(move || {
                for _ in 0..200_000 {
                    mine.seen.fetch_add(1, Relaxed);
                }
            });
        }
    });
}
