//! Pictures of a profile. In a large job, each bar or cell stands for a range of ranks.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use mpiscope_inspect::model::WorldRank;

use crate::RankSet;
use crate::text::{bytes, duration};

/// The most bars in a chart, and cells along a map's side.
const MOST_BINS: u32 = 32;

/// Room for the ranks' labels, in pixels.
const MARGIN: u32 = 130;

/// A job's ranks, divided evenly into a few ranges.
#[derive(Clone, Copy)]
pub struct Bins {
    size: u32,
    width: u32,
}

impl Bins {
    pub fn of(size: u32) -> Self {
        let size = size.max(1);
        let width = size.div_ceil(MOST_BINS);
        Self { size, width }
    }

    fn count(self) -> u32 {
        self.size.div_ceil(self.width)
    }

    fn holding(self, WorldRank(rank): WorldRank) -> u32 {
        rank.min(self.size - 1) / self.width
    }

    fn ranks(self, bin: u32) -> RankSet {
        let first = bin * self.width;
        RankSet::from_ranges([(first, (first + self.width).min(self.size) - 1)])
    }
}

/// Bars of each rank's seconds in all, and in MPI.
pub fn times(bins: Bins, times: impl Iterator<Item = (WorldRank, f64, f64)>) -> Option<String> {
    const ROW: u32 = 18;
    const LONGEST_BAR: f64 = 520.0;
    let mut sums: BTreeMap<u32, [f64; 3]> = BTreeMap::new();
    for (rank, all, mpi) in times {
        let sum = sums.entry(bins.holding(rank)).or_default();
        *sum = [sum[0] + all, sum[1] + mpi, sum[2] + 1.0];
    }
    let means = || (sums.iter()).map(|(&bin, [all, mpi, count])| (bin, all / count, mpi / count));
    let longest = means().map(|(_, all, mpi)| all.max(mpi)).reduce(f64::max)?;
    let pixels = |seconds: f64| LONGEST_BAR * seconds / longest.max(f64::MIN_POSITIVE);
    let words = |seconds| duration(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    let mut svg = String::new();
    for ((bin, all, mpi), y) in means().zip((0..).step_by(ROW as usize)) {
        let (label, baseline) = (bins.ranks(bin).brief(), y + 12);
        let _ = writeln!(
            svg,
            r#"<text class="end" x="-8" y="{baseline}">{label}</text><rect class="rest" y="{y}" width="{:.0}" height="14"/><rect class="mpi" y="{y}" width="{:.0}" height="14"/><text class="faint start" x="{}" y="{baseline}">{} of {}</text>"#,
            pixels(all),
            pixels(mpi),
            LONGEST_BAR + 8.0,
            words(mpi),
            words(all),
        );
    }
    let mean = if bins.width > 1 {
        " A range of ranks shows their mean."
    } else {
        ""
    };
    let caption = format!("By rank, the time in MPI (blue) of the time in all.{mean}");
    let size = (LONGEST_BAR as u32 + MARGIN, ROW * sums.len() as u32);
    Some(figure(size, 0, &svg, &caption))
}

/// A map of the bytes that each rank has sent to each other.
pub fn traffic(
    bins: Bins,
    flows: impl Iterator<Item = (WorldRank, WorldRank, u64)>,
) -> Option<String> {
    /// Room for the slanted labels above.
    const TOP: u32 = 70;
    let mut cells: BTreeMap<_, u64> = BTreeMap::new();
    for (from, to, sent) in flows {
        let cell = cells
            .entry((bins.holding(from), bins.holding(to)))
            .or_default();
        *cell = cell.saturating_add(sent);
    }
    let most = *cells.values().max()?;
    let cell = (512 / bins.count()).min(40);
    let side = cell * bins.count();
    let mut svg = format!(r#"<rect class="map" width="{side}" height="{side}"/>"#);
    for bin in 0..bins.count() {
        let (ranks, middle) = (bins.ranks(bin), bin * cell + cell / 2 + 4);
        let _ = writeln!(
            svg,
            r#"<text class="faint end" x="-6" y="{middle}">{ranks}</text><text class="faint start" transform="translate({middle},-6) rotate(-60)">{}</text>"#,
            bin * bins.width,
        );
    }
    for (&(from, to), &sent) in &cells {
        let depth = 0.15 + 0.85 * (sent as f64 / most.max(1) as f64).sqrt();
        let _ = writeln!(
            svg,
            r#"<rect class="mpi" x="{}" y="{}" width="{cell}" height="{cell}" opacity="{depth:.2}"><title>{} → {}: {}</title></rect>"#,
            to * cell,
            from * cell,
            bins.ranks(from),
            bins.ranks(to),
            bytes(sent),
        );
    }
    let caption = format!(
        "What the ranks of each row sent to those of each column. The strongest cell is {}.",
        bytes(most)
    );
    Some(figure((side + MARGIN, side), TOP, &svg, &caption))
}

fn figure((width, height): (u32, u32), top: u32, svg: &str, caption: &str) -> String {
    let (width, height) = (width + MARGIN, height + top + 1);
    format!(
        r#"<figure><svg role="img" aria-label="{caption}" width="{width}" viewBox="-{MARGIN} -{top} {width} {height}">{svg}</svg><figcaption>{caption}</figcaption></figure>"#
    )
}
