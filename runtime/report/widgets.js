// Elements, numbers, tables and the selection. Children that are strings become text nodes, which
// is the only way in which a name from the model reaches the page.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "onclick") element.addEventListener("click", value);
    else element.setAttribute(key, value);
  }
  for (const child of children.flat()) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const threeDigits = (number) => String(number >= 100 ? Math.round(number) : +number.toPrecision(3));
const formatTime = (ms) => (ms > 0 && ms < 0.1 ? `${threeDigits(ms * 1000)} µs` : `${threeDigits(ms)} ms`);
const formatShare = (share) => `${(100 * share).toFixed(1)}%`;

function withUnit(number, base, units) {
  let unit = 0;
  for (; number >= base && unit + 1 < units.length; ++unit) number /= base;
  return threeDigits(number) + units[unit];
}
const formatBytes = (bytes) => withUnit(bytes, 1024, [" B", " KB", " MB", " GB"]);
const formatCount = (count) => withUnit(count, 1000, ["", "k", "M", "G", "T"]);

// From white to orange. The root keeps small shares apart.
function heatColour(fraction) {
  return `hsl(24 95% ${100 - 42 * Math.sqrt(fraction || 0)}%)`;
}

// The chosen nodes, by number. Every part of the page shows them.
const selection = {
  listeners: [],
  // `origin` is the part that was clicked, which should not scroll.
  choose(nodes, origin) {
    for (const listener of this.listeners) listener(nodes, origin);
  },
  // `elementsOf(node)` get the class "chosen"; `reveal` is given the first of them.
  mark(elementsOf, origin, reveal) {
    let marked = [];
    this.listeners.push((nodes, from) => {
      for (const element of marked) element.classList.remove("chosen");
      marked = nodes.flatMap(elementsOf);
      for (const element of marked) element.classList.add("chosen");
      if (reveal && marked.length > 0 && from !== origin) reveal(marked[0]);
    });
  },
};

// Scrolls only the frame, where scrollIntoView would move the page too.
function centreWithin(frame, element) {
  const outer = frame.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  frame.scrollTop += inner.top + inner.height / 2 - outer.top - outer.height / 2;
  if (inner.width < outer.width / 2) {
    frame.scrollLeft += inner.left + inner.width / 2 - outer.left - outer.width / 2;
  }
}

// A column has a `title`, a `value` to sort by, and perhaps a `format`, a `width` and a `bar` from
// 0 to 1. Returns the row of each item.
function sortableTable(table, columns, items, firstSort) {
  const cellOf = (column, item) => {
    const value = column.value(item);
    const text = value === null ? "" : column.format ? column.format(value, item) : value;
    const cell = html("td", column.format ? { class: "number" } : { title: text }, text);
    if (column.bar) {
      const end = `${100 * column.bar(item)}%`;
      cell.style.background = `linear-gradient(to right, ${heatColour(0.3)} ${end}, transparent ${end})`;
    }
    return cell;
  };
  const rows = items.map((item) => html("tr", {}, columns.map((column) => cellOf(column, item))));
  const body = html("tbody", {}, rows);
  const sortBy = (index) => {
    const column = columns[index];
    const current = heads[index].getAttribute("aria-sort");
    const descending = current ? current === "ascending" : Boolean(column.format) && !column.ascending;
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[index].setAttribute("aria-sort", descending ? "descending" : "ascending");
    const keys = items.map((item) => column.value(item) ?? -1);
    const compare = column.format ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    const order = items.map((_, i) => i);
    order.sort((a, b) => (descending ? -1 : 1) * compare(keys[a], keys[b]));
    body.replaceChildren();
    for (const i of order) body.append(rows[i]);
  };
  const heads = columns.map((column, index) =>
    html(
      "th",
      { class: column.format ? "number" : "", style: column.width ? `width: ${column.width}px` : "" },
      html("button", { onclick: () => sortBy(index) }, column.title),
    ),
  );
  if (firstSort) sortBy(columns.findIndex((column) => column.title === firstSort));
  table.append(html("thead", {}, html("tr", {}, heads)), body);
  return rows;
}
