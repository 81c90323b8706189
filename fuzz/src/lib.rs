//! What the fuzz targets share.

use decilane::{ArrayRef, Canonical, Result, max, sum};

/// Enough rows to cross a block. An array may claim any number.
const ROWS: usize = 2100;

/// Uses both ends of an array that came from damaged bytes. It may fail, but what it gives must be
/// consistent, since kernels choose their lanes by its bounds.
pub fn exercise(array: &ArrayRef) -> Result<()> {
    let len = array.len();
    for rows in [0..len.min(ROWS), len.saturating_sub(70)..len] {
        let piece = array.slice(rows)?;
        let plain = piece.execute::<Canonical>()?.into_array();
        assert_eq!((plain.dtype(), plain.len()), (piece.dtype(), piece.len()));
        if piece.dtype().is_integer_backed() {
            for value in plain.to_scalars().expect("valid rows fit their type") {
                assert!(
                    value
                        .as_integer()
                        .is_none_or(|value| value.significant_bits() <= piece.magnitude_bits())
                );
            }
            assert_eq!(max(&piece)?, max(&plain)?);
            assert_eq!(sum(&piece).ok(), sum(&plain).ok());
        }
        piece.filter(&(0..piece.len()).map(|row| row % 3 == 0).collect())?;
    }
    Ok(())
}
