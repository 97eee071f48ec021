// Everything on the page follows from the state in its URL, so Back and reloading are right.

const PAGE_SIZE = 40;
const NARROW = matchMedia("(max-width: 860px)");
let listed = [];
let lastTypedIn = null;

const put = (state, key, value) => (value ? state.set(key, value) : state.delete(key));

function showValue(input, value) {
  if (input.value !== (value ?? "")) input.value = value ?? "";
}

/** Typing on in one box is one step for Back. */
function change(edit, typedIn = null) {
  const state = readState();
  state.delete("page");
  edit(state);
  if (typedIn && typedIn === lastTypedIn) history.replaceState(null, "", `#${state}`);
  else history.pushState(null, "", `#${state}`);
  lastTypedIn = typedIn;
  show();
  if (byId("list").getBoundingClientRect().top < 0) byId("list").scrollIntoView();
}

function sortBy(state, name) {
  put(state, "sort", name);
  state.delete("reverse");
}

const pageNumber = (state) =>
  Math.max(1, Math.min(parseInt(state.get("page")) || 1, Math.ceil(listed.length / PAGE_SIZE)));

function showControls(state, terms) {
  const column = sortedBy(state);
  showValue(byId("search"), state.get("search"));
  byId("in").value = searched(state).name;
  byId("sort").value = column?.name ?? (state.get("sort") === "id" ? "id" : "");
  const ends = !column ? ["A to Z", "Z to A"]
    : column.badEnd ? ["Worst first", "Best first"]
    : ["Greatest first", "Least first"];
  byId("order").replaceChildren(new Option(ends[0], ""), new Option(ends[1], "1"));
  byId("order").value = state.has("reverse") ? "1" : "";
  byId("where").textContent = whereText(terms);
  byId("clear").disabled = !terms.length;
}

/** Someone who pastes an id into a search of captions is shown where it is. */
function searchesElsewhere(state) {
  return ofKind("text").flatMap(({ name }) => {
    const terms = filterTerms(new URLSearchParams([["in", name], ...state]));
    const count = passingRows(terms).length;
    const onclick = () => change((next) => next.set("in", name));
    return count ? [element("button", { onclick }, `Search in ${name}: ${counted(count, "clip")}`)] : [];
  });
}

function showPage(state) {
  const first = (pageNumber(state) - 1) * PAGE_SIZE;
  const page = listed.slice(first, first + PAGE_SIZE);
  const bounded = scores.filter((column) => rangeTerms(state, column).length);
  const leading = [...new Set([sortedBy(state), ...bounded])].filter(Boolean);
  byId("clips").replaceChildren(...page.map((row) => card(row, leading)));
  if (!page.length) byId("clips").append(element("p", { className: "row" }, ...searchesElsewhere(state)));
  const range = `${whole(first + 1)}–${whole(first + page.length)} of ${whole(listed.length)}`;
  byId("position").textContent = page.length ? range : "No clips";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= listed.length;
}

function show() {
  const state = readState();
  const terms = filterTerms(state);
  const rows = passingRows(terms);
  listed = sortRows(state, rows);
  showControls(state, terms);
  showPage(state);
  for (const redraw of redraws) redraw(state, rows);
}

function connectControls() {
  const search = byId("search");
  byId("in").append(...ofKind("text").map(({ name }) => new Option(name, name)));
  byId("sort").append(
    new Option("pictures first", ""),
    ...["id", ...scores.map(({ name }) => name)].map((name) => new Option(name, name)),
  );
  search.oninput = () => change((state) => put(state, "search", search.value), search);
  byId("in").oninput = ({ target }) => change((state) => state.set("in", target.value));
  byId("sort").oninput = ({ target }) => change((state) => sortBy(state, target.value));
  byId("order").oninput = ({ target }) => change((state) => put(state, "reverse", target.value));
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    byId(id).onclick = () => change((state) => state.set("page", pageNumber(readState()) + step));
  }
  byId("clear").onclick = () =>
    change((state) => {
      for (const key of [...state.keys()]) if (!["sort", "reverse", "in"].includes(key)) state.delete(key);
    });
  const where = () => byId("where").textContent;
  copyOnClick(byId("copy-where"), where);
  copyOnClick(byId("copy-command"), () => `c2v curate DATASET NAME --where ${shellWord(where())}`);
  copyOnClick(byId("copy-ids"), () => listed.map((row) => `${ids[row]}\n`).join(""));
  addEventListener("popstate", () => {
    lastTypedIn = null;
    show();
  });
  (NARROW.onchange = () => (byId("sidebar").open = !NARROW.matches))();
}

showSummary();
showFilters();
connectControls();
show();
