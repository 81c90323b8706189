//! A formula that is being put together from DataFusion's expressions.

use std::collections::HashSet;

use datafusion::arrow::datatypes::DataType;
use datafusion::prelude::Expr;
use decilane_array::{Field, Schema};
use decilane_dtype::{NumericOp, Result};
use decilane_expr::Query;
use decilane_expr::internal::{QueryInternals, SumParts};

use crate::functions::Kernel;
use crate::text::{constant_operand, quoted};
use crate::types::dtype_of;

/// An expression that DataFusion evaluates.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Operand {
    pub(crate) expr: Expr,
    pub(crate) data_type: DataType,
}

/// A `sum` or an `avg`, whose value may have more digits than its column.
#[derive(Clone, Debug)]
pub(crate) struct Total {
    pub(crate) is_mean: bool,
    /// It has no totals of its own.
    pub(crate) rows: Formula,
    /// The aggregate or the window, with its filter and frame.
    pub(crate) call: Expr,
    /// Where it is computed, once it is in a plan.
    pub(crate) home: Option<Home>,
}

#[derive(Clone, Debug)]
pub(crate) struct Home {
    /// Counted from the lowest node that computes totals.
    pub(crate) level: usize,
    pub(crate) column: String,
}

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Operand(Operand),
    Total(Box<Total>),
}

/// How tightly the text holds together, which decides on its parentheses.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    #[default]
    Whole,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Formula {
    pieces: Vec<Piece>,
    binding: Binding,
    /// Whether its value may have more places than any type, as a quotient's does.
    pub(crate) is_inexact: bool,
    /// Whether its text says itself how its value is rounded.
    pub(crate) is_ended: bool,
    /// Its type if nothing is done with it, where that is not the one that its text has.
    pub(crate) bare_type: Option<DataType>,
}

impl From<&str> for Formula {
    fn from(text: &str) -> Self {
        Self { pieces: vec![Piece::Text(text.to_owned())], ..Self::default() }
    }
}

impl From<Operand> for Formula {
    fn from(operand: Operand) -> Self {
        let constant = match &operand.expr {
            Expr::Literal(value, _) => constant_operand(value),
            _ => None,
        };
        let piece = constant.map_or(Piece::Operand(operand), Piece::Text);
        Self { pieces: vec![piece], ..Self::default() }
    }
}

impl From<Total> for Formula {
    fn from(total: Total) -> Self {
        let is_inexact = total.is_mean || total.rows.is_inexact;
        Self { pieces: vec![Piece::Total(total.into())], is_inexact, ..Self::default() }
    }
}

