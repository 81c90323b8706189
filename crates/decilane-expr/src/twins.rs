//! Text that a query uses as the values that it spells.
//!
//! A reader may offer a column of text in a second form, as a *twin* column of numbers or dates. The
//! parts of a query that need that form read the twin, and all others keep the text as it was typed.
//! All that a plan must know of a twin is in its name, since a schema is all that it is given.

use std::collections::{HashMap, HashSet};

use decilane_array::{Aggregate, Schema};
use decilane_dtype::internal::{DateStyle, Moment, parse_iso_moment, whole_ticks};
use decilane_dtype::{
    DType, DecimalScalar, Nullability, Result, Scalar, ScalarValue, TimeUnit, error,
};

use crate::Query;
use crate::ast::{Expr, Form};
use crate::uses::Use;

/// It stands before and after the description of a twin. No file or user has a name that starts so.
const MARK: char = '\u{1}';

/// What a twin holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Twin {
    /// Numbers.
    Numbers,
    /// Dates or timestamps whose text is ISO 8601, in one form that sorts as they do.
    SortedDates,
    /// Any other dates or timestamps. A string beside them may be in their style.
    Dates(DateStyle),
}

impl Twin {
    /// The name of this twin of a column.
    pub fn name_for(&self, column: &str) -> String {
        match self {
            Self::Numbers => format!("{MARK}numbers{MARK}{column}"),
            Self::SortedDates => format!("{MARK}sorted{MARK}{column}"),
            Self::Dates(style) => format!("{MARK}{style}{MARK}{column}"),
        }
    }

    /// What the column of this name is, if it is a twin.
    pub fn of(name: &str) -> Option<Self> {
        match name.strip_prefix(MARK)?.split_once(MARK)?.0 {
            "numbers" => Some(Self::Numbers),
            "sorted" => Some(Self::SortedDates),
            style => style.parse().ok().map(Self::Dates),
        }
    }
}

/// The name of the column whose twin this is.
pub fn original_of(twin: &str) -> Option<&str> {
    Some(twin.strip_prefix(MARK)?.split_once(MARK)?.1)
}

/// The twins of a table.
pub(crate) struct Twins<'a> {
    schema: &'a Schema,
    by_original: HashMap<&'a str, Named<'a>>,
}

pub(crate) struct Named<'a> {
    pub(crate) name: &'a str,
    pub(crate) twin: Twin,
}

impl<'a> Twins<'a> {
    pub(crate) fn of(schema: &'a Schema) -> Self {
        let twins = schema.fields().iter().filter_map(|field| {
            let name = field.name();
            Some((original_of(name)?, Named { name, twin: Twin::of(name)? }))
        });
        Self { schema, by_original: twins.collect() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_original.is_empty()
    }

    pub(crate) fn of_column(&self, name: &str) -> Option<&Named<'a>> {
        self.by_original.get(self.schema.fields()[self.schema.index_of(name).ok()?].name())
    }

