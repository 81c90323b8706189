//! The tree of a query: what it reads, and what its columns are called.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::error::DataFusionError;
use datafusion::sql::parser::{self, DFParserBuilder};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Ident, SelectItem, SetExpr, UnaryOperator, Visit, Visitor,
    visit_expressions_mut, visit_relations,
};
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use decilane_dtype::{Error, Result, bail, error};

use super::Statement;
use super::names::Names;
use super::statement::MAX_NESTING;

/// As in `eval`.
const MAX_DEPTH: usize = 200;

/// The parser spends several levels of its own on each pair of parentheses.
const PARSER_DEPTH: usize = 4 * MAX_NESTING + MAX_DEPTH;

/// What the query says in its own letter case.
pub(super) struct Written {
    /// The names after `from` and `join` that have one part.
    pub(super) relations: Vec<Ident>,
    /// The text of each output that has no name.
    texts: Vec<Option<String>>,
}

impl Written {
    pub(super) fn of(statement: &Statement) -> Result<Self> {
        let mut tree = parse(statement.tokens.clone())?;
        let query = query_of(&mut tree)?;
        if query.visit(&mut Depth::default()).is_break() {
            bail!(InvalidArgument, "an expression may be at most {MAX_DEPTH} operations deep");
        }
        let mut relations = Vec::new();
        let _: ControlFlow<()> = visit_relations(query, |name| {
            if let [only] = &name.0[..] {
                relations.extend(only.as_ident().cloned());
            }
            ControlFlow::Continue(())
        });
        let text_of = |item: &SelectItem| match item {
            SelectItem::UnnamedExpr(
                ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_),
            ) => None,
            SelectItem::UnnamedExpr(expr) => Some(expr.to_string()),
            _ => None,
        };
        Ok(Self { relations, texts: outputs_of(&mut query.body).iter().map(text_of).collect() })
    }

    /// The tree with its names as the tables are registered, and each output named by its text.
    pub(super) fn for_datafusion(
        self,
        statement: &Statement,
        names: &Names,
    ) -> Result<parser::Statement> {
        let mut tokens = statement.tokens.clone();
        for each in &mut tokens {
            if let Token::Word(word) = &mut each.token {
                let is_kept = names.is_kept(&word.value);
                word.quote_style = word.quote_style.or(is_kept.then_some('"'));
                word.value = names.folded(&word.value);
            }
        }
        let mut tree = parse(tokens)?;
        let _: ControlFlow<()> = visit_expressions_mut(query_of(&mut tree)?, |expr| {
            use_binary_operator(expr);
            ControlFlow::Continue(())
        });
        let mut taken = HashSet::new();
        for (item, text) in outputs_of(&mut query_of(&mut tree)?.body).iter_mut().zip(self.texts) {
            if let (SelectItem::UnnamedExpr(expr), Some(mut text)) = (&*item, text) {
                while !taken.insert(text.clone()) {
                    text.push('_');
                }
                *item = SelectItem::ExprWithAlias {
                    expr: expr.clone(),
                    alias: Ident::with_quote('"', text),
                };
            }
        }
        Ok(tree)
    }
}

/// DataFusion checks `-x` and `is distinct from` by its own rules, which refuse a `uint256`. Only a
/// binary operator reaches our planner first.
fn use_binary_operator(expr: &mut ast::Expr) {
    use ast::Expr::{BinaryOp, Interval, IsDistinctFrom, IsNotDistinctFrom, UnaryOp, Value};
    let one = || Box::new(ast::Expr::value(ast::Value::Number("1".into(), false)));
    let take = |operand: &mut Box<ast::Expr>| std::mem::replace(operand, one());
    let are_same = |left: &mut _, right: &mut _| BinaryOp {
        left: take(left),
        op: BinaryOperator::Spaceship,
        right: take(right),
    };
    *expr = match expr {
        UnaryOp { op: UnaryOperator::Minus, expr: operand }
            if !matches!(**operand, Value(_) | Interval(_)) =>
        {
            let minus_one = UnaryOp { op: UnaryOperator::Minus, expr: one() };
            BinaryOp { left: minus_one.into(), op: BinaryOperator::Multiply, right: take(operand) }
        }
        IsNotDistinctFrom(left, right) => are_same(left, right),
        IsDistinctFrom(left, right) => {
            UnaryOp { op: UnaryOperator::Not, expr: are_same(left, right).into() }
        }
        _ => return,
    };
}

pub(super) fn not_a_query() -> Error {
    error!(
        InvalidArgument,
        "only a query can be run, such as `select … from 'ledger.csv'`; to write its rows to a file, \
         pass `-o` (call `write` in a program)"
    )
}

fn parse(tokens: Vec<TokenWithSpan>) -> Result<parser::Statement> {
    let parser = DFParserBuilder::new(tokens).with_recursion_limit(PARSER_DEPTH).build();
    let mut statements =
        parser.and_then(|mut parser| parser.parse_statements()).map_err(malformed)?;
    match statements.len() {
        0 => bail!(Parse, "the query is empty"),
        1 => Ok(statements.pop_front().expect("there is one")),
        count => {
            bail!(InvalidArgument, "only one query can be run at a time, and this text has {count}")
        }
    }
}

fn malformed(cause: DataFusionError) -> Error {
    let DataFusionError::SQL(cause, _) = cause.find_root() else {
        return error!(Parse, "cannot read the query: {}", cause.message());
    };
    match &**cause {
        ParserError::RecursionLimitExceeded => {
            error!(InvalidArgument, "an expression may be at most {MAX_DEPTH} operations deep")
        }
        ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => {
            let cause = cause
                .replace("Expected:", "expected")
                .replace("found: EOF", "found the end")
                .replace("found:", "found")
                .replace(" at Line: ", " in line ")
                .replace(", Column: ", ", column ");
            error!(Parse, "cannot read the query: {cause:.300}")
        }
    }
}

fn query_of(tree: &mut parser::Statement) -> Result<&mut ast::Query> {
    match tree {
        parser::Statement::Explain(explain) => query_of(&mut explain.statement),
        parser::Statement::Statement(statement) => match &mut **statement {
            ast::Statement::Query(query) => Ok(query),
            _ => Err(not_a_query()),
        },
        _ => Err(not_a_query()),
    }
}

/// Those of the first `select`, which names the columns of a union too.
fn outputs_of(mut body: &mut SetExpr) -> &mut [SelectItem] {
    loop {
        body = match body {
            SetExpr::Select(select) => return &mut select.projection,
            SetExpr::Query(query) => &mut query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return &mut [],
        };
    }
}

/// Breaks at an expression that is too deep. A chain of `and` or of `or` is not.
#[derive(Default)]
struct Depth(usize);

fn levels_of(expr: &ast::Expr) -> usize {
    match expr {
        ast::Expr::BinaryOp { op: BinaryOperator::And | BinaryOperator::Or, .. } => 0,
        _ => 1,
    }
}

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        self.0 += levels_of(expr);
        if self.0 > MAX_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        self.0 -= levels_of(expr);
        ControlFlow::Continue(())
    }
}
