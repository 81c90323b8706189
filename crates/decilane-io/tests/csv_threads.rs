//! The reader that runs on threads, against the one that takes a byte at a time.

use decilane_io::internal::check_csv_reader;
use decilane_lanes::SimdLevel;
use rand::prelude::*;

const PLAIN: [&str; 9] = [
    "7",
    "-1.50",
    "tea",
    "",
    "é",
    "2026-01-31",
    " x ",
    "Total",
    "a long cell of more than thirty-two bytes",
];
const QUOTED: [&str; 8] = [
    "\"\"",
    "\"a,b;c\"",
    "\"a\nb\"",
    "\"\n\n1,2\n\"",
    "\"x\"\"y\"",
    "\"\"\"\"",
    "\"a\r\nb\"",
    "\" 5 \"",
];
const ODD: [&str; 10] =
    ["5\" pipe", " \"a\"", "\"a\" ", "\"Bob\" Smith", "\"", "\r", "\n", ",", "\"a\rb\"", "\t"];

fn any_table(rng: &mut SmallRng, delimiter: char) -> String {
    let width = rng.random_range(1..5);
    let odd_share = [0.0, 0.0, 0.003, 0.1].choose(rng).unwrap();
    let line_end = ["\n", "\n", "\r\n", "\r\n", "\r", "\r\r\n", ",\n"]
        .choose(rng)
        .unwrap()
        .replace(',', &delimiter.to_string());
    let mut text = vec!["name"; width].join(&delimiter.to_string()) + "\n";
    for _ in 0..rng.random_range(0..80) {
        let cells = (0..width).map(|_| {
            let kind: &[&str] = if rng.random_bool(*odd_share) {
                &ODD
            } else if rng.random_bool(0.3) {
                &QUOTED
            } else {
                &PLAIN
            };
            *kind.choose(rng).unwrap()
        });
        text += &(Vec::from_iter(cells).join(&delimiter.to_string()) + &line_end);
    }
    text.truncate(text.floor_char_boundary(text.len() - rng.random_range(0..3)));
    text
}

#[test]
fn cells_lines_and_errors_do_not_depend_on_the_cuts() {
    let rng = &mut SmallRng::seed_from_u64(15);
    let levels = Vec::from_iter(SimdLevel::available());
    for _ in 0..3000 {
        let delimiter = *[',', ';', '\t'].choose(rng).unwrap();
        let text = any_table(rng, delimiter);
        let stretch_bytes =
            [rng.random_range(1..40), rng.random_range(40..700), 1 << 20][rng.random_range(0..3)];
        let most_rows = rng.random_bool(0.2).then(|| rng.random_range(0..50));
        levels
            .choose(rng)
            .unwrap()
            .scope(|| check_csv_reader(text.as_bytes(), delimiter as u8, stretch_bytes, most_rows));
    }
}

#[test]
fn what_a_late_cell_shows_is_not_missed() {
    let usual = [
        ["1", "-23"],
        ["1.5", "-20.25"],
        ["1,5", "20"],
        ["1.234", "7"],
        ["5 €", "6"],
        ["2026-01-31", ""],
        ["true", "FALSE"],
    ];
    let rare = [
        "0",
        "007",
        "00.5",
        "-",
        "1.",
        ".5",
        "1.2.3",
        "1e3",
        "+4",
        "123",
        "-99.999",
        "0,125",
        "1,234",
        "1.234,5",
        "$5",
        "612 345 678",
        "9223372036854775807",
        "9223372036854775808",
        "2026-02-30",
        "x",
        " 8 ",
        "1-",
        "--1",
        &"9".repeat(63),
        &"9".repeat(77),
    ];
    let rng = &mut SmallRng::seed_from_u64(16);
    for _ in 0..400 {
        let usual = usual.choose(rng).unwrap();
        let mut cells = Vec::from_iter((0..2500).map(|_| *usual.choose(rng).unwrap()));
        for _ in 0..rng.random_range(1..5) {
            cells[rng.random_range(900..2500)] = rare.choose(rng).unwrap();
        }
        let text = format!("x;y\n{};\n", cells.join(";\n"));
        check_csv_reader(text.as_bytes(), b';', rng.random_range(200..4000), None);
    }
}
