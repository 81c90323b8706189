//! Stock DataFusion beside DataFusion with Decilane installed, on the same tables in memory.
//!
//! docs/performance.md says how to run this.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::array::{
    ArrayRef, Decimal128Array, Decimal256Array, Int32Array, RecordBatch,
};
use datafusion::arrow::datatypes::i256;
use datafusion::catalog::MemTable;
use datafusion::prelude::{SessionConfig, SessionContext};
use decilane_datafusion::{FileTable, SqlOptions, TypeRules, install_with};
use decilane_dtype::DecimalType;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const THREADS: usize = 2;
const ROUNDS: usize = 7;
const BATCH_ROWS: usize = 8192;
const BATCHES: usize = 512;
const CURRENCIES: i32 = 30;
const DAYS: i32 = 365;
const TOKENS: i32 = 200;

const TPCH_TABLES: [&str; 8] =
    ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"];

const JOBS: [(&str, &str); 5] = [
    (
        "Exchange rates",
        "select ccy, sum(round(amount / rate, 2)) from payments group by ccy order by ccy",
    ),
    (
        "Exchange rates, joined",
        "select p.ccy, sum(round(amount / r.rate, 2)) from payments p join rates r using (ccy, day) \
         group by p.ccy order by p.ccy",
    ),
    (
        "Token values",
        "select token, sum(round(amount * price, 2)) from transfers group by token order by token",
    ),
    (
        "Running balance",
        "select max(balance) from (select sum(amount) over (rows unbounded preceding) as balance \
         from payments where day < 90)",
    ),
    (
        "Medians",
        "select ccy, day, median(amount) from payments group by ccy, day order by ccy, day",
    ),
];

/// Stock, then ours under DataFusion's rules, and under our own.
struct Contenders([SessionContext; 3]);

impl Contenders {
    fn new() -> Result<Self> {
        let session = || {
            SessionContext::new_with_config(SessionConfig::new().with_target_partitions(THREADS))
        };
        let [stock, as_stock, ours] = [session(), session(), session()];
        install_with(&as_stock, SqlOptions::new().type_rules(TypeRules::arrow(DecimalType::I128)))?;
        install_with(&ours, SqlOptions::new())?;
        Ok(Self([stock, as_stock, ours]))
    }

    fn register(&self, name: &str, batches: Vec<RecordBatch>) -> Result<()> {
        let halves = batches.chunks(batches.len().div_ceil(THREADS)).map(Vec::from).collect();
        let table = Arc::new(MemTable::try_new(batches[0].schema(), halves)?);
        self.0
            .iter()
            .try_for_each(|session| session.register_table(name, table.clone()).map(drop))?;
        Ok(())
    }

    /// The contenders take turns, and the best time of each counts.
    async fn race(&self, name: &str, query: &str) -> Result<()> {
        let mut best = [f64::INFINITY; 3];
        for round in 0..ROUNDS {
            let mut answers = Vec::new();
            for (session, best) in self.0.iter().zip(&mut best) {
                let start = Instant::now();
                answers.push(session.sql(query).await?.collect().await?);
                *best = best.min(start.elapsed().as_secs_f64() * 1000.0);
            }
            let shown = |answer: &[RecordBatch]| {
                datafusion::arrow::util::pretty::pretty_format_batches(answer)
                    .map(|table| table.to_string())
            };
            if round == 0 && shown(&answers[0])? != shown(&answers[1])? {
                return Err(format!("{name} has another answer under DataFusion's rules").into());
            }
        }
        let [stock, as_stock, ours] = best;
        println!(
            "| {name} | {stock:.0} | {as_stock:.0} | {:.2} | {ours:.0} | {:.2} |",
            stock / as_stock,
            stock / ours
        );
        Ok(())
    }
}

/// A number whose count of digits is as likely to be any in a range.
fn with_digits(random: &mut SmallRng, digits: std::ops::Range<u32>) -> i128 {
    let least = 10i128.pow(random.random_range(digits) - 1);
    random.random_range(least..10 * least)
}

fn decimals(values: impl IntoIterator<Item = i128>, precision: u8, scale: i8) -> Result<ArrayRef> {
    Ok(Arc::new(
        Decimal128Array::from_iter_values(values).with_precision_and_scale(precision, scale)?,
    ))
}

fn wide_decimals(
    values: impl IntoIterator<Item = i128>,
    precision: u8,
    scale: i8,
) -> Result<ArrayRef> {
    let values = Decimal256Array::from_iter_values(values.into_iter().map(i256::from_i128));
    Ok(Arc::new(values.with_precision_and_scale(precision, scale)?))
}

fn integers(values: impl IntoIterator<Item = i32>) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values(values))
}

fn register_jobs(contenders: &Contenders) -> Result<()> {
    let random = &mut SmallRng::seed_from_u64(1);
    let rates = Vec::from_iter((0..CURRENCIES * DAYS).map(|_| with_digits(random, 8..12)));
    let prices = Vec::from_iter((0..TOKENS).map(|_| with_digits(random, 14..24)));
    let (mut payments, mut transfers) = (Vec::new(), Vec::new());
    for _ in 0..BATCHES {
        let keys =
            Vec::from_iter((0..BATCH_ROWS).map(|_| random.random_range(0..CURRENCIES * DAYS)));
        payments.push(RecordBatch::try_from_iter([
            ("ccy", integers(keys.iter().map(|key| key / DAYS))),
            ("day", integers(keys.iter().map(|key| key % DAYS))),
            ("amount", decimals(keys.iter().map(|_| with_digits(random, 3..10)), 18, 2)?),
            ("rate", decimals(keys.iter().map(|&key| rates[key as usize]), 18, 8)?),
        ])?);
        transfers.push(RecordBatch::try_from_iter([
            ("token", integers(keys.iter().map(|key| key % TOKENS))),
            ("amount", wide_decimals(keys.iter().map(|_| with_digits(random, 15..28)), 76, 18)?),
            (
                "price",
                wide_decimals(keys.iter().map(|key| prices[(key % TOKENS) as usize]), 40, 18)?,
            ),
        ])?);
    }
    let rates = RecordBatch::try_from_iter([
        ("ccy", integers((0..CURRENCIES * DAYS).map(|key| key / DAYS))),
        ("day", integers((0..CURRENCIES * DAYS).map(|key| key % DAYS))),
        ("rate", decimals(rates, 18, 8)?),
    ])?;
    contenders.register("payments", payments)?;
    contenders.register("rates", vec![rates])?;
    contenders.register("transfers", transfers)
}

async fn run(arguments: &[String]) -> Result<()> {
    let contenders = Contenders::new()?;
    println!(
        "| ms | Stock | DataFusion's rules | Ratio | Our rules | Ratio |\n|---|--:|--:|--:|--:|--:|"
    );
    let [folder, queries, numbers @ ..] = arguments else {
        register_jobs(&contenders)?;
        for (name, query) in JOBS {
            contenders.race(name, query).await?;
        }
        return Ok(());
    };
    for name in TPCH_TABLES {
        let file = FileTable::open(Path::new(folder).join(format!("{name}.parquet")))?;
        contenders.register(name, contenders.0[0].read_table(Arc::new(file))?.collect().await?)?;
    }
    for (number, query) in (1..=22).zip(std::fs::read_to_string(queries)?.split(';')) {
        if numbers.is_empty() || numbers.contains(&number.to_string()) {
            contenders.race(&format!("Q{number}"), query).await?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|each| each != "--bench"));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(THREADS).build()?;
    runtime.block_on(run(&arguments))
}
