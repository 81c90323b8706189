//! Text to [`Expr`], by way of sqlparser's tree.

use std::sync::Arc;

use decilane_dtype::internal::{OnFailure, ScalarInternals};
use decilane_dtype::{CompareOp, DType, Error, NumericOp, Result, Scalar, bail, error};
use sqlparser::ast::{self as sql, Spanned};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, Whitespace};

use crate::ast::{Expr, Form};
use crate::functions;
use crate::long_lists::{CutStrings, Runs};
use crate::place::{Place, offset};

/// These limits keep the recursion over a tree within a stack of 512 KiB.
const MAX_TOKENS: usize = 5000;
pub(crate) const MAX_DEPTH: usize = 200;

/// These leave room for long lists of constants.
const MAX_LISTED_TOKENS: usize = 500_000;
const MAX_BYTES: usize = 8 << 20;

/// SQL with names in any script, quoted by `"` or by backticks.
#[derive(Debug)]
struct Language;

impl Dialect for Language {
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_'
    }

    /// Otherwise a malformed `cast` or `case` is parsed a second time as a name, which doubles the
    /// work at every level of nesting.
    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        matches!(keyword, Keyword::CAST | Keyword::TRY_CAST | Keyword::CASE | Keyword::NOT)
    }

    /// Otherwise each constant of a long list is first tried as a type, which formats an error.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<sql::Expr, ParserError>> {
        let is_constant = matches!(
            parser.peek_token_ref().token,
            Token::Number(..) | Token::SingleQuotedString(_)
        );
        is_constant.then(|| parser.parse_value().map(sql::Expr::Value))
    }
}

/// The words that mean something in an expression. Any other is a name, whatever it is in SQL.
const KEYWORDS: &[Keyword] = {
    use Keyword::*;
    &[
        AND, AS, BETWEEN, CASE, CAST, DATE, DECIMAL, ELSE, END, FALSE, IN, IS, NOT, NULL, NUMERIC,
        OR, THEN, TIMESTAMP, TRUE, WHEN,
    ]
};

/// Where to turn for what the language lacks.
pub(crate) const SQL_HINT: &str =
    "for joins, windows, ordering and the rest of SQL's functions, use `decilane sql`";

/// In an expression that cannot be read, these show that more of SQL was meant.
const SQL_WORDS: [&str; 13] = [
    "desc", "distinct", "filter", "from", "having", "ilike", "interval", "join", "like", "limit",
    "order", "over", "select",
];

/// `EXPR [as NAME]`.
pub(crate) struct Parsed {
    pub(crate) expr: Expr,
    /// The text of `EXPR`.
    pub(crate) formula: String,
    pub(crate) alias: Option<String>,
}

pub(crate) fn parse(text: &str) -> Result<Parsed> {
    if text.len() > MAX_BYTES {
        bail!(InvalidArgument, "an expression may be at most 8 MiB long");
    }
    let text = &Arc::from(text);
    parse_around_long_lists(text).map_or_else(|| parse_whole(text), Ok)
}

fn parse_whole(text: &Arc<str>) -> Result<Parsed> {
    let tree = Tree::read(tokenize(text)?).map_err(|cause| in_own_words(text, cause))?;
    tree.lowered(text, &mut CutStrings::default())
}

/// `None` if there is no long list, or anything is amiss. An error is worded from the whole text.
fn parse_around_long_lists(text: &Arc<str>) -> Option<Parsed> {
    let runs = Runs::find(text);
    // Each string is cut out with a comma.
    let cut_tokens = 2 * runs.cut_count();
    if !(1..=MAX_LISTED_TOKENS).contains(&cut_tokens) {
        return None;
    }
    let (tokens, mut strings) = runs.cut(text, &Language)?;
    let tokens = for_parser(text, tokens).ok()?;
    if tokens.len() + cut_tokens > MAX_LISTED_TOKENS {
        return None;
    }
    let parsed = Tree::read(tokens).ok()?.lowered(text, &mut strings).ok()?;
    strings.is_empty().then_some(parsed)
}

