// The dataset's columns. Each is decoded when it is first needed, so that the page opens at once.

const columns = new Map(data.columns.map((column) => [column.name, column]));
const ofKind = (...kinds) => data.columns.filter((column) => kinds.includes(column.kind));
const ids = columns.get("id").values;
const allRows = ids.map((_, row) => row);

const placeInGlossary = ({ name, origin }) => {
  const place = origin ? -1 : data.scoreOrder.indexOf(name);
  return place >= 0 ? place : origin ? -1 : data.scoreOrder.length;
};
const scores = ofKind("number").sort((a, b) => placeInGlossary(a) - placeInGlossary(b));

const FIRST_LABELS = ["motion", "directions", "flags"];
const labelled = [
  ...FIRST_LABELS.map((name) => columns.get(name)).filter(Boolean),
  ...ofKind("list", "choice").filter(({ name }) => !FIRST_LABELS.includes(name)),
];

function decodeBase64(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** A score's values, NaN where a clip lacks it; or the number of each clip's set of labels. */
function numbers(column) {
  const { type, base64 } = column.values;
  return (column.decoded ??= new globalThis[type](decodeBase64(base64).buffer));
}

const labelsOf = (column, row) => column.sets[numbers(column)[row]] ?? [];

/** How many of these rows have each label. */
function countLabels(column, rows) {
  const [codes, bySet, counts] = [numbers(column), column.sets.map(() => 0), new Map()];
  for (const row of rows) bySet[codes[row]]++;
  column.sets.forEach((set, number) => {
    for (const label of new Set(set)) {
      if (label !== null) counts.set(label, (counts.get(label) ?? 0) + bySet[number]);
    }
  });
  return counts;
}

/** As DuckDB's lower(nfc_normalize(text)), which maps one letter to one, whatever follows it. */
const fold = (text) => text.normalize().replaceAll("İ", "i").replaceAll("Σ", "σ").toLowerCase();
const folded = (column) => (column.folded ??= column.values.map((text) => fold(text ?? "")));
