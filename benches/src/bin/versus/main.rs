//! Decilane's public array API beside arrow-rs and Vortex: same data, same allocator, one thread.

mod arrow_peer;
mod bare;
mod formulas;
mod from_arrow;
mod ours;
mod parts;
mod queries;
mod race;
mod task;
mod uint256;
mod vortex_peer;

use clap::Parser;
use decilane::{ResultStorage, SimdLevel};
use decilane_benches::{DataSet, SETS, reuse_large_buffers};

use crate::ours::Operands;
use crate::race::{Race, Timing};
use crate::task::{Op, Task};

const ROUNDS: usize = 9;
const LARGE_ROUNDS: usize = 5;

/// The most rows, over all tasks, that are prepared at once.
const ROWS_IN_MEMORY: usize = 1 << 22;

/// Times each operation on the data sets a to e, after checking that all results agree.
#[derive(Parser)]
struct Arguments {
    /// Rows per array
    #[arg(long, default_value_t = 65_536, value_parser = clap::value_parser!(u32).range(1..))]
    rows: u32,
    /// Print one JSON object for each operation and set, with times in nanoseconds per row
    #[arg(long)]
    json: bool,
    /// Time the kernels that take and give Arrow arrays, in place of the others
    #[arg(long, exclusive = true)]
    arrow: bool,
    /// Time formulas that are rounded once, in place of the others
    #[arg(long, exclusive = true)]
    formulas: bool,
    /// Time uint256 and its casts, in place of the others
    #[arg(long, exclusive = true)]
    uint256: bool,
    /// Run only these operations
    #[arg(long, value_delimiter = ',')]
    ops: Vec<Op>,
    /// Run only these sets
    #[arg(long, value_delimiter = ',', value_parser = SETS.map(|set| set.name))]
    sets: Vec<String>,
}

/// Our time on one task, and the faster peer's.
struct Row {
    op: String,
    set: &'static str,
    ours: Timing,
    peer: Timing,
}

fn main() {
    let arguments = Arguments::parse();
    reuse_large_buffers();
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    one_thread.build_global().expect("no pool exists yet");
    if arguments.arrow {
        return from_arrow::run();
    } else if arguments.formulas {
        return formulas::run();
    } else if arguments.uint256 {
        return uint256::run();
    }
    let sets = Vec::from_iter(SETS.iter().filter(|set| {
        arguments.sets.is_empty() || arguments.sets.iter().any(|name| name == set.name)
    }));
    if !arguments.json {
        println!(
            "{} rows, level {}. Each cell: speed-up (our ns per row, the faster peer's).\n",
            arguments.rows,
            SimdLevel::current()
        );
        println!(
            "| {:<18} |{}",
            "op",
            String::from_iter(sets.iter().map(|set| format!(" {:<28} |", set.name)))
        );
        println!("|{:-<20}|{}", "", format!("{:-<30}|", "").repeat(sets.len()));
    }
    let rows = arguments.rows as usize;
    let tasks = Vec::from_iter(
        Op::selected(&arguments.ops)
            .iter()
            .flat_map(|&op| sets.iter().map(move |&set| (op, set)))
            .filter(|(op, set)| op.applies_to(set)),
    );
    let mut results = Vec::new();
    // A shared machine is slow for seconds at a time, so each task's rounds are spread over the run.
    for group in tasks.chunks((ROWS_IN_MEMORY / rows).max(1)) {
        let mut races = Vec::from_iter(group.iter().map(|&(op, set)| prepare(op, set, rows)));
        for _ in 0..if rows > ROWS_IN_MEMORY { LARGE_ROUNDS } else { ROUNDS } {
            races.iter_mut().for_each(Race::round);
        }
        results.extend(
            group
                .iter()
                .zip(&races)
                .map(|(&(op, set), race)| summarize(op, set.name, &race.timings)),
        );
    }
    for by_set in results.chunk_by(|a, b| a[0].op == b[0].op) {
        for variant in 0..by_set.iter().map(Vec::len).max().unwrap_or(0) {
            let rows = Vec::from_iter(by_set.iter().filter_map(|rows| rows.get(variant)));
            if arguments.json {
                rows.into_iter().for_each(print_json)
            } else {
                print_line(&rows, &sets)
            }
        }
    }
}

/// The first contender is ours with the set's own storage, and the default for the result. The second
/// also checks the precision of its operands.
fn prepare(op: Op, set: &DataSet, rows: usize) -> Race {
    let (task, title) = (&Task::new(op, set, rows), &format!("{op} {}", set.name));
    if op.is_on_parts() {
        return Race::new(parts::contenders(task), rows, title);
    } else if matches!(op, Op::Q1 | Op::Q6) {
        return Race::new(queries::contenders(op, rows), rows, title);
    }
    let by_default = [false, true].map(|are_unchecked| {
        let operands = Operands { storage: task.shape.storage, are_unchecked };
        ours::contender(task, operands, ResultStorage::ByType)
    });
    let at_best = task.storages().map(|storage| {
        ours::contender(task, Operands { storage, are_unchecked: false }, ResultStorage::ByValue)
    });
    let mut contenders = Vec::from_iter(by_default.into_iter().chain(at_best).flatten());
    contenders
        .extend(arrow_peer::contenders(task).into_iter().chain(vortex_peer::contenders(task)));
    contenders.extend(bare::contender(task));
    Race::new(contenders, rows, title)
}

/// Ours with its best storage and, where there is a choice, with the default, without and with the
/// check of its operands. A last row has a bare
/// loop in the peer's place.
fn summarize(op: Op, set: &'static str, timings: &[Timing]) -> Vec<Row> {
    let fastest = |is_ours: bool| {
        let side = timings.iter().filter(|timing| {
            (timing.name == timings[0].name) == is_ours && timing.name != bare::NAME
        });
        *side.min_by(|a, b| a.ns_per_row.total_cmp(&b.ns_per_row)).expect("a contender")
    };
    let peer = fastest(false);
    let mut rows = vec![Row { op: op.to_string(), set, ours: fastest(true), peer }];
    if !op.is_on_parts() {
        rows.push(Row { op: format!("{op}_default"), set, ours: timings[0], peer });
    }
    if !op.is_on_parts() && !matches!(op, Op::Q1 | Op::Q6) {
        rows.push(Row { op: format!("{op}_checked"), set, ours: timings[1], peer });
    }
    let bare = timings.iter().filter(|timing| timing.name == bare::NAME);
    rows.extend(bare.map(|&peer| Row { op: format!("{op}_bare"), set, ours: fastest(true), peer }));
    rows
}

fn print_json(Row { op, set, ours, peer }: &Row) {
    println!(
        r#"{{"op":"{op}","set":"{set}","ours_ns":{:.4},"peer":"{}","peer_ns":{:.4}}}"#,
        ours.ns_per_row, peer.name, peer.ns_per_row
    );
}

fn print_line(rows: &[&Row], sets: &[&DataSet]) {
    let cells = sets.iter().map(|set| {
        let Some(Row { ours, peer, .. }) = rows.iter().find(|row| row.set == set.name) else {
            return format!(" {:<28} |", "");
        };
        let cell = format!(
            "{:.1}x ({:.2}, {} {:.2})",
            peer.ns_per_row / ours.ns_per_row,
            ours.ns_per_row,
            peer.name,
            peer.ns_per_row
        );
        format!(" {cell:<28} |")
    });
    println!("| {:<18} |{}", rows[0].op, String::from_iter(cells));
}
