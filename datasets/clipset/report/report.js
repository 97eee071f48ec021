const PAGE_SIZE = 40;
const ALWAYS_SHOWN = ["frame_count", "blur", "travel"];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const values = Object.fromEntries(
  Object.entries(data.values).map(([name, encoded]) => [name, decodeFloats(encoded)]),
);
const allRows = data.ids.map((_, row) => row);
let rows = [];
let first = 0;
let searchable;

function decodeFloats(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Float32Array(bytes.buffer);
}

/** Strings among the children become text nodes, never markup. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function format(number) {
  if (Number.isNaN(number)) return "none";
  const isWhole = Math.abs(number) >= 1000;
  return isWhole ? Math.round(number).toLocaleString("en") : String(Number(number.toPrecision(3)));
}

const tag = (text, kind = "") => element("span", { className: `tag ${kind}` }, text);
const quiet = (text) => element("p", { className: "quiet" }, text);
const words = (text) => text.split(" ").filter(Boolean);

function showCounts() {
  document.title = byId("title").textContent = data.title;
  byId("headline").textContent = data.headline;
  for (const [topic, counts] of Object.entries(data.counts)) {
    if (topic === "Rejected") continue;
    const tags = Object.entries(counts).map(([name, count]) => tag(`${name} ${format(count)}`));
    byId("counts").append(element("dt", {}, topic), element("dd", {}, ...tags));
  }
}

function showRejections() {
  const counts = Object.entries(data.counts.Rejected ?? {});
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  byId("rejected").hidden = total === 0;
  for (const [kind, count] of counts) {
    const items = data.rejections[kind].map(([id, reason]) =>
      element("li", {}, element("b", {}, id), ` ${reason}`),
    );
    const more = count - items.length;
    if (more) items.push(element("li", {}, `${format(more)} more are in meta/rejected.jsonl`));
    const share = element("span", { className: "share", style: `--share: ${count / total}` });
    const summary = element("summary", {}, share, `${kind}: ${format(count)}`);
    byId("rejected").append(element("details", {}, summary, element("ul", {}, ...items)));
  }
}

function histogram(name, { counts, edges, percentiles }) {
  const tallest = Math.max(...counts);
  const bars = counts.map((count, bin) =>
    element("span", {
      title: `${format(edges[bin])} to ${format(edges[bin + 1])}: ${format(count)} clips`,
      style: `height: ${count && Math.max(3, (100 * count) / tallest)}%`,
    }),
  );
  const isConstant = percentiles[0] === percentiles.at(-1);
  const labels = (isConstant ? [edges[0]] : [edges[0], edges.at(-1)]).map(format);
  const onclick = () => {
    byId("sort").value = name;
    select();
    byId("gallery").scrollIntoView();
  };
  return element(
    "button",
    { className: "histogram", onclick },
    element("b", {}, name),
    element("div", { className: "axis quiet" }, `median ${format(percentiles[2])}`),
    element("div", { className: "bars" }, ...bars),
    element("div", { className: "axis quiet" }, ...labels.map((text) => element("span", {}, text))),
  );
}

function picture(row) {
  const { jpeg, error } = data.pictures[row] ?? {};
  if (jpeg) return element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: data.ids[row] });
  return quiet(error ?? "No picture. c2v view shows any clip, and --pictures draws more.");
}

function card(row) {
  const score = (name) => `${name} ${format(values[name][row])}`;
  const leading = [...new Set([byId("sort").value, ...ALWAYS_SHOWN])].filter((name) => values[name]);
  const scores = Object.keys(values).map((name) => element("li", {}, score(name)));
  const tags = [
    ...words(data.motions[row]).map((motion) => tag(motion)),
    ...words(data.flags[row]).map((flag) => tag(flag, "flag")),
  ];
  const about = element(
    "div",
    { className: "about" },
    element("h3", {}, data.ids[row]),
    element("p", { className: "caption" }, data.captions[row]),
    element("p", {}, ...tags),
    element(
      "details",
      {},
      element("summary", {}, leading.map(score).join(" · ")),
      element("ul", { className: "scores" }, ...scores),
    ),
    quiet(data.sources[row]),
  );
  const left = element("div", { className: "picture" }, picture(row));
  return element("article", { className: "clip" }, left, about);
}

function matching(query) {
  if (!query.length) return [...allRows];
  const fields = [data.ids, data.captions, data.sources, data.motions, data.flags];
  searchable ??= allRows.map((row) => fields.map((field) => field[row]).join(" ").toLowerCase());
  return allRows.filter((row) => query.every((word) => searchable[row].includes(word)));
}

function select() {
  rows = matching(words(byId("search").value.toLowerCase()));
  if (byId("pictured").checked) rows = rows.filter((row) => row in data.pictures);
  const keys = values[byId("sort").value] ?? allRows;
  const sign = byId("descending").checked ? -1 : 1;
  // Clips that lack the score come last in either direction.
  const lacks = (row) => Number.isNaN(keys[row]);
  rows.sort((a, b) => lacks(a) - lacks(b) || sign * (keys[a] - keys[b]) || a - b);
  showPage(0);
}

function showPage(start) {
  first = start;
  const page = rows.slice(first, first + PAGE_SIZE);
  byId("clips").replaceChildren(...page.map(card));
  const range = `${format(first + 1)}–${format(first + page.length)} of ${format(rows.length)}`;
  byId("position").textContent = page.length ? range : "No clips";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= rows.length;
  if (byId("gallery").getBoundingClientRect().top < 0) byId("gallery").scrollIntoView();
}

showCounts();
showRejections();
for (const [name, distribution] of Object.entries(data.distributions)) {
  byId("histograms").append(histogram(name, distribution));
}
byId("sort").append(...["id", ...Object.keys(values)].map((name) => new Option(name)));
// The first view is of pictures, and a search is of every clip.
byId("pictured").checked = Object.keys(data.pictures).length > 0;
byId("search").oninput = () => {
  byId("pictured").checked = false;
  select();
};
for (const id of ["sort", "descending", "pictured"]) byId(id).oninput = select;
byId("previous").onclick = () => showPage(first - PAGE_SIZE);
byId("next").onclick = () => showPage(first + PAGE_SIZE);
select();
