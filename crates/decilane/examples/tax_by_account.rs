//! From a CSV ledger to the tax on each account. It needs the feature `files`.

use decilane::files::{ScanOptions, TableReader};
use decilane::{Query, Result};

const LEDGER: &str = "\
account,amount,rate
sales,1250.00,0.0825
refunds,(310.10),0.05
sales,19.99,0.0825
";

fn main() -> Result<()> {
    let query =
        Query::parse(["sum(multiply(amount, rate, 2, 'half_even')) as tax"])?.group_by(["account"]);
    // `TableReader::open` takes a path, to any format.
    let scan = TableReader::from_csv(LEDGER.as_bytes())?.scan_for(&query, &ScanOptions::new())?;

    let mut lines = Vec::new();
    for batch in scan.plan(&query)?.run(scan) {
        let batch = batch?;
        let (accounts, taxes) =
            (batch.column("account")?.to_scalars()?, batch.column("tax")?.to_scalars()?);
        lines.extend(accounts.iter().zip(taxes).map(|(account, tax)| format!("{account}: {tax}")));
    }
    println!("{}", lines.join("\n"));
    assert_eq!(lines, ["refunds: -15.50", "sales: 104.77"]);
    Ok(())
}

#[test]
fn it_runs() -> Result<()> {
    main()
}
