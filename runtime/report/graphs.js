// The two graphs. Graphviz has placed empty boxes; the text and colours are added here.

const LONGEST_LABEL = 27;
const ZOOM_STEP = 1.4;
// Text that is any smaller cannot be read.
const LEAST_FIRST_ZOOM = 0.75;

// Names that are paths differ at their ends.
function shortened(name) {
  const letters = Array.from(name);
  return letters.length > LONGEST_LABEL ? `…${letters.slice(1 - LONGEST_LABEL).join("")}` : name;
}

// Asking the browser for each box's place would lay out the page as often.
function frameOf(group) {
  const corners = group.querySelector("polygon").getAttribute("points").trim().split(/\s+/);
  const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => Number(corner.split(",")[axis])));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

function labelBox(group, frame, box, slowest, timed) {
  const time = timed && box.ms > 0 ? ` · ${formatTime(box.ms)}` : "";
  const port = box.kind === "port";
  const fill = port ? "#e7ecf3" : heatColour(timed ? box.ms / slowest : 0);
  const x = frame.x + frame.width / 2;
  const title = svg("text", { class: "title", x, y: frame.y + 15 }, box.title + time);
  if (title.textContent.length > LONGEST_LABEL - 3) {
    title.setAttribute("textLength", frame.width - 8);
    title.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
  group.classList.add(box.kind);
  group.replaceChildren(
    svg("title", {}, box.name),
    svg("rect", { ...frame, rx: port ? frame.height / 2 : 4, fill }),
    title,
    svg("text", { x, y: frame.y + 29 }, shortened(box.name)),
  );
}

function addZoom(bar, viewport, picture) {
  const { width, height } = picture.viewBox.baseVal;
  let zoom = 1;
  const zoomTo = (next) => {
    const x = (viewport.scrollLeft + viewport.clientWidth / 2) / zoom;
    const y = (viewport.scrollTop + viewport.clientHeight / 2) / zoom;
    zoom = Math.min(4, Math.max(0.02, next));
    picture.setAttribute("width", width * zoom);
    picture.setAttribute("height", height * zoom);
    viewport.scrollTo(x * zoom - viewport.clientWidth / 2, y * zoom - viewport.clientHeight / 2);
  };
  bar.append(
    html("button", { "aria-label": "Zoom out", onclick: () => zoomTo(zoom / ZOOM_STEP) }, "−"),
    html("button", { "aria-label": "Zoom in", onclick: () => zoomTo(zoom * ZOOM_STEP) }, "+"),
  );
  zoomTo(Math.max(LEAST_FIRST_ZOOM, Math.min(1, viewport.clientWidth / width)));
}

function drawGraph(section, graph, hint, timed) {
  if (graph.problem) {
    section.append(html("p", { class: "quiet" }, `This graph is left out: ${graph.problem}.`));
    return;
  }
  const { boxes } = graph;
  const picture = new DOMParser().parseFromString(graph.svg, "image/svg+xml").documentElement;
  for (const title of picture.querySelectorAll("title")) title.remove();
  const groups = [];
  for (const group of picture.querySelectorAll(".node")) {
    groups[Number(group.id.slice("box".length))] = group;
  }
  // Both graphs have the same ones.
  for (const element of picture.querySelectorAll("[id]")) element.removeAttribute("id");
  const frames = groups.map(frameOf);

  // The layout leaves out the longest arrows, so a chosen box shows all of its own.
  const links = svg("g");
  groups[0]?.before(links);
  const showLinks = (chosen) => {
    links.replaceChildren();
    boxes.forEach((box, to) => {
      for (const from of box.sources.filter((source) => source === chosen || to === chosen)) {
        const [a, b] = [frames[from], frames[to]];
        const ends = { x1: a.x + a.width / 2, y1: a.y + a.height, x2: b.x + b.width / 2, y2: b.y };
        links.append(svg("line", { class: "link", ...ends }));
      }
    });
  };

  const slowest = largest(boxes.map((box) => box.ms));
  const groupsOfNode = new Map();
  boxes.forEach((box, i) => {
    labelBox(groups[i], frames[i], box, slowest, timed);
    for (const node of box.nodes) groupsOfNode.set(node, [...(groupsOfNode.get(node) ?? []), groups[i]]);
    groups[i].addEventListener("click", () => {
      selection.choose(box.nodes, section.id);
      showLinks(i);
    });
  });

  const viewport = html("div", { class: "viewport", tabindex: 0 }, picture);
  const bar = section.querySelector(".bar");
  const count = boxes.filter((box) => box.kind !== "port").length;
  bar.append(html("span", { class: "quiet" }, `${counted(count, "node")}; ${hint}`));
  section.append(viewport);
  addZoom(bar, viewport, picture);
  if (groups.length > 0) centreWithin(viewport, groups[0]);
  selection.listeners.push(() => links.replaceChildren());
  selection.mark(
    (node) => groupsOfNode.get(node) ?? [],
    section.id,
    (group) => centreWithin(viewport, group),
  );
}
