//! A progress bar on standard error, if that is a terminal and the work is long.

use std::time::Duration;

use decilane::Result;
use indicatif::{ProgressBar, ProgressStyle};

const DELAY: Duration = Duration::from_millis(500);
const STEPS: u64 = 1000;

pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left");
        Self(ProgressBar::new(STEPS).with_style(style.expect("the template is well formed")))
    }

    pub(crate) fn observer(&self) -> impl Fn(f64) -> Result<()> + use<> {
        let bar = self.0.clone();
        move |share| {
            if bar.elapsed() > DELAY && !bar.is_finished() {
                bar.set_position((share * STEPS as f64) as u64);
            }
            Ok(())
        }
    }

    /// Takes the bar away for good.
    pub(crate) fn clear(&self) {
        if !self.0.is_finished() {
            self.0.finish_and_clear();
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.clear();
    }
}
