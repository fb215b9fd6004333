// The roofline and the arena.

const CHART = { width: 640, height: 300, left: 58, right: 628, top: 12, bottom: 262 };

const linearScale = (low, high, from, to) => (x) => from + ((x - low) / (high - low || 1)) * (to - from);

// Whole powers of ten that hold all the numbers.
function logAxis(numbers, from, to) {
  const low = Math.floor(Math.log10(smallest(numbers)));
  const high = Math.max(low + 1, Math.ceil(Math.log10(largest(numbers))));
  const scale = linearScale(low, high, from, to);
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i));
  return { place: (x) => scale(Math.log10(x)), ticks, format: threeDigits };
}

function linearAxis(high, from, to, format) {
  const ticks = [0, 1, 2, 3, 4].map((i) => (high * i) / 4);
  return { place: linearScale(0, high, from, to), ticks, format };
}

function chartFrame(x, y, xTitle, yTitle) {
  const { width, height, left, right, top, bottom } = CHART;
  const chart = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img" });
  for (const tick of x.ticks) {
    const at = x.place(tick);
    const anchor = at > right - 10 ? "end" : "middle";
    chart.append(
      svg("line", { class: "grid", x1: at, x2: at, y1: top, y2: bottom }),
      svg("text", { x: at, y: bottom + 15, "text-anchor": anchor }, x.format(tick)),
    );
  }
  for (const tick of y.ticks) {
    const at = y.place(tick);
    chart.append(
      svg("line", { class: "grid", x1: left, x2: right, y1: at, y2: at }),
      svg("text", { x: left - 5, y: at + 4, "text-anchor": "end" }, y.format(tick)),
    );
  }
  const turned = `translate(11 ${(top + bottom) / 2}) rotate(-90)`;
  chart.append(
    svg("text", { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, xTitle),
    svg("text", { transform: turned, "text-anchor": "middle" }, yTitle),
  );
  return chart;
}

function drawRoofline(container, nodes, machine) {
  const points = nodes
    .filter((node) => node.efficiency > 0 && node.operations > 0)
    .map((node) => ({
      node,
      intensity: node.operations / node.bytes,
      rate: (node.operations * node.calls) / node.ms / 1e6,
    }));
  if (points.length === 0) {
    container.append(html("p", { class: "quiet" }, "No node was measured doing arithmetic."));
    return;
  }
  const peak = machine.peak_gflops;
  const ridges = machine.bandwidths.map((level) => peak / level.gb_per_s);
  const x = logAxis([...points.map((p) => p.intensity), ...ridges], CHART.left, CHART.right);
  // Narrow types have a higher one.
  const roofs = points.filter((p) => p.node.bound === "compute").map((p) => p.rate / p.node.efficiency);
  const roof = largest([peak, ...roofs]);
  const y = logAxis([...points.map((p) => p.rate), roof * 1.5], CHART.bottom, CHART.top);
  const chart = chartFrame(x, y, "operations per byte", "billion operations per second");

  machine.bandwidths.forEach((level, i) => {
    const start = Math.max(x.ticks[0], y.ticks[0] / level.gb_per_s);
    const corners = [[start, start * level.gb_per_s], [ridges[i], peak], [x.ticks.at(-1), peak]];
    const placed = corners.map(([a, b]) => `${x.place(a)},${y.place(b)}`).join(" ");
    chart.append(svg("polyline", { class: "limit", points: placed, opacity: 1 / (i + 1) }));
  });
  const label = (rate, text) =>
    svg("text", { x: CHART.right - 4, y: y.place(rate) - 5, "text-anchor": "end" }, text);
  chart.append(label(peak, `float32 peak, ${threeDigits(peak)}`));
  if (roof > 1.5 * peak) {
    const ends = { x1: x.place(ridges[0]), x2: CHART.right, y1: y.place(roof), y2: y.place(roof) };
    chart.append(
      svg("line", { class: "limit", "stroke-dasharray": "4 4", ...ends }),
      label(roof, `narrow types, ${threeDigits(roof)}`),
    );
  }

  const dots = new Map();
  // Small dots go on top, where they can be clicked.
  for (const { node, intensity, rate } of points.sort((a, b) => b.node.ms - a.node.ms)) {
    const dot = svg(
      "circle",
      {
        class: node.bound,
        cx: x.place(intensity),
        cy: y.place(rate),
        r: 2 + 16 * Math.sqrt(node.share),
        onclick: () => selection.choose([node.index], "roofline"),
      },
      svg("title", {}, `${node.name}\n${node.op}, ${formatTime(node.ms)}`),
    );
    dots.set(node.index, dot);
    chart.append(dot);
  }
  selection.mark((node) => dots.get(node) ?? []);
  const slopes = machine.bandwidths.map(
    (level) => `${threeDigits(level.gb_per_s)} GB/s within ${formatBytes(level.working_set_bytes)}`,
  );
  const caption =
    "Larger dots take more time; orange ones are bound by compute, and blue by memory. " +
    `The slopes are ${slopes.join(", ")}. Winograd kernels can pass the peak.`;
  container.append(chart, html("p", { class: "caption" }, caption));
}

function drawArena(container, nodes, blocks, memory, timed) {
  if (blocks.length === 0) {
    container.append(html("p", { class: "quiet" }, "The model needs no arena."));
    return;
  }
  const starts = [0];
  for (const node of nodes) starts.push(starts.at(-1) + (timed ? node.ms : 1));
  const x = linearAxis(starts.at(-1), CHART.left, CHART.right, timed ? formatTime : threeDigits);
  const y = linearAxis(memory.arena_bytes, CHART.bottom, CHART.top, formatBytes);
  const chart = chartFrame(x, y, timed ? "time" : "nodes", "");

  const shapes = nodes.map(() => []);
  for (const block of blocks) {
    const what = `${block.scratch ? "scratch" : "output"} of ${nodes[block.node].name}`;
    const shape = svg(
      "rect",
      {
        class: block.scratch ? "block scratch" : "block",
        x: x.place(starts[block.node]),
        width: Math.max(0.5, x.place(starts[block.last + 1]) - x.place(starts[block.node])),
        y: y.place(block.offset + block.size),
        height: Math.max(0.5, y.place(0) - y.place(block.size)),
        onclick: () => selection.choose([block.node], "arena"),
      },
      svg("title", {}, `${what}\n${formatBytes(block.size)}`),
    );
    shapes[block.node].push(shape);
    chart.append(shape);
  }
  selection.mark((node) => shapes[node]);
  const steps = nodes
    .filter((node) => starts[node.index + 1] > starts[node.index])
    .map((node) => `V${y.place(node.live_bytes)}H${x.place(starts[node.index + 1])}`);
  chart.append(svg("path", { class: "live", d: `M${CHART.left},${CHART.bottom}${steps.join("")}` }));
  const caption =
    "Each block is a tensor (blue) or scratch memory (grey), at its place in the arena. The line " +
    `is their total, which peaks at ${formatBytes(memory.peak_bytes)} in ${memory.peak_node}.`;
  container.append(chart, html("p", { class: "caption" }, caption));
}