impl Formula {
    /// The texts one after another, which must need no parentheses around them all.
    pub(crate) fn concat(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.is_inexact |= part.is_inexact;
            whole.pieces.extend(part.pieces);
        }
        whole
    }

    pub(crate) fn between(self, before: &str, after: &str) -> Self {
        Self::concat([before.into(), self, after.into()])
    }

    pub(crate) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::concat(items.into_iter().flat_map(|item| [", ".into(), item]).skip(1))
    }

    pub(crate) fn call(function: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::list(arguments).between(&format!("{function}("), ")")
    }

    pub(crate) fn infix(left: Self, op: NumericOp, right: Self) -> Self {
        let binding = match op {
            NumericOp::Add | NumericOp::Sub => Binding::Sum,
            NumericOp::Mul | NumericOp::Div | NumericOp::Rem => Binding::Product,
        };
        let left = if left.binding < binding { left.between("(", ")") } else { left };
        let right = if right.binding <= binding { right.between("(", ")") } else { right };
        let whole = Self::concat([left, format!(" {op} ").as_str().into(), right]);
        Self { binding, is_inexact: whole.is_inexact || op == NumericOp::Div, ..whole }
    }

    pub(crate) fn negated(self) -> Self {
        let operand = if self.binding < Binding::Whole { self.between("(", ")") } else { self };
        operand.between("(-", ")")
    }

    pub(crate) fn ended(self) -> Self {
        Self { is_inexact: false, is_ended: true, ..self }
    }

    pub(crate) fn has_totals(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Total(_)))
    }

    /// Changes each operand that stands outside the totals.
    pub(crate) fn change_operands(&mut self, mut change: impl FnMut(&mut Expr)) {
        for piece in &mut self.pieces {
            if let Piece::Operand(operand) = piece {
                change(&mut operand.expr);
            }
        }
    }

    /// Puts something else in place of each total, in their order.
    pub(crate) fn replace_totals<E>(
        self,
        mut replacement: impl FnMut(Total) -> Result<Self, E>,
    ) -> Result<Self, E> {
        let mut pieces = Vec::new();
        for piece in self.pieces {
            match piece {
                Piece::Total(total) => pieces.extend(replacement(*total)?.pieces),
                other => pieces.push(other),
            }
        }
        Ok(Self { pieces, ..self })
    }

    /// The type that `eval` gives it.
    pub(crate) fn result_type(&self, quotient_scale: i8) -> Result<DataType> {
        let written = Written::of(self);
        let plan = written.query()?.quotient_scale(quotient_scale).plan(&written.schema()?)?;
        let result = plan.schema().fields().last().expect("the formula follows the keys");
        decilane_arrow::internal::data_type_of(result.dtype())
    }

    /// For each total, how its rows are cut up, if they are not summed whole.
    pub(crate) fn parts_of_totals(&self) -> Result<Vec<Option<SumParts>>> {
        let written = Written::of(self);
        written.query()?.parts_of_sums(&written.schema()?)
    }

    /// The call that evaluates a formula without totals.
    pub(crate) fn into_call(self, data_type: DataType) -> Operand {
        if let [Piece::Operand(only)] = &self.pieces[..]
            && only.data_type == data_type
        {
            return only.clone();
        }
        let written = Written::of(&self);
        let operands = written.operands.iter().map(|named| named.operand.expr.clone());
        Operand { expr: Kernel::Formula.call(&written.text, &data_type, operands), data_type }
    }
}

/// A formula as text, with a name for each operand.
#[derive(Default)]
struct Written<'a> {
    text: String,
    operands: Vec<Named<'a>>,
    /// In lower case, since the language takes a name in any.
    names: HashSet<String>,
    /// Those that stand outside the totals, if there are any.
    keys: Option<Vec<String>>,
}

struct Named<'a> {
    name: String,
    operand: &'a Operand,
}

impl<'a> Written<'a> {
    fn of(formula: &'a Formula) -> Self {
        let mut written = Self { keys: formula.has_totals().then(Vec::new), ..Self::default() };
        written.write(formula, false);
        written
    }

    fn write(&mut self, formula: &'a Formula, is_in_total: bool) {
        for piece in &formula.pieces {
            match piece {
                Piece::Text(text) => self.text.push_str(text),
                Piece::Operand(operand) => {
                    let name = self.name_of(operand);
                    self.text.push_str(&quoted(&name));
                    self.keys
                        .iter_mut()
                        .filter(|_| !is_in_total)
                        .for_each(|keys| keys.push(name.clone()));
                }
                Piece::Total(total) => {
                    self.text.push_str(if total.is_mean { "avg(" } else { "sum(" });
                    self.write(&total.rows, true);
                    self.text.push(')');
                }
            }
        }
    }

    /// A column keeps its name where it can, since an error shows the text.
    fn name_of(&mut self, operand: &'a Operand) -> String {
        if let Some(known) = self.operands.iter().find(|known| known.operand == operand) {
            return known.name.clone();
        }
        let own = operand.expr.try_as_col().map(|column| column.name.clone());
        let own = own.filter(|name| !name.is_empty() && !name.contains(char::is_control));
        let numbered = (1..).map(|number| format!("#{number}"));
        let name =
            own.into_iter().chain(numbered).find(|name| self.names.insert(name.to_lowercase()));
        let name = name.expect("the numbers have no end");
        self.operands.push(Named { name: name.clone(), operand });
        name
    }

    fn query(&self) -> Result<Query> {
        let query = Query::parse([&self.text])?;
        Ok(query.group_by(self.keys.clone().unwrap_or_default()))
    }

    fn schema(&self) -> Result<Schema> {
        let field =
            |named: &Named<'_>| Ok(Field::new(&named.name, dtype_of(&named.operand.data_type)?));
        self.operands.iter().map(field).collect()
    }
}
