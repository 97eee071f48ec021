// The page's state lives in its URL. Each term of its filter is a test of a row and, beside that,
// the SQL that says the same to `c2v curate`.

const readState = () => new URLSearchParams(location.hash.slice(1));
const searched = (state) =>
  [state.get("in"), "caption", "id"].map((name) => columns.get(name)).find((c) => c?.kind === "text");

function sqlText(value) {
  if (typeof value !== "string") return String(value);
  // A control character would not survive copying, and could steer the terminal.
  const parts = value.split(/([\p{Cc}\u2028\u2029])/u).map((part, index) =>
    index % 2 ? `chr(${part.codePointAt(0)})` : `'${part.replaceAll("'", "''")}'`,
  );
  return parts.length > 1 ? `(${parts.join(" || ")})` : parts[0];
}

/** DuckDB reads digits as a decimal, which rounds like a double only while it is short. */
const sqlNumber = (number) => (String(number).length > 15 ? number.toExponential() : String(number));

function bound(state, side, column) {
  const text = state.get(`${side}.${column.name}`)?.trim();
  return text && Number.isFinite(+text) ? +text : null;
}

function searchTerms(state) {
  const column = searched(state);
  const words = fold(state.get("search") ?? "").split(/\s+/).filter(Boolean);
  return [...new Set(words)].map((word) => {
    const texts = folded(column);
    const sql = `contains(lower(${column.sql}), ${sqlText(word)})`;
    return { sql, passes: (row) => texts[row].includes(word) };
  });
}

function rangeTerms(state, column) {
  const [least, most] = ["min", "max"].map((side) => bound(state, side, column));
  if (least === null && most === null) return [];
  const values = numbers(column);
  const sql =
    most === null ? `>= ${sqlNumber(least)}`
    : least === null ? `<= ${sqlNumber(most)}`
    : `BETWEEN ${sqlNumber(least)} AND ${sqlNumber(most)}`;
  const passes = (row) => values[row] >= (least ?? -Infinity) && values[row] <= (most ?? Infinity);
  return [{ sql: `${column.sql} ${sql}`, passes }];
}

function labelTerms(state, column) {
  const chosen = (side) => {
    const named = state.getAll(`${side}.${column.name}`);
    return column.labels.filter((label) => named.includes(String(label)));
  };
  const term = (sql, holds) => {
    const [codes, bySet] = [numbers(column), column.sets.map(holds)];
    return { sql, passes: (row) => bySet[codes[row]] };
  };
  const [wanted, unwanted, name] = [chosen("with"), chosen("without"), column.sql];
  if (column.kind === "list") {
    // A clip whose list is unknown has none of the labels.
    const list = column.sets.includes(null) ? `coalesce(${name}, [])` : name;
    return [
      ...wanted.map((each) => term(`${sqlText(each)} IN ${name}`, (set) => set?.includes(each))),
      ...unwanted.map((each) => term(`${sqlText(each)} NOT IN ${list}`, (set) => !set?.includes(each))),
    ];
  }
  const anyOf = wanted.length > 1 ? `IN (${wanted.map(sqlText).join(", ")})` : `= ${sqlText(wanted[0])}`;
  return [
    ...(wanted.length ? [term(`${name} ${anyOf}`, (set) => wanted.includes(set?.[0]))] : []),
    ...unwanted.map((each) => term(`${name} IS DISTINCT FROM ${sqlText(each)}`, (set) => set?.[0] !== each)),
  ];
}

function filterTerms(state) {
  return [
    ...searchTerms(state),
    ...labelled.flatMap((column) => labelTerms(state, column)),
    ...scores.flatMap((column) => rangeTerms(state, column)),
  ];
}

const passingRows = (terms) => terms.reduce((rows, term) => rows.filter(term.passes), allRows);

function whereText(terms) {
  const within = data.subset ? [`${sqlText(data.subset)} IN subsets`] : [];
  return [...within, ...terms.map((term) => term.sql)].join(" AND ") || "true";
}

const sortedBy = (state) => scores.find((column) => column.name === state.get("sort"));

/** A score's worst come first, or else its greatest. Clips that lack it come last either way. */
function sortRows(state, rows) {
  const column = sortedBy(state);
  const sign = state.has("reverse") ? -1 : 1;
  if (column) {
    const [values, rising] = [numbers(column), column.badEnd === "low" ? sign : -sign];
    const known = rows.filter((row) => !Number.isNaN(values[row]));
    known.sort((a, b) => rising * (values[a] - values[b]) || a - b);
    return known.concat(rows.filter((row) => Number.isNaN(values[row])));
  }
  const inOrder = sign > 0 ? rows : [...rows].reverse();
  if (state.get("sort") === "id") return inOrder;
  const isDrawn = (row) => row in data.pictures || row in data.unreadable;
  return inOrder.filter(isDrawn).concat(inOrder.filter((row) => !isDrawn(row)));
}
