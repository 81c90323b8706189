//! How a session computes.

use decilane_dtype::{Result, TypeRules, bail};

const USUAL_QUOTIENT_SCALE: i8 = 18;

/// The options of [`install_with`](crate::install_with).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct SqlOptions {
    pub(crate) type_rules: TypeRules,
    pub(crate) nulls_failures: bool,
    pub(crate) quotient_scale: i8,
    /// Whether sums and products of integers are 64-bit integers, as a recursive query needs them.
    pub(crate) keeps_integers: bool,
    /// Whether bytes are written in hex, and a timestamp's month is a date, as in `eval`. A session
    /// that only wants exact numbers keeps DataFusion's ways in those.
    pub(crate) follows_eval: bool,
}

/// Whose rules a session follows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Engine {
    Decilane,
    DataFusion,
    Spark,
}

impl Default for SqlOptions {
    fn default() -> Self {
        Self {
            type_rules: TypeRules::default(),
            nulls_failures: false,
            quotient_scale: USUAL_QUOTIENT_SCALE,
            keeps_integers: false,
            follows_eval: false,
        }
    }
}

impl SqlOptions {
    /// Decilane's own rules: results widen up to 76 digits, a formula is rounded once, and a quotient
    /// that nothing rounds has 18 places.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives each operator and aggregate the type and the rounding of another engine.
    /// [`TypeRules::arrow`], of any width, stands for DataFusion's own types.
    pub fn type_rules(self, type_rules: TypeRules) -> Self {
        Self { type_rules, ..self }
    }

    /// Under another engine's rules, gives a null for an overflow or a zero divisor, as Spark does
    /// outside its ANSI mode.
    pub fn null_on_failure(self) -> Self {
        Self { nulls_failures: true, ..self }
    }

    /// Under Decilane's rules, gives a quotient that nothing rounds at least this many places.
    pub fn quotient_scale(self, quotient_scale: i8) -> Self {
        Self { quotient_scale, ..self }
    }

    pub(crate) fn engine(self) -> Engine {
        if self.type_rules == TypeRules::default() {
            Engine::Decilane
        } else if [TypeRules::spark(), TypeRules::spark_without_precision_loss()]
            .contains(&self.type_rules)
        {
            Engine::Spark
        } else {
            Engine::DataFusion
        }
    }

    pub(crate) fn are_ours(self) -> bool {
        self.engine() == Engine::Decilane
    }

    pub(crate) fn check(self) -> Result<()> {
        if !(0..=76).contains(&self.quotient_scale) {
            bail!(InvalidArgument, "`quotient_scale` must lie between 0 and 76");
        }
        if self.nulls_failures && self.are_ours() {
            bail!(
                InvalidArgument,
                "`null_on_failure` needs another engine's type rules; under Decilane's, write \
                 `try_cast` or `nullif`"
            );
        }
        Ok(())
    }
}
