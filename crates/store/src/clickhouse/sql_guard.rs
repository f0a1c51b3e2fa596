//! Confines a user's query to the views, whatever rights our ClickHouse user has.
//!
//! It reads ClickHouse's own parse tree. Any kind of node, table or function that is not listed is refused.

use foldhash::HashSet;
use serde_json::Value;

use super::client::Client;
use super::wire::{among, text};
use crate::Result;
use crate::views::{VIEWS, only_views};

const NODES: &str = "SelectWithUnionQuery SelectIntersectExceptQuery SelectQuery Subquery WithElement ExpressionList \
    TablesInSelectQuery TablesInSelectQueryElement TableExpression TableIdentifier TableJoin ArrayJoin \
    Function Identifier Literal Asterisk QualifiedAsterisk ColumnsTransformerList ColumnsExceptTransformer \
    OrderByElement WindowDefinition WindowListElement";

/// The categories in `system.functions` whose functions compute only from their arguments.
const CATEGORIES: [&str; 24] = [
    "Aggregate Functions",
    "Arithmetic",
    "Arrays",
    "Bit",
    "Comparison",
    "Conditional",
    "Dates and Times",
    "Distance",
    "Encoding",
    "Hash",
    "JSON",
    "Logical",
    "Map",
    "Mathematical",
    "Null",
    "Rounding",
    "String",
    "String Replacement",
    "String Search",
    "String Splitting",
    "Tuple",
    "Type Conversion",
    "URL",
    "Window Functions",
];
/// Syntax that parses as a function, and harmless functions from mixed categories.
const OTHER_FUNCTIONS: &str = "lambda exists grouping caseWithExpression transform bar rand toTypeName \
    formatReadableSize formatReadableQuantity formatReadableTimeDelta";
/// They make new aggregate functions of others.
const COMBINATORS: [&str; 5] = ["if", "distinct", "array", "ornull", "ordefault"];

/// What there is on the server. Functions are in lower case.
pub(super) struct Catalogue {
    tables: HashSet<String>,
    functions: HashSet<String>,
    aggregates: HashSet<String>,
}

impl Catalogue {
    pub fn read(client: &Client) -> Result<Self> {
        let harmless = among("categories", CATEGORIES.map(text));
        let (tables, functions, aggregates): (Vec<String>, Vec<String>, Vec<String>) = client.row(&format!(
            "WITH harmless AS (SELECT name FROM system.functions WHERE origin = 'System' AND {harmless})
            SELECT (SELECT groupArray(name) FROM system.tables WHERE database = currentDatabase()),
                groupArray(lower(name)), groupArrayIf(lower(name), is_aggregate)
            FROM system.functions WHERE name IN harmless OR alias_to IN harmless"
        ))?;
        let functions = functions.into_iter().chain(OTHER_FUNCTIONS.split(' ').map(str::to_lowercase)).collect();
        Ok(Self { tables: tables.into_iter().collect(), functions, aggregates: aggregates.into_iter().collect() })
    }

    fn allows(&self, function: &str) -> bool {
        let mut stems = std::iter::successors(Some(function), |name| {
            COMBINATORS.into_iter().find_map(|combinator| name.strip_suffix(combinator))
        });
        self.functions.contains(function) || stems.any(|stem| self.aggregates.contains(stem))
    }
}

/// Says why the query may not run, if it may not.
pub(super) fn check(tree: &Value, catalogue: &Catalogue) -> Result<(), String> {
    if tree["type"] != "SelectWithUnionQuery" {
        return Err(only_views());
    }
    let nodes = nodes(tree);
    let of_type = |kind: &'static str| nodes.iter().copied().filter(move |node| node["type"] == kind);
    // Out of its scope, a name from WITH can then mean nothing at all.
    if let Some(taken) =
        of_type("WithElement").map(name).find(|name| catalogue.tables.contains(*name) || name.contains('.'))
    {
        return Err(format!("{taken} cannot be a name in WITH; {}", only_views()));
    }
    let tables: HashSet<_> = of_type("WithElement").map(name).chain(VIEWS.iter().map(|view| view.name)).collect();
    let read: HashSet<_> = of_type("TableIdentifier").map(name).collect();
    for node in nodes.iter().copied() {
        let kind = node["type"].as_str().unwrap_or_default();
        let fault = match kind {
            "SetQuery" => "SETTINGS is not allowed".into(),
            _ if !NODES.split(' ').any(|known| known == kind) => format!("{kind} is not allowed"),
            _ if has(node, "out_file") || has(node, "format_ast") => "FORMAT and OUTFILE are not allowed".into(),
            "TableExpression" if !has(node, "subquery") && !has(node, "database_and_table_name") => {
                "table functions are not allowed".into()
            }
            "TableIdentifier" if !tables.contains(name(node)) => format!("no such table: {}", name(node)),
            // ClickHouse follows such an alias to the table that it names.
            "Identifier" if node["alias"].as_str().is_some_and(|alias| read.contains(alias)) => {
                format!("{} cannot take the name of a table", name(node))
            }
            "Function" if !catalogue.allows(&name(node).to_lowercase()) => {
                format!("function {} is not allowed", name(node))
            }
            "Function" if is_membership(name(node)) && !is_set(&node["arguments"]["children"][1]) => {
                "IN takes a list or a subquery".into()
            }
            _ => continue,
        };
        return Err(format!("{fault}; {}", only_views()));
    }
    Ok(())
}

/// Every object that has a type, under whatever key.
fn nodes(tree: &Value) -> Vec<&Value> {
    let (mut nodes, mut rest) = (Vec::new(), vec![tree]);
    while let Some(value) = rest.pop() {
        match value {
            Value::Array(items) => rest.extend(items),
            Value::Object(fields) => {
                nodes.extend(has(value, "type").then_some(value));
                rest.extend(fields.values());
            }
            _ => {}
        }
    }
    nodes
}

fn name(node: &Value) -> &str {
    node["name"].as_str().unwrap_or_default()
}

fn has(node: &Value, field: &str) -> bool {
    node.get(field).is_some()
}

/// `in` and its variants, such as `globalNotNullIn`, whose second argument may name a table.
fn is_membership(function: &str) -> bool {
    let parts = ["global", "not", "null", "ignoreset"];
    parts.into_iter().fold(function.to_lowercase(), |name, part| name.replace(part, "")) == "in"
}

fn is_set(node: &Value) -> bool {
    match node["type"].as_str() {
        Some("Subquery" | "Literal") => true,
        Some("Function") => matches!(name(node), "tuple" | "array"),
        _ => false,
    }
}
