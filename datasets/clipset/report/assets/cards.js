// One clip in the list.

const ALWAYS_SHOWN = ["frame_count", "blur", "travel"];

function picture(row) {
  if (row in data.pictures) {
    return element("img", { src: `data:image/jpeg;base64,${data.pictures[row]}`, alt: ids[row] });
  }
  if (row in data.unreadable) return element("p", { className: "bad" }, data.unreadable[row]);
  const noOption = ids[row].startsWith("-") ? "-- " : ""; // As one in 64 of YouTube's ids does.
  return quiet("Not drawn. To see it: ", code(`c2v view DATASET ${noOption}${shellWord(ids[row])}`));
}

function tags(row) {
  const shown = labelled.filter((column) => column.kind === "list" || column.origin);
  const directed = labelsOf(columns.get("directions"), row).map((label) => label.split("_")[0]);
  const isNews = (column, label) => label !== null && !(column.name === "motion" && directed.includes(label));
  return shown.flatMap((column) =>
    labelsOf(column, row).filter((label) => isNews(column, label)).map((label) => {
      const title = new Map(column.meanings).get(label) ?? "";
      const className = column.name === "flags" ? "tag flag" : column.origin ? "tag own" : "tag";
      return element("span", { className, title }, column.origin ? `${column.name}: ${label}` : label);
    }),
  );
}

const scoreText = (column, row) => `${column.name} ${format(numbers(column)[row])}`;

function allScores(row) {
  const texts = ofKind("text").filter((column) => column.origin && column.values[row] !== null);
  return element(
    "ul",
    { className: "scores" },
    ...scores.map((column) => element("li", { title: column.meaning }, scoreText(column, row))),
    ...texts.map((column) => element("li", {}, `${column.name}: ${column.values[row]}`)),
  );
}

/** `leading` are the scores that the list is sorted and filtered by. */
function card(row, leading) {
  const usual = ALWAYS_SHOWN.map((name) => columns.get(name)).filter((c) => c && !leading.includes(c));
  const figures = [
    ...leading.map((column) => element("b", {}, scoreText(column, row))),
    ...usual.map((column) => element("span", {}, scoreText(column, row))),
  ];
  const details = element("details", {}, element("summary", {}, ...figures));
  details.addEventListener("toggle", () => details.append(allScores(row)), { once: true });
  const about = element(
    "div",
    { className: "about" },
    element("h3", {}, ids[row]),
    element("p", { className: "caption" }, columns.get("caption")?.values[row]),
    element("p", {}, ...tags(row)),
    details,
    quiet(columns.get("source")?.values[row]),
  );
  return element("article", { className: "clip" }, element("div", { className: "picture" }, picture(row)), about);
}
