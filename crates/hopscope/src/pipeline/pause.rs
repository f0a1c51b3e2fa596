//! The analyst's pause between passes. It lets spans gather, so that a run is analysed a few times and not once a request.

use std::time::{Duration, Instant};

use crate::app::App;

pub const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_PER_WORK: u32 = 8;
/// So long without a request means that a burst is over.
const LULL: Duration = Duration::from_millis(3);
/// Fewer are a trickle, which is all lulls.
const PARTS_IN_A_BURST: usize = 16;
/// With so many, more waiting would only leave a core idle.
const PARTS_WORTH_A_PASS: usize = 512;

pub struct Pass {
    began: Instant,
    parts_before: usize,
}

impl Pass {
    pub fn begin(app: &App) -> Self {
        Self { began: Instant::now(), parts_before: parts_appended(app) }
    }

    pub fn pause(self, app: &App) {
        let longest = (PAUSE_PER_WORK * self.began.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        // Every pass over a shared store is dear, and other servers' parts are not counted here.
        if app.backend.is_shared() {
            return std::thread::sleep(longest);
        }
        let gathered = || parts_appended(app).saturating_sub(self.parts_before);
        let (began, mut parts) = (Instant::now(), gathered());
        while began.elapsed() < longest && parts < PARTS_WORTH_A_PASS {
            std::thread::sleep(LULL);
            let is_lull = std::mem::replace(&mut parts, gathered()) == parts && app.intake.is_idle();
            if is_lull && parts >= PARTS_IN_A_BURST {
                return;
            }
        }
    }
}

fn parts_appended(app: &App) -> usize {
    app.projects().iter().map(|project| project.parts_appended()).sum()
}
