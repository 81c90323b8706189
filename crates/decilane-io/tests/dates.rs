//! Dates in each spelling, against chrono's own formatter and calendar.

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta};
use decilane_expr::Query;
use decilane_io::{ScanOptions, TableReader};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rstest::rstest;

fn rows(text: &str, query: &Query) -> Vec<Vec<String>> {
    let scan = TableReader::from_csv(text.as_bytes())
        .unwrap()
        .scan_for(query, &ScanOptions::new())
        .unwrap();
    let mut rows = Vec::new();
    for batch in scan.plan(query).unwrap().run(scan).map(Result::unwrap) {
        let cells = |row| {
            batch.columns().iter().map(move |column| column.scalar_at(row).unwrap().to_string())
        };
        rows.extend((0..batch.len()).map(|row| cells(row).collect()));
    }
    rows
}

fn moments(count: usize) -> Vec<NaiveDateTime> {
    let mut random = SmallRng::seed_from_u64(17);
    let start = NaiveDate::from_ymd_opt(1890, 1, 1).unwrap().and_hms_opt(0, 0, 0).unwrap();
    (0..count).map(|_| start + TimeDelta::seconds(random.random_range(0..8_000_000_000))).collect()
}

#[rstest]
fn every_spelling_gives_its_day(
    #[values(
        "%d/%m/%Y",
        "%-m/%-d/%Y",
        "%d.%m.%Y",
        "%m-%d-%Y",
        "%Y/%m/%d",
        "%F",
        "%-d %B %Y",
        "%a, %b %-d, %Y",
        "%d-%b-%Y"
    )]
    date: &str,
    #[values("", " %H:%M", "T%T%.3fZ", " %-I:%M:%S %p", " %T UTC")] time: &str,
) {
    let moments = moments(1500);
    let format = format!("\"{date}{time}\"\n");
    let text = String::from_iter(moments.iter().map(|moment| moment.format(&format).to_string()));
    let expressions = [
        "date_trunc('day', d)",
        "date_trunc('week', d)",
        "year(d)",
        "month(d)",
        "date_trunc('day', d) - date '2000-03-01'",
    ];
    let expected = moments.iter().map(NaiveDateTime::date).map(|day| {
        let days = (day - NaiveDate::from_ymd_opt(2000, 3, 1).unwrap()).num_days();
        let monday = day.week(chrono::Weekday::Mon).first_day();
        vec![
            day.to_string(),
            monday.to_string(),
            day.year().to_string(),
            day.month().to_string(),
            days.to_string(),
        ]
    });
    assert_eq!(
        rows(&format!("d\n{text}"), &Query::parse(expressions).unwrap()),
        Vec::from_iter(expected)
    );
}

#[test]
fn any_offset_is_moved_to_utc() {
    let mut random = SmallRng::seed_from_u64(18);
    let moments = moments(300);
    let cells =
        moments.iter().zip(["%z", "%:z", " %z", " UTC%:z"].iter().cycle()).map(|(moment, form)| {
            let offset = chrono::FixedOffset::east_opt(900 * random.random_range(-48..56)).unwrap();
            moment.and_utc().with_timezone(&offset).format(&format!("%F %T{form}\n")).to_string()
        });
    let query = Query::parse(["greatest(d, d)"]).unwrap();
    let expected = moments.iter().map(|moment| vec![moment.format("%FT%TZ").to_string()]);
    assert_eq!(rows(&format!("d\n{}", String::from_iter(cells)), &query), Vec::from_iter(expected));
}

#[rstest]
#[case("13/01/2026", "2026-02-01")]
#[case("01/13/2026", "2026-01-13")]
fn the_last_of_many_rows_may_settle_the_order(#[case] last: &str, #[case] latest: &str) {
    let text = format!("d\n{}{last}\n", "01/02/2026\n".repeat(150_000));
    assert_eq!(rows(&text, &Query::parse(["max(d)"]).unwrap()), [[latest]]);
}
