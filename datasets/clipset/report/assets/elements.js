// Building blocks of the page. Users' text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
byId("data").remove();

/** Strings among the children become text nodes, never markup. Falsy children are left out. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const quiet = (...children) => element("p", { className: "quiet" }, ...children);
const code = (text) => element("code", {}, text);
const whole = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function format(number) {
  if (Number.isNaN(number)) return "none";
  if (number && Math.abs(number) < 0.001) return (+number.toPrecision(2)).toExponential();
  return Math.abs(number) >= 1000 ? whole(Math.round(number)) : String(+number.toPrecision(3));
}

/** One word for a POSIX shell. */
function shellWord(text) {
  if (/^[\w./-]+$/.test(text)) return text;
  return /["$`\\!]/.test(text) ? `'${text.replaceAll("'", "'\\''")}'` : `"${text}"`;
}

function copyOnClick(button, text) {
  const label = button.textContent;
  button.onclick = async () => {
    // A page that is served without TLS has no navigator.clipboard.
    document.addEventListener("copy", (event) => {
      event.clipboardData.setData("text/plain", text());
      event.preventDefault();
    }, { once: true });
    button.textContent = document.execCommand("copy") ? "Copied" : "Not copied";
    setTimeout(() => (button.textContent = label), 1200);
  };
}
