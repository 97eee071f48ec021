// The filters. Each control changes the state, and is redrawn from it by its entry in `redraws`.

const MOST_CHIPS = 40;
const redraws = [];

function chip(column, label, meaning) {
  const [text, count] = [String(label), element("small", {})];
  const keys = ["with", "without"].map((side) => `${side}.${column.name}`);
  const stage = (state) => keys.findIndex((key) => state.getAll(key).includes(text));
  const onclick = () =>
    change((state) => {
      const next = keys[stage(state) + 1];
      for (const key of keys) {
        const others = state.getAll(key).filter((each) => each !== text);
        state.delete(key);
        for (const each of key === next ? [...others, text] : others) state.append(key, each);
      }
    });
  const node = element("button", { onclick, title: meaning ?? "" }, element("span", {}, text), " ", count);
  const show = (state, counts) => {
    node.className = `chip ${["", "with", "without"][stage(state) + 1]}`;
    node.ariaPressed = ["false", "true", "mixed"][stage(state) + 1];
    count.textContent = whole(counts.get(label));
  };
  return { node, show };
}

function labelFilter(column) {
  const ranked = [...countLabels(column, allRows)].sort((a, b) => b[1] - a[1]);
  column.labels = ranked.slice(0, MOST_CHIPS).map(([label]) => label);
  const meanings = new Map(column.meanings);
  const chips = column.labels.map((label) => chip(column, label, meanings.get(label)));
  redraws.push((state, rows) => {
    const counts = countLabels(column, rows);
    for (const each of chips) each.show(state, counts);
  });
  const lines = chips.map(({ node }, index) =>
    meanings.size ? element("div", { className: "explained" }, node, quiet(node.title)) : node,
  );
  const more = ranked.length > MOST_CHIPS && quiet(`and ${whole(ranked.length - MOST_CHIPS)} rarer ones`);
  return chips.length && element("section", {}, element("h2", {}, column.title), ...lines, more);
}

function boundInput(column, side, placeholder) {
  const key = `${side}.${column.name}`;
  const input = element("input", { placeholder, inputMode: "decimal", autocomplete: "off" });
  input.ariaLabel = `${side === "min" ? "Least" : "Greatest"} ${column.name}`;
  input.oninput = () => change((state) => put(state, key, input.value), input);
  redraws.push((state) => {
    showValue(input, state.get(key));
    const isUnread = input.value.trim() !== "" && bound(state, side, column) === null;
    input.setCustomValidity(isUnread ? "Not a number" : "");
    input.title = isUnread ? "Ignored: write a number such as 0.5" : "";
  });
  return input;
}

function scoreFilter(column) {
  const { name, edges, badEnd, meaning } = column;
  const bars = histogram(column, (least, most) =>
    change((state) => {
      put(state, `min.${name}`, least);
      put(state, `max.${name}`, most);
    }),
  );
  const isConstant = edges[0] === edges.at(-1);
  const lacking = ids.length - column.counts.reduce((sum, count) => sum + count);
  const onclick = () => change((state) => sortBy(state, name));
  const node = element(
    "div",
    { className: "score" },
    element("button", { className: "name", onclick, title: "Sort by it" }, name),
    badEnd && element("small", { className: "bad" }, `${badEnd} is bad`),
    quiet(meaning, lacking > 0 && ` Unknown for ${counted(lacking, "clip")}.`),
    !isConstant && bars.node,
    element(
      "div",
      { className: "range" },
      boundInput(column, "min", format(edges[0])),
      element("small", {}, `${isConstant ? "always" : "median"} ${format(column.median)}`),
      boundInput(column, "max", format(edges.at(-1))),
    ),
  );
  redraws.push((state, rows) => {
    bars.show(rows);
    node.classList.toggle("sorted", column === sortedBy(state));
  });
  return node;
}

function showFilters() {
  const topics = new Map();
  for (const column of scores) {
    if (!topics.has(column.topic)) topics.set(column.topic, element("section", {}, element("h2", {}, column.topic)));
    topics.get(column.topic).append(scoreFilter(column));
  }
  byId("filters").append(...labelled.map(labelFilter).filter(Boolean), ...topics.values());
}
