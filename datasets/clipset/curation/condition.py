"""Evaluating a SQL condition term by term, in a database that can reach nothing but its table."""

import json
import re
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from clipset.curation.columns import MARK
from clipset.errors import InputError

_ASKING_FOR_NULL = {
    *("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL", "OPERATOR_COALESCE"),
    *("COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM"),
}
_AND = re.compile(rb"and\b", re.IGNORECASE)
_SEALED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
    "memory_limit": "4GB",
    "temp_directory": "",
}


def evaluate_terms(table: pa.Table, condition: str) -> list[tuple[str, pa.ChunkedArray]]:
    """Each of the terms that AND joins, and whether it is true, false or null for each row."""
    numbered = table.append_column("_row", pa.array(np.arange(len(table))))
    with duckdb.connect(config=_SEALED) as database:
        database.register("clips", numbered)
        database.execute("SET python_enable_replacements = false; SET lock_configuration = true")
        try:
            terms = _split(database, condition.strip().removesuffix(";"))
            return [(term, _evaluate(database, term, table)) for term in terms]
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            if "Referenced column" in cause:
                cause += f" Put text in 'single quotes'. Columns: {', '.join(table.column_names)}"
            raise InputError(f"--where: {cause}") from None


def _split(database: duckdb.DuckDBPyConnection, condition: str) -> list[str]:
    """The user's own words for each term. An AND may also belong to BETWEEN, CASE or a bracket."""
    query = _parse(database, f"SELECT 1 WHERE {condition}")
    if query["error"]:
        raise InputError(f"--where: {query['error_message'].splitlines()[0]}")
    node = query["statements"][0]["node"]
    root, node["where_clause"] = node.get("where_clause"), None
    if query != _parse(database, "SELECT 1"):
        raise InputError("--where: takes a condition alone, without ORDER BY, LIMIT or the like")
    terms, start, encoded = [], 0, condition.encode()  # Tokens are found by byte.
    for offset, _ in duckdb.tokenize(condition) if root["type"] == "CONJUNCTION_AND" else []:
        if _AND.match(encoded, offset):
            term = encoded[start:offset].decode().strip()
            if not _parse(database, f"SELECT 1 WHERE {term}")["error"]:
                terms.append(term)
                start = offset + len("AND")
    return [*terms, encoded[start:].decode().strip()]


def _parse(database: duckdb.DuckDBPyConnection, statement: str) -> dict[str, Any]:
    ((tree,),) = database.execute("SELECT json_serialize_sql(?::VARCHAR)", [statement]).fetchall()
    return json.loads(tree)


def _evaluate(database: duckdb.DuckDBPyConnection, term: str, table: pa.Table) -> pa.ChunkedArray:
    # Selected and not filtered by, so that a term can rank clips with a window function.
    query = f"SELECT ({term}\n) FROM clips ORDER BY _row LIMIT {len(table) + 1}"
    if any(each.name.lower() == MARK and each.type == pa.string() for each in table.schema):
        query = _counting_unmarked(database, query)
    result = database.sql(query).to_arrow_table()
    if result.schema.types != [pa.bool_()] or len(result) != len(table):
        raise InputError(f"--where: {term} is not one true or false for each clip")
    return result[0]


def _counting_unmarked(database: duckdb.DuckDBPyConnection, query: str) -> str:
    """A missing mark is not an unknown one: it meets `mark != 'drop'` as well as `mark IS NULL`."""
    template = _parse(database, f"SELECT coalesce({MARK}, '')")
    (filled,) = template["statements"][0]["node"]["select_list"]

    def rewritten(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(rewritten, node))
        if not isinstance(node, dict) or str(node.get("type")) in _ASKING_FOR_NULL:
            return node
        if [name.lower() for name in node.get("column_names", ())] in ([MARK], ["clips", MARK]):
            return filled
        return {key: rewritten(each) for key, each in node.items()}

    tree = _parse(database, query)
    if (new := rewritten(tree)) == tree:
        return query
    ((query,),) = database.execute("SELECT json_deserialize_sql(?)", [json.dumps(new)]).fetchall()
    return query
