//! The text of a query, as tokens. They make no tree, so any thread can hold them.

use std::collections::{HashMap, HashSet};

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Word};
use decilane_dtype::internal::{DTypeInternals, ScalarInternals};
use decilane_dtype::{Result, Scalar, bail, error};

const MAX_BYTES: usize = 8 << 20;
/// This leaves room for long lists of constants.
const MAX_TOKENS: usize = 500_000;
/// The time to plan a query grows faster than these.
const MAX_NAMES_AND_OPERATORS: usize = 10_000;
pub(super) const MAX_NESTING: usize = 50;

/// A query whose length and nesting are within the limits.
#[derive(Clone)]
pub struct Statement {
    pub(super) tokens: Vec<TokenWithSpan>,
    /// In lower case.
    words: HashSet<String>,
    names_every_column: bool,
}

impl Statement {
    /// Splits a text into tokens. It is parsed when it [runs](Self::run).
    pub fn try_new(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            bail!(InvalidArgument, "a query may be at most 8 MiB long");
        }
        let tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location();
        let mut tokens = tokens.map_err(|cause| error!(Parse, "cannot read the query: {cause}"))?;
        tokens.retain(|each| !matches!(each.token, Token::Whitespace(_)));
        if tokens.len() > MAX_TOKENS {
            bail!(InvalidArgument, "a query may have at most {MAX_TOKENS} names, values and signs");
        }
        let plain = Vec::from_iter(tokens.iter().map(|each| &each.token));
        check_size(&plain)?;
        refuse_traps(&plain)?;
        let words =
            plain.iter().filter_map(|token| word(token)).map(|word| word.value.to_lowercase());
        let (words, names_every_column) = (words.collect(), names_every_column(&plain));
        Ok(Self { tokens: with_our_spellings(tokens)?, words, names_every_column })
    }

    /// Whether the query has this name, in any letter case.
    pub fn mentions(&self, name: &str) -> bool {
        self.words.contains(&name.to_lowercase())
    }

    /// Whether the query may read a column of this name.
    pub fn may_read(&self, column: &str) -> bool {
        self.names_every_column || self.mentions(column)
    }

    pub(super) fn is_recursive(&self) -> bool {
        self.tokens.iter().any(|each| keyword(&each.token) == Keyword::RECURSIVE)
    }
}

pub(super) fn word(token: &Token) -> Option<&Word> {
    match token {
        Token::Word(word) => Some(word),
        _ => None,
    }
}

pub(super) fn keyword(token: &Token) -> Keyword {
    word(token).map_or(Keyword::NoKeyword, |word| word.keyword)
}

/// Whether a token is one that a list of constants is made of. Those make no plan larger.
fn is_listed(before: Option<&Token>, token: &Token) -> bool {
    use Keyword::{DATE, FALSE, NULL, THEN, TIMESTAMP, TRUE, WHEN};
    match token {
        Token::Number(..) | Token::SingleQuotedString(_) => true,
        Token::Comma | Token::LParen | Token::RParen => true,
        Token::Minus => before.is_some_and(|before| {
            matches!(before, Token::Comma | Token::LParen) || matches!(keyword(before), WHEN | THEN)
        }),
        other => matches!(keyword(other), DATE | TIMESTAMP | NULL | TRUE | FALSE | WHEN | THEN),
    }
}

/// A query of `with` is planned wherever it is used, so it counts that often.
fn check_size(tokens: &[&Token]) -> Result<()> {
    struct Group {
        /// That of the query of `with` which these parentheses hold.
        name: Option<String>,
        size_before: usize,
    }
    let (mut open, mut sizes, mut size) = (Vec::<Group>::new(), HashMap::<String, usize>::new(), 0);
    for (at, token) in tokens.iter().enumerate() {
        let before = at.checked_sub(1).map(|before| tokens[before]);
        size += usize::from(!is_listed(before, token));
        match token {
            Token::LParen if open.len() == MAX_NESTING => {
                bail!(InvalidArgument, "a query may be nested at most {MAX_NESTING} deep")
            }
            Token::LParen => {
                open.push(Group { name: defined_name(&tokens[..at]), size_before: size })
            }
            Token::RParen => {
                if let Some(Group { name: Some(name), size_before }) = open.pop() {
                    sizes.insert(name, size - size_before);
                }
            }
            Token::Word(word) if tokens.get(at + 1) != Some(&&Token::Period) => {
                size += sizes.get(&word.value.to_lowercase()).copied().unwrap_or(0);
            }
            _ => {}
        }
        if size > MAX_NAMES_AND_OPERATORS {
            bail!(
                InvalidArgument,
                "a query may have at most {MAX_NAMES_AND_OPERATORS} names and operators, in which a \
                 query of `with` counts wherever it is used"
            );
        }
    }
    Ok(())
}