/// `EXPR [as NAME]`, as sqlparser gives it.
struct Tree {
    root: sql::Expr,
    /// Where `EXPR` ends.
    end: Location,
    alias: Option<String>,
}

impl Tree {
    fn read(tokens: Vec<TokenWithSpan>) -> Result<Self, ParserError> {
        // The parser spends a few levels of its own.
        let mut parser = Parser::new(&Language)
            .with_recursion_limit(MAX_DEPTH + 4)
            .with_tokens_with_locations(tokens);
        let root = parser.parse_expr()?;
        let end = parser.peek_token().span.start;
        let alias =
            parser.parse_keyword(Keyword::AS).then(|| parser.parse_identifier()).transpose()?;
        if parser.peek_token() != Token::EOF {
            return parser.expected("an operator, `as NAME` or the end", parser.peek_token());
        }
        Ok(Self { root, end, alias: alias.map(|alias| alias.value) })
    }

    fn lowered(self, text: &Arc<str>, strings: &mut CutStrings) -> Result<Parsed> {
        let Self { root, end, alias } = self;
        let formula = match alias {
            Some(_) => String::from_iter(text.chars().take(offset(text, end))).trim().to_owned(),
            None => text.trim().to_owned(),
        };
        Ok(Parsed { expr: lower(text, &root, 0, strings)?, formula, alias })
    }
}

fn in_own_words(text: &Arc<str>, cause: ParserError) -> Error {
    let (ParserError::ParserError(cause) | ParserError::TokenizerError(cause)) = cause else {
        return too_deep();
    };
    // Only the message tells the place. At the end of the text it has none.
    let tokens = tokenize(text).unwrap_or_default();
    let located = tokens
        .iter()
        .find_map(|token| Some((cause.strip_suffix(&token.span.start.to_string())?, token.span)));
    let (cause, span) = located.unwrap_or((&cause, Span::empty()));
    let cause = cause
        .replace("Expected:", "expected")
        .replace("found: EOF", "found the end")
        .replace("found:", "found");
    let error = malformed(text, span, &cause);
    if tokens.iter().any(is_sql_word) { error.with_hint(SQL_HINT) } else { error }
}

fn is_sql_word(token: &TokenWithSpan) -> bool {
    matches!(&token.token, Token::Word(word)
        if word.quote_style.is_none() && SQL_WORDS.contains(&word.value.to_lowercase().as_str()))
}

fn tokenize(text: &Arc<str>) -> Result<Vec<TokenWithSpan>> {
    let tokens = Tokenizer::new(&Language, text).tokenize_with_location().map_err(|cause| {
        malformed(text, Span::new(cause.location, cause.location), &cause.message)
    })?;
    for_parser(text, tokens)
}

/// Checks the tokens, drops the spaces and makes names of the words that are not ours.
fn for_parser(text: &Arc<str>, mut tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let is_comment = |token: &&TokenWithSpan| {
        matches!(
            token.token,
            Token::Whitespace(
                Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_)
            )
        )
    };
    // Read as SQL, `a--b` would quietly be `a`.
    if let Some(comment) = tokens.iter().find(is_comment) {
        return Err(malformed(
            text,
            comment.span,
            "comments are not allowed, so put a space between two signs",
        ));
    }
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    if tokens.len() > MAX_LISTED_TOKENS {
        bail!(
            InvalidArgument,
            "an expression may have at most {MAX_LISTED_TOKENS} names, values and signs"
        );
    }
    if tokens.windows(2).filter(|pair| !is_listed(&pair[0].token, &pair[1].token)).count()
        >= MAX_TOKENS
    {
        bail!(InvalidArgument, "an expression may have at most {MAX_TOKENS} names and operators");
    }
    for index in 0..tokens.len() {
        let is_called = tokens.get(index + 1).is_some_and(|next| next.token == Token::LParen);
        if let Token::Word(word) = &mut tokens[index].token
            && !KEYWORDS.contains(&word.keyword)
            && !(word.keyword == Keyword::TRY_CAST && is_called)
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
    Ok(tokens)
}

