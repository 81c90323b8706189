//! Decilane's public array API beside arrow-rs and Vortex: same data, same allocator, one thread.

mod arrow_peer;
mod ours;
mod race;
mod task;
mod vortex_peer;

use clap::Parser;
use decilane::{ResultStorage, SimdLevel};
use decilane_benches::{SETS, reuse_large_buffers};

use crate::race::{Timing, race};
use crate::task::{Op, Task};

/// Times each operation on the data sets a to e, after checking that all results agree.
#[derive(Parser)]
struct Arguments {
    /// Rows per array
    #[arg(long, default_value_t = 65_536, value_parser = clap::value_parser!(u32).range(1..))]
    rows: u32,
    /// Print one JSON object for each operation and set, with times in nanoseconds per row
    #[arg(long)]
    json: bool,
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
    for &op in Op::selected(&arguments.ops) {
        let by_set = Vec::from_iter(
            sets.iter().map(|set| measure(&Task::new(op, set, arguments.rows as usize), set.name)),
        );
        for variant in 0..by_set[0].len() {
            let rows = Vec::from_iter(by_set.iter().map(|rows| &rows[variant]));
            if arguments.json { rows.into_iter().for_each(print_json) } else { print_line(&rows) }
        }
    }
}

/// One row for each of our storage options.
fn measure(task: &Task, set: &'static str) -> Vec<Row> {
    let mut variants = vec![(task.op.to_string(), ResultStorage::ByValue)];
    if task.op.has_decimal_result() {
        variants.push((format!("{}_default", task.op), ResultStorage::ByType));
    }
    let ours = variants.iter().map(|(_, storage)| ours::contender(task, *storage));
    let peers = arrow_peer::contenders(task).into_iter().chain(vortex_peer::contenders(task));
    let timings = race(ours.chain(peers).collect(), task.lhs.len(), &format!("{} {set}", task.op));
    let (ours, peers) = timings.split_at(variants.len());
    let peer = *peers
        .iter()
        .min_by(|a, b| a.ns_per_row.total_cmp(&b.ns_per_row))
        .expect("a peer can do the task");
    variants.into_iter().zip(ours).map(|((op, _), &ours)| Row { op, set, ours, peer }).collect()
}

fn print_json(Row { op, set, ours, peer }: &Row) {
    println!(
        r#"{{"op":"{op}","set":"{set}","ours_ns":{:.4},"peer":"{}","peer_ns":{:.4}}}"#,
        ours.ns_per_row, peer.name, peer.ns_per_row
    );
}

fn print_line(rows: &[&Row]) {
    let cells = rows.iter().map(|Row { ours, peer, .. }| {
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