/// DataFusion takes these, and answers something else than they are meant to ask.
fn refuse_traps(tokens: &[&Token]) -> Result<()> {
    if tokens.contains(&&Token::Caret) {
        bail!(Unsupported, "`^` is no power here; write `power(x, n)`, or a number such as 1e18");
    }
    let keywords = Vec::from_iter(tokens.iter().map(|token| keyword(token)));
    if keywords
        .array_windows()
        .any(|pair| matches!(pair, [Keyword::EXCEPT | Keyword::INTERSECT, Keyword::ALL]))
    {
        bail!(
            Unsupported,
            "`except all` and `intersect all` would not count equal rows; leave out `all`, and add \
             `row_number() over (partition by …)` to both sides"
        );
    }
    Ok(())
}

/// The `name` of some tokens that end in `name as` or `name (a, b) as`.
fn defined_name(tokens: &[&Token]) -> Option<String> {
    let is_manner =
        |token: &&&Token| matches!(keyword(token), Keyword::MATERIALIZED | Keyword::NOT);
    let mut backward = tokens.iter().rev().skip_while(is_manner).peekable();
    backward.next_if(|token| keyword(token) == Keyword::AS)?;
    if backward.next_if(|token| ***token == Token::RParen).is_some() {
        backward.find(|token| ***token == Token::LParen)?;
    }
    Some(word(backward.next()?)?.value.to_lowercase())
}

/// Whether columns may be read without their names. A wrong yes only costs time.
fn names_every_column(tokens: &[&Token]) -> bool {
    use Keyword::*;
    let is_wildcard = |[before, star]: &[&Token; 2]| {
        **star == Token::Mul
            && (matches!(before, Token::Comma | Token::Period)
                || matches!(keyword(before), SELECT | DISTINCT | ALL))
    };
    // After `distinct on (…)`, or with no `select` at all.
    let precedes_list = |[first, second]: &[&Token; 2]| {
        (**first == Token::Mul && (keyword(second) == FROM || **second == Token::Comma))
            || (**first == Token::LParen && keyword(second) == FROM)
    };
    // As in `from t as x (a, b)`.
    let renames_columns = |at: usize| {
        let rest = tokens[at + 1..].iter().skip(1).skip_while(|token| keyword(token) == AS);
        matches!(Vec::from_iter(rest.take(2))[..], [Token::Word(alias), Token::LParen]
            if !matches!(alias.keyword, WHERE | ON | USING | JOIN | AND | OR | MATCH_CONDITION | HAVING | UNION))
    };
    let starts_table = |at: &usize| matches!(keyword(tokens[*at]), FROM | JOIN);
    tokens.first().is_some_and(|first| keyword(first) == FROM)
        || tokens.array_windows().any(|pair| is_wildcard(pair) || precedes_list(pair))
        || tokens.iter().any(|token| {
            keyword(token) == NATURAL || **token == Token::VerticalBarRightAngleBracket
        })
        || (0..tokens.len()).filter(starts_table).any(renames_columns)
}

/// Makes `floor` and `ceil` plain functions, which can take a scale, and respells the numbers that
/// DataFusion has no literal for.
fn with_our_spellings(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let mut spelt = Vec::with_capacity(tokens.len());
    for TokenWithSpan { mut token, span } in tokens {
        let wider = match &mut token {
            Token::Word(word) if matches!(word.keyword, Keyword::FLOOR | Keyword::CEIL) => {
                word.keyword = Keyword::NoKeyword;
                None
            }
            // As bytes it would equal no number.
            Token::HexStringLiteral(digits) => {
                token = Token::SingleQuotedString(format!("0x{digits}"));
                None
            }
            Token::Number(digits, _) => {
                type_beyond_decimals(digits)?.map(|name| (digits.clone(), name))
            }
            _ => None,
        };
        let Some((digits, name)) = wider else {
            spelt.push(TokenWithSpan { token, span });
            continue;
        };
        let cast = [
            Token::make_keyword("CAST"),
            Token::LParen,
            Token::SingleQuotedString(digits),
            Token::make_keyword("AS"),
            Token::make_keyword(name),
            Token::RParen,
        ];
        spelt.extend(cast.map(|token| TokenWithSpan { token, span }));
    }
    Ok(spelt)
}

fn type_beyond_decimals(digits: &str) -> Result<Option<&'static str>> {
    match Scalar::of_digits(&digits.replace('_', "")) {
        Ok(number) => Ok(number.dtype().is_uint256().then_some("UINT256")),
        Err(_) if digits.contains(['e', 'E']) => Ok(Some("DOUBLE")),
        Err(error) => Err(error),
    }
}