/// Whether a token is one that a list of constants is made of. Those make no tree deeper.
fn is_listed(before: &Token, token: &Token) -> bool {
    let starts_item = |token: &Token| match token {
        Token::Word(word) => matches!(word.keyword, Keyword::WHEN | Keyword::THEN),
        other => *other == Token::Comma,
    };
    match token {
        Token::Number(..) | Token::SingleQuotedString(_) => true,
        Token::Word(word)
            if matches!(word.keyword, Keyword::DATE | Keyword::TIMESTAMP | Keyword::NULL) =>
        {
            starts_item(before)
        }
        Token::Minus => starts_item(before),
        other => starts_item(other),
    }
}

fn malformed(text: &Arc<str>, span: Span, cause: &str) -> Error {
    Place::new(text, span)
        .mark(error!(Parse, "cannot read the expression `{text:.200}`: {cause:.300}"))
}

pub(crate) fn too_deep() -> Error {
    error!(InvalidArgument, "an expression may be at most {MAX_DEPTH} operations deep")
}

pub(crate) fn unsupported(what: &dyn std::fmt::Display) -> Error {
    foreign(what).with_hint(SQL_HINT)
}

fn foreign(what: &dyn std::fmt::Display) -> Error {
    error!(Parse, "`{:.200}` is not part of the expression language", what.to_string())
}

/// It recurses, so all but the loop is in functions of their own, which keeps its frame small.
fn lower(
    text: &Arc<str>,
    tree: &sql::Expr,
    depth: usize,
    strings: &mut CutStrings,
) -> Result<Expr> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let mut operands = Vec::new();
    for subtree in subtrees(text, tree)? {
        operands.push(match subtree {
            Some(subtree) => Some(lower(text, subtree, depth + 1, strings)?),
            None => None,
        });
    }
    assemble(text, tree, operands, strings)
}

/// `None` is an implied null or, in a call, `*`.
#[inline(never)]
fn subtrees<'a>(text: &Arc<str>, tree: &'a sql::Expr) -> Result<Vec<Option<&'a sql::Expr>>> {
    match tree {
        sql::Expr::Value(_) | sql::Expr::TypedString(_) => Ok(Vec::new()),
        sql::Expr::Nested(inner) => Ok(vec![Some(inner)]),
        sql::Expr::Function(call) => functions::arguments_of(call)
            .map_err(|error| Place::new(text, call.name.span()).mark(error)),
        other => split(other)
            .map(|(_, operands, _)| operands)
            .map_err(|error| Place::new(text, other.span()).mark(error)),
    }
}

/// The node of a tree whose [`subtrees`] have been lowered.
#[inline(never)]
fn assemble(
    text: &Arc<str>,
    tree: &sql::Expr,
    mut operands: Vec<Option<Expr>>,
    strings: &mut CutStrings,
) -> Result<Expr> {
    // sqlparser would walk the whole tree again for each node's span.
    let span = Span::union_iter(operands.iter().flatten().map(|operand| operand.place.span()));
    let (form, _, is_negated) = match tree {
        sql::Expr::Nested(_) => return Ok(operands.remove(0).expect("it has one subtree")),
        sql::Expr::Function(call) => {
            let resolved = functions::resolve(&call.name.to_string().to_lowercase(), operands)
                .map_err(|error| Place::new(text, call.name.span()).mark(error))?;
            return Ok(Expr { place: Place::new(text, span.union(&call.name.span())), ..resolved });
        }
        other => split(other).map_err(|error| Place::new(text, other.span()).mark(error))?,
    };
    let place = Place::new(text, if operands.is_empty() { tree.span() } else { span });
    let null = || Expr::literal(Scalar::null(&DType::Null));
    let mut operands = operands.into_iter().map(|operand| operand.unwrap_or_else(null)).collect();
    if form == Form::In {
        strings.put_back(&mut operands);
    }
    let expr = Expr { place: place.clone(), form, operands };
    Ok(if is_negated { Expr { place, ..Expr::new(Form::Not, [expr]) } } else { expr })
}

