// The head of the page: what the dataset holds, how a subset was chosen, and what was lost.

const total = (counts) => counts.reduce((sum, [, count]) => sum + count, 0);
const listItem = (id, text) => element("li", {}, element("b", {}, id), ` ${text}`);

function addFact(topic, ...content) {
  byId("facts").append(element("dt", {}, topic), element("dd", {}, ...content));
}

function addCounts(topic) {
  const apart = topic === "Size" ? ":" : "";
  const counts = data.counts[topic]?.map(([name, count]) => `${name}${apart} ${whole(count)}`);
  if (counts) addFact(topic, counts.join(", "));
}

function showCuration({ where, date, total: before, steps }) {
  if (where !== undefined) addFact("Condition", where === null ? "none" : code(where));
  if (Array.isArray(steps)) {
    let left = before;
    const line = (cell, ...texts) => element("tr", {}, ...texts.map((text) => element(cell, {}, text)));
    const lines = steps.map(({ name, removed, alone }) =>
      line("td", name, whole(removed), whole((left -= removed)), alone === null ? "" : whole(alone)),
    );
    const head = [line("th", date, "Removed", "Left", "Fail it"), line("td", "All clips", "", whole(before), "")];
    addFact("Curated", element("table", {}, ...head, ...lines));
  }
  addCounts("Split");
}

function showRejections() {
  const [counts, listed] = [data.counts.Rejected ?? [], new Map(data.rejections)];
  const kinds = counts.map(([kind, count]) => {
    const items = listed.get(kind).map(([id, reason]) => listItem(id, reason));
    const more = count - items.length;
    if (more) items.push(element("li", {}, `${whole(more)} more are in meta/rejected.jsonl`));
    const summary = element("summary", {}, `${kind}: ${whole(count)}`);
    return element("details", {}, summary, element("ul", {}, ...items));
  });
  const text = counted(total(counts), "clip") + (data.subset ? " of the whole dataset" : "");
  addFact("Rejected", element("div", { id: "rejected" }, element("span", {}, text), ...kinds));
}

function showUnreadable() {
  const items = Object.entries(data.unreadable).map(([row, error]) => listItem(ids[row], error));
  const tried = items.length + Object.keys(data.pictures).length;
  const text = `${whole(items.length)} of the ${counted(tried, "clip")} read for pictures`;
  const list = element("details", {}, element("summary", {}, text), element("ul", {}, ...items));
  if (tried) addFact("Unreadable", items.length ? list : text);
}

function showSummary() {
  document.title = byId("title").textContent = data.title;
  byId("headline").textContent = `${data.headline} · report of ${data.date}`;
  showCuration(data.curation);
  showRejections();
  showUnreadable();
  ["Size", "Captions"].forEach(addCounts);
  const why = "The report takes no paths, addresses, keys or lists of numbers, and only so many columns.";
  if (data.leftOut.length) addFact("Not shown", data.leftOut.join(", "), quiet(why));
  for (const [name, colour] of Object.entries(data.maskColours)) {
    const swatch = element("i", { className: "swatch", style: `background: rgb(${colour})` });
    byId("legend").append(" ", element("span", {}, swatch, name));
  }
}
