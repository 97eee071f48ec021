// A score's histogram, in which the listed clips stand out, and across which a range is dragged.

function countInBins(column, rows) {
  const [values, { edges }, counts] = [numbers(column), column, column.counts.map(() => 0)];
  const last = counts.length - 1;
  const perUnit = counts.length / (edges.at(-1) - edges[0] || 1);
  for (const row of rows) {
    const value = values[row];
    if (!Number.isFinite(value)) continue;
    let bin = Math.min(last, Math.floor((value - edges[0]) * perUnit));
    if (value < edges[bin]) bin--; // Rounding may miss by one.
    else if (bin < last && value >= edges[bin + 1]) bin++;
    counts[bin]++;
  }
  return counts;
}

/** Outwards to a short number, so that the range keeps every clip of its bars. */
function roundedEdge({ edges }, index, round) {
  if (index === 0 || index === edges.length - 1) return "";
  const step = 10 ** Math.floor(Math.log10((edges[1] - edges[0]) / 5));
  return String(+(round(edges[index] / step) * step).toPrecision(12));
}

/** `onRange` gets the least and the greatest as text, which is empty for an open end. */
function histogram(column, onRange) {
  const { counts, edges } = column;
  const tallest = Math.max(...counts);
  // A bar of one clip among thousands must still be seen.
  const height = (count) => `${count && Math.max(6, (100 * count) / tallest)}%`;
  const bars = counts.map((count, bin) =>
    element(
      "span",
      { title: `${format(edges[bin])} to ${format(edges[bin + 1])}: ${counted(count, "clip")}` },
      element("i", { style: `height: ${height(count)}` }),
      element("b", {}),
    ),
  );
  const node = element("div", { className: "bars" }, ...bars);
  const binAt = ({ clientX }) => {
    const { left, width } = node.getBoundingClientRect();
    return Math.max(0, Math.min(bars.length - 1, Math.floor(((clientX - left) / width) * bars.length)));
  };
  let start = null;
  const dragged = (event) => [Math.min(start, binAt(event)), Math.max(start, binAt(event))];
  const highlight = ([first, last]) =>
    bars.forEach((bar, bin) => bar.classList.toggle("dragged", first <= bin && bin <= last));
  node.onpointerdown = (event) => {
    start = binAt(event);
    node.setPointerCapture(event.pointerId);
  };
  node.onpointermove = (event) => start === null || highlight(dragged(event));
  node.onpointerup = (event) => {
    if (start === null) return;
    const [first, last] = dragged(event);
    onRange(roundedEdge(column, first, Math.floor), roundedEdge(column, last + 1, Math.ceil));
  };
  node.onlostpointercapture = () => {
    start = null;
    highlight([]);
  };
  const show = (rows) => {
    const listed = rows.length === ids.length ? counts : countInBins(column, rows);
    bars.forEach((bar, bin) => (bar.lastChild.style.height = height(listed[bin])));
  };
  return { node, show };
}
