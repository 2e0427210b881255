//! The progress bar of a long command.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar on standard error that counts up to `total`, such as `bar("objects", 500)`.
///
/// It is drawn only on a terminal, and is wiped when dropped. Print through [`ProgressBar::suspend`] while it shows.
pub(super) fn bar(unit: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("[{bar:30}] {human_pos}/{human_len} {prefix}, {eta} left {wide_msg}");
    let style = style.expect("the template is valid").progress_chars("=> ");
    ProgressBar::new(total).with_style(style).with_prefix(unit).with_finish(ProgressFinish::AndClear)
}

/// Shows how many resources a scan of the cluster has gone through.
pub(super) fn of_scan() -> impl Fn(usize, usize) + Sync {
    let bar = bar("resources", 0);
    move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}