/// A node's form, its operands (`None` is an implied null), and whether it is negated.
fn split(tree: &sql::Expr) -> Result<(Form, Vec<Option<&sql::Expr>>, bool)> {
    let mut is_negated = false;
    let (form, operands): (Form, Vec<&sql::Expr>) = match tree {
        sql::Expr::Identifier(name) => (Form::Column(name.value.clone()), vec![]),
        sql::Expr::Value(value) => (Form::Literal(literal(&value.value)?), vec![]),
        sql::Expr::TypedString(typed) => {
            let (dtype, text) = (
                typed.data_type.to_string().parse::<DType>()?,
                literal(&typed.value.value)?.to_string(),
            );
            (Form::Literal(Scalar::parse(&text, &dtype.with_nullability(false.into()))?), vec![])
        }
        sql::Expr::UnaryOp { op: sql::UnaryOperator::Plus, expr } => (Form::Plus, vec![expr]),
        sql::Expr::UnaryOp { op: sql::UnaryOperator::Minus, expr } => (Form::Negate, vec![expr]),
        sql::Expr::UnaryOp { op: sql::UnaryOperator::Not, expr } => (Form::Not, vec![expr]),
        sql::Expr::BinaryOp { op: op @ sql::BinaryOperator::And, .. } => {
            (Form::And, chain(tree, op))
        }
        sql::Expr::BinaryOp { op: op @ sql::BinaryOperator::Or, .. } => (Form::Or, chain(tree, op)),
        sql::Expr::BinaryOp { left, op, right } => (binary_form(op)?, vec![left, right]),
        sql::Expr::Cast { kind, expr, data_type, format: None } => {
            let is_tried = matches!(kind, sql::CastKind::TryCast);
            let on_failure = if is_tried { OnFailure::Null } else { OnFailure::Error };
            (Form::Cast(data_type.to_string().parse()?, on_failure), vec![expr])
        }
        sql::Expr::IsNull(expr) | sql::Expr::IsNotNull(expr) => {
            is_negated = matches!(tree, sql::Expr::IsNotNull(_));
            (Form::IsNull, vec![expr])
        }
        sql::Expr::Between { expr, negated, low, high } => {
            is_negated = *negated;
            (Form::Between, vec![expr, low, high])
        }
        sql::Expr::In { expr, target: sql::InTarget::List(list), negated, global: false } => {
            is_negated = *negated;
            (Form::In, std::iter::once(&**expr).chain(list).collect())
        }
        sql::Expr::Case { operand, conditions, else_result, .. } => {
            let branches = conditions.iter().flat_map(|branch| [&branch.condition, &branch.result]);
            let operands = operand
                .as_deref()
                .into_iter()
                .chain(branches)
                .map(Some)
                .chain([else_result.as_deref()]);
            return Ok((Form::Case { has_subject: operand.is_some() }, operands.collect(), false));
        }
        sql::Expr::CompoundIdentifier(_) => {
            return Err(foreign(tree).with_hint("put a name that has a dot in double quotes"));
        }
        _ => return Err(unsupported(tree)),
    };
    Ok((form, operands.into_iter().map(Some).collect(), is_negated))
}

/// The operands of `a op b op c ...`, with or without parentheses.
fn chain<'a>(tree: &'a sql::Expr, op: &sql::BinaryOperator) -> Vec<&'a sql::Expr> {
    let (mut operands, mut pending) = (Vec::new(), vec![tree]);
    while let Some(tree) = pending.pop() {
        match tree {
            sql::Expr::BinaryOp { left, op: inner, right } if inner == op => {
                pending.extend([&**right, &**left])
            }
            sql::Expr::Nested(inner) => pending.push(inner),
            operand => operands.push(operand),
        }
    }
    operands
}

fn binary_form(op: &sql::BinaryOperator) -> Result<Form> {
    Ok(match op {
        sql::BinaryOperator::Plus => Form::Operator(NumericOp::Add),
        sql::BinaryOperator::Minus => Form::Operator(NumericOp::Sub),
        sql::BinaryOperator::Multiply => Form::Operator(NumericOp::Mul),
        sql::BinaryOperator::Divide => Form::Operator(NumericOp::Div),
        sql::BinaryOperator::Modulo => Form::Operator(NumericOp::Rem),
        sql::BinaryOperator::Eq => Form::Compare(CompareOp::Eq),
        sql::BinaryOperator::NotEq => Form::Compare(CompareOp::NotEq),
        sql::BinaryOperator::Lt => Form::Compare(CompareOp::Lt),
        sql::BinaryOperator::LtEq => Form::Compare(CompareOp::Lte),
        sql::BinaryOperator::Gt => Form::Compare(CompareOp::Gt),
        sql::BinaryOperator::GtEq => Form::Compare(CompareOp::Gte),
        _ => return Err(unsupported(op)),
    })
}