    fn of_expr(&self, expr: &Expr) -> Option<&Named<'a>> {
        self.of_column(expr.as_column()?)
    }

    fn type_of(&self, expr: &Expr) -> Option<&DType> {
        Some(self.schema.fields()[self.schema.index_of(expr.as_column()?).ok()?].dtype())
    }

    fn is_text(&self, expr: &Expr) -> bool {
        expr.is_text_by_form() || matches!(self.type_of(expr), Some(DType::Utf8(_)))
    }

    /// Makes each part of a query read the twins that it needs.
    pub(crate) fn apply_to(&self, query: &mut Query) -> Result<()> {
        query.exprs_mut().try_for_each(|expr| self.read_values(expr))?;
        let read = query.nodes().filter_map(Expr::as_column).filter(|name| name.starts_with(MARK));
        let read = HashSet::from_iter(read.map(str::to_owned));
        query.exprs_mut().for_each(|expr| self.read_nulls(expr, &read));
        Ok(())
    }

    /// Where a query takes `N/A` for a null, it also counts it as one.
    fn read_nulls(&self, expr: &mut Expr, read: &HashSet<String>) {
        let tests_nulls = matches!(expr.form, Form::IsNull | Form::Aggregate(Aggregate::Count));
        for operand in &mut expr.operands {
            match self.of_expr(operand).filter(|twin| tests_nulls && read.contains(twin.name)) {
                Some(twin) => operand.form = Form::Column(twin.name.to_owned()),
                None => self.read_nulls(operand, read),
            }
        }
    }

    fn read_values(&self, expr: &mut Expr) -> Result<()> {
        expr.operands.iter_mut().try_for_each(|operand| self.read_values(operand))?;
        if let Some(mut test) = expr.as_membership() {
            self.read_own_values(&mut test)?;
            for (position, tested) in expr.tested_positions().into_iter().zip(test.operands) {
                expr.operands[position] = tested;
            }
        }
        self.read_own_values(expr)
    }

    #[inline(never)]
    fn read_own_values(&self, expr: &mut Expr) -> Result<()> {
        let Some(used) = expr.use_of_values() else {
            return Ok(());
        };
        let values = expr.values();
        let forms = match values.iter().find_map(|value| self.of_expr(value)) {
            None => None,
            Some(Named { twin: Twin::Numbers, .. }) => self.as_numbers(&values, used)?,
            Some(_) => self.as_dates(&values, used)?,
        };
        if let Some(forms) = forms {
            let mut forms = forms.into_iter();
            expr.change_values(|value| value.form = forms.next().expect("one for each value"));
        }
        Ok(())
    }

    /// The values with numbers in place of their text, if none is then left.
    fn as_numbers(&self, values: &[&Expr], used: Use) -> Result<Option<Vec<Form>>> {
        let is_cast = match used {
            Use::Computed | Use::Subtracted | Use::Ranked | Use::Compared => false,
            Use::CastToNumber | Use::TriedAsNumber => true,
            _ => return Ok(None),
        };
        let as_number = |value: &&Expr| {
            match (self.of_expr(value), value.as_string()) {
            (Some(Named { name, twin: Twin::Numbers }), _) => Ok(Some(Form::Column((*name).into()))),
            (_, Some(string)) => match string.parse::<DecimalScalar>() {
                Ok(number) => Ok(Some(Form::Literal(number.into()))),
                Err(_) if is_cast => Ok(None),
                Err(error) => Err(value.place.mark(error.with_hint(
                    "the column beside it is read as numbers, in which a marker such as N/A is null",
                ))),
            },
            _ => Ok((!self.is_text(value)).then(|| value.form.clone())),
        }
        };
        values.iter().map(as_number).collect()
    }

    /// The same for dates. A string that is none is an error, unless the text sorts rightly.
    fn as_dates(&self, values: &[&Expr], used: Use) -> Result<Option<Vec<Form>>> {
        let twins = Vec::from_iter(values.iter().filter_map(|value| self.of_expr(value)));
        let style = twins.iter().find_map(|named| match &named.twin {
            Twin::Dates(style) => Some(style),
            _ => None,
        });
        let has_dates = values.iter().any(|value| {
            let is_ranking = matches!(value.form, Form::Aggregate(_) | Form::Alias(_));
            is_ranking || self.type_of(value).is_some_and(DType::is_temporal)
        });
        let takes_dates = match used {
            Use::Dated | Use::Subtracted => true,
            Use::OrderedByDate | Use::OrderedByString | Use::MatchedWithDate => true,
            Use::Ranked | Use::CastToDate => style.is_some(),
            Use::Compared => style.is_some() || has_dates,
            Use::Matched => has_dates || twins.iter().any(|named| named.twin != twins[0].twin),
            _ => false,
        };
        if !takes_dates {
            return Ok(None);
        }
        let mut forms = Vec::new();
        for value in values {
            let form = match (self.of_expr(value), value.as_string()) {
                (Some(Named { twin: Twin::Numbers, .. }), _) => None,
                (Some(named), _) => Some(Form::Column(named.name.to_owned())),
                (_, Some(string)) => {
                    date_literal(string, style).map_err(|error| value.place.mark(error))?
                }
                _ => (!self.is_text(value)).then(|| value.form.clone()),
            };
            let Some(form) = form else {
                return Ok(None);
            };
            forms.push(form);
        }
        Ok(Some(forms))
    }
}

fn date_literal(string: &str, style: Option<&DateStyle>) -> Result<Option<Form>> {
    let moment = parse_iso_moment(string).or_else(|| style?.read(string.trim().as_bytes()));
    match (moment, style) {
        (Some(moment), _) => scalar_of(moment, string).map(|date| Some(Form::Literal(date))),
        (None, None) => Ok(None),
        (None, Some(style)) => Err(error!(
            Parse,
            "{string:?} is not a date such as 2026-01-31, nor {style} like the column beside it"
        )),
    }
}

fn scalar_of(moment: Moment, string: &str) -> Result<Scalar> {
    let (dtype, value) = match moment.time {
        None => (DType::Date(Nullability::NonNullable), moment.days.into()),
        Some(time) => {
            let unit =
                if time.nanos % 1000 == 0 { TimeUnit::Microsecond } else { TimeUnit::Nanosecond };
            let dtype = DType::Timestamp(unit, None, Nullability::NonNullable);
            (dtype, whole_ticks(moment.nanos(), unit, string)?)
        }
    };
    Scalar::try_new(dtype, Some(ScalarValue::Integer(value.into())))
}
