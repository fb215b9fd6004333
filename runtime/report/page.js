// Fills the page from its data.

const MOST_NODES_PER_FINDING = 8;

const data = JSON.parse(byId("data").textContent);
const { profile } = data;
const timed = "median_ms" in profile;
const nodes = profile.nodes.map((node, index) => ({ ...node, index }));

const layoutOf = (node) => (node.input_layout ? `${node.input_layout} → ${node.layout}` : node.layout);

function showSummary() {
  document.title = `${data.title}: Strop report`;
  byId("title").textContent = data.title;
  const threads = counted(profile.threads, "thread");
  byId("machine").textContent = timed
    ? `${profile.machine.cpu}, ${threads}, the median of ${counted(profile.runs, "run")}`
    : `Planned for ${threads}, and not timed`;
  const facts = [["nodes", String(nodes.length)], ["arena", formatBytes(profile.memory.arena_bytes)]];
  if (timed) {
    const operations = nodes.reduce((sum, node) => sum + node.operations * node.calls, 0);
    facts.unshift(
      ["run", formatTime(profile.median_ms)],
      ...(profile.bind_ms > 0 ? [["binding a new size", formatTime(profile.bind_ms)]] : []),
      ["first result", formatTime(data.load.reduce((sum, phase) => sum + phase.ms, 0))],
      ["operations", formatCount(operations)],
    );
  }
  for (const [what, value] of facts) {
    byId("summary").append(html("div", {}, html("dt", {}, what), html("dd", {}, value)));
  }
}

function showAdvice() {
  if (data.findings.length === 0) byId("advice").append(html("p", { class: "quiet" }, "None."));
  for (const finding of data.findings) {
    const verb = finding.action ? "saved" : "at stake";
    const stake = timed
      ? `${formatTime(finding.ms)} ${verb}, ${formatShare(finding.ms / profile.median_ms)} of a run`
      : "";
    const button = (text, chosen) => html("button", { onclick: () => selection.choose(chosen) }, text);
    const buttons = finding.nodes.slice(0, MOST_NODES_PER_FINDING).map((i) => button(nodes[i].name, [i]));
    if (finding.nodes.length > 1) buttons.push(button(`all ${finding.nodes.length}`, finding.nodes));
    byId("advice").append(
      html(
        "div",
        { class: "finding" },
        html("h3", {}, finding.rule, html("span", {}, stake)),
        html("p", {}, finding.reason),
        finding.action ? [html("p", {}, html("strong", {}, finding.action))] : [],
        buttons,
      ),
    );
  }
}

function timeColumns(items) {
  const slowest = largest(items.map((item) => item.ms));
  return [
    { title: "time", width: 64, value: (item) => item.ms, format: formatTime, bar: (item) => item.ms / slowest },
  ];
}

const shareColumn = { title: "share", width: 50, value: (item) => item.share, format: formatShare };

function showNodes() {
  const limitColumn = {
    title: "of limit",
    width: 104,
    value: (node) => node.efficiency,
    format: (share, node) => `${Math.round(100 * share)}% ${node.bound}`,
  };
  const columns = [
    { title: "#", width: 34, value: (node) => node.index, format: String, ascending: true },
    { title: "name", value: (node) => node.name },
    { title: "operator", width: 120, value: (node) => node.op },
    { title: "kernel", width: 190, value: (node) => node.kernel },
    { title: "layout", width: 100, value: layoutOf },
    ...(timed ? [...timeColumns(nodes), shareColumn] : []),
    { title: "operations", width: 88, value: (node) => node.operations, format: formatCount },
    { title: "bytes", width: 60, value: (node) => node.bytes, format: formatBytes },
    ...(timed ? [limitColumn] : []),
  ];
  const table = byId("nodes");
  const rows = sortableTable(table, columns, nodes, timed ? "time" : "#");
  rows.forEach((row, i) => row.addEventListener("click", () => selection.choose([i], "table")));
  selection.mark((node) => rows[node], "table", (row) => centreWithin(table.parentElement, row));

  const texts = nodes.map((node) => [node.name, node.op, node.kernel, ...node.sources].join("\n").toLowerCase());
  const filter = () => {
    const wanted = byId("filter").value.toLowerCase();
    rows.forEach((row, i) => (row.hidden = !texts[i].includes(wanted)));
    const shown = nodes.filter((node) => !rows[node.index].hidden);
    const time = timed ? `, ${formatTime(shown.reduce((sum, node) => sum + node.ms, 0))}` : "";
    byId("shown").textContent = `${shown.length} of ${nodes.length}${time}`;
  };
  byId("filter").addEventListener("input", filter);
  filter();
}

function showTotals() {
  if (!timed) {
    byId("operators").closest(".pair").remove();
    return;
  }
  const operatorColumns = [
    { title: "operator", value: (total) => total.op },
    { title: "nodes", width: 60, value: (total) => total.count, format: String },
    ...timeColumns(profile.operators),
    shareColumn,
  ];
  sortableTable(byId("operators"), operatorColumns, profile.operators, "time");
  const phaseColumn = { title: "phase", value: (phase) => phase.what };
  sortableTable(byId("load"), [phaseColumn, ...timeColumns(data.load)], data.load);
}

function showSelection(chosen) {
  const footer = byId("selection");
  footer.hidden = chosen.length === 0;
  if (footer.hidden) return;
  const node = nodes[chosen[0]];
  const facts = [
    node.detail ? `${node.kernel} (${node.detail})` : node.kernel,
    layoutOf(node),
    `${node.type} ${node.shape.join("x") || "scalar"}`,
  ];
  if (timed) facts.push(formatTime(node.ms) + (node.calls === 1 ? "" : ` in ${threeDigits(node.calls)} calls`));
  if (node.sources.length > 0) facts.push(`stands for ${node.sources.join(", ")}`);
  if (chosen.length > 1) facts.push(`${chosen.length - 1} more chosen`);
  footer.replaceChildren(html("strong", {}, node.name), ` · ${facts.join(" · ")}`);
}

showSummary();
showAdvice();
showNodes();
drawRoofline(byId("roofline"), nodes, profile.machine);
drawArena(byId("arena"), nodes, data.blocks, profile.memory, timed);
drawGraph(byId("before"), data.graphs.before, "as in the file", timed);
drawGraph(byId("after"), data.graphs.after, "dashed ones convert layouts", timed);
showTotals();
selection.listeners.push(showSelection);