fn literal(value: &sql::Value) -> Result<Scalar> {
    Ok(match value {
        sql::Value::Number(digits, false) => Scalar::of_digits(digits)?,
        sql::Value::SingleQuotedString(text) => text.as_str().into(),
        sql::Value::HexStringLiteral(digits) => {
            bail!(Parse, "hex is written in single quotes, as in '0x{digits:.100}'")
        }
        sql::Value::Boolean(value) => (*value).into(),
        sql::Value::Null => Scalar::null(&DType::Null),
        _ => return Err(unsupported(value)),
    })
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Every node with its place, or the error with its mark.
    fn outcome(parsed: Result<Parsed>) -> String {
        match parsed {
            Ok(Parsed { expr, formula, alias }) => {
                let nodes =
                    expr.walk().map(|node| (&node.form, node.operands.len(), node.place.span()));
                format!("{:?} {formula} {alias:?}", Vec::from_iter(nodes))
            }
            Err(error) => format!("{error} {:?}", error.excerpt()),
        }
    }

    fn list(rng: &mut SmallRng) -> String {
        let plain =
            ["'0xab'", "''", "'Zürich 東京'", "'a\nb\n'", "'a\\'", "', '", "'(\"`'", "'--'"];
        let odd = ["'it''s'", "null", "7", "x", "x'ab'", "'a' 'b'", "'a' = 'b'", "('a')", "'", ""];
        let commas = [",", ", ", " ,", ",\r\n\t", "\n,\n\n "];
        let mut list = String::from(*["(", "( ", "(\n"].choose(rng).unwrap());
        for index in 0..rng.random_range(12..40) {
            list += if index == 0 { "" } else { commas.choose(rng).unwrap() };
            list +=
                if rng.random_ratio(1, 60) { odd.choose(rng) } else { plain.choose(rng) }.unwrap();
        }
        list + [")", ")", ")", "\n)", ",)"].choose(rng).unwrap()
    }

    #[test]
    fn long_lists_are_read_as_sqlparser_reads_them() {
        let shapes = [
            "a in #",
            "é\nnot in # as name",
            "a in # or b in # and c > 1",
            "sum(case when a in # then b end) as total",
            "(a in #) in #",
            "a in (b in #, 'c')",
            "a in (coalesce#, 'c')",
            "a in (#)",
            "a in # +",
            "coalesce#",
            "#",
            "a = '#'",
            "a in ('#')",
            "a in ('b#', 'c')",
            "\"#\" in #",
            "`#`",
            "a -- in #",
            "a /* # */ in #",
            "a in ($$#$$)",
        ];
        let mut rng = SmallRng::seed_from_u64(0);
        let mut shortened = 0;
        for shape in shapes.iter().cycle().take(3000) {
            let mut pieces = shape.split('#');
            let start = pieces.next().unwrap().to_owned();
            let text = Arc::from(pieces.fold(start, |text, piece| text + &list(&mut rng) + piece));
            assert_eq!(outcome(parse(&text)), outcome(parse_whole(&text)), "{text}");
            shortened += usize::from(parse_around_long_lists(&text).is_some());
        }
        assert!(shortened > 300, "{shortened}");
    }

    #[test]
    fn strings_that_are_cut_out_count_towards_the_limit() {
        // Beside its items and their commas, it has three tokens.
        let of_items = |count: usize| parse(&format!("a in ({}'')", "'',".repeat(count - 1)));
        let most = (MAX_LISTED_TOKENS - 3) / 2;
        assert_eq!(of_items(most).unwrap().expr.operands.len(), most + 1);
        assert!(outcome(of_items(most + 1)).contains("at most 500000"));
    }
}
