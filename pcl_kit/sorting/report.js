// The page: its tabs, its cards, and the panel for one shape.

const byId = id => document.getElementById(id);
const assets = byId("assets").textContent.split("\n");  // for each shape, its picture and points
const shown = { tab: "Clusters", cluster: null, level: null, row: null };
const PAGE = 120, SAMPLE = 12;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(child => child || child === 0));
  return element;
}
const note = text => make("p", { className: "note" }, text);
const plural = (count, what) => `${count.toLocaleString("en")} ${what}${count === 1 ? "" : "s"}`;
const image = (picture, alt = "") => make("img", { src: `data:image/jpeg;base64,${picture}`, alt });
const largestFirst = groups => [...groups].sort((a, b) => b.length - a.length);
const groups = () => [...Map.groupBy(everyRow, nameOf)]
  .sort((a, b) => b[1].length - a[1].length || a[0].localeCompare(b[0], "en", { numeric: true }));
const isReliable = row => data.confidence[row] > 0.9 && data.novelty[row] <= 1;

const knownNames = [...data.names];
function colourOf(name) {
  if (!knownNames.includes(name)) knownNames.push(name);
  const k = knownNames.indexOf(name);
  return `oklch(${[0.62, 0.76, 0.48][k % 3]} 0.16 ${(250 + k * 137.5) % 360})`;
}
const dot = name => make("i", { className: "dot", style: `background: ${colourOf(name)}` });

// An id without the folders and the file name that all ids share.
const shortIds = (() => {
  let paths = data.ids.map(id => id.split("/"));
  const allShare = at => paths.every(parts => parts.length > 1 && parts.at(at) === paths[0].at(at));
  while (allShare(0)) paths = paths.map(parts => parts.slice(1));
  while (allShare(-1)) paths = paths.map(parts => parts.slice(0, -1));
  return paths.map(parts => parts.join("/"));
})();

function card(row, caption) {
  const stranger = !editable && data.novelty[row] > 1;
  const button = make("button", { className: "card", title: data.ids[row], onclick: () => choose(row) },
    assets[row] ? image(assets[row].split(" ")[0]) : make("span", { className: "blank" }, "no picture"),
    make("span", { className: "id" }, shortIds[row].split(/(?<=\/)/).flatMap(part => [part, make("wbr")])),
    caption && make("span", { className: "note" }, caption(row)),
    stranger && make("b", { className: "flag" }, "stranger"),
    row in edits().shapes && make("b", { className: "flag" }, "moved"));
  button.style.borderTopColor = colourOf(nameOf(row));
  return button;
}

// Every item, a page at a time.
function paged(items, draw, className = "cards", first = PAGE) {
  const list = make("div", { className }), more = make("button", { className: "more", onclick: () => next(PAGE) });
  function next(count) {
    list.append(...items.slice(list.children.length, list.children.length + count).map(item => draw(item)));
    more.textContent = `Show more (${list.children.length} of ${items.length} shown)`;
    more.hidden = list.children.length === items.length;
  }
  next(first);
  return make("div", {}, list, more);
}
const cards = (rows, caption, first) => paged(rows, row => card(row, caption), "cards", first);

// A few rows from across a group's leaves, so that a mixed group looks mixed.
function sample(rows, count) {
  const parts = largestFirst(Map.groupBy(rows, row => data.leaves[row]).values());
  const ranked = parts.flatMap((part, p) => part.map((row, i) => ({ row, p, rank: (i + 0.3) / part.length })));
  const first = ranked.filter(({ row }) => assets[row]).sort((a, b) => a.rank - b.rank).slice(0, count);
  return first.sort((a, b) => a.p - b.p || data.novelty[a.row] - data.novelty[b.row]).map(({ row }) => row);
}

function nameBox(value, label, apply) {
  if (!editable) return make("b", {}, value);
  const box = make("input", { className: "name", value, placeholder: "several names", ariaLabel: label });
  box.setAttribute("list", "names");
  box.onchange = () => {
    if (box.value.trim()) apply(box.value.trim());
    setTimeout(draw);
  };
  return box;
}

function section(rows, label, body, ...extra) {
  const names = new Set(rows.map(nameOf)), name = names.size === 1 ? nameOf(rows[0]) : "";
  const heading = make("div", { className: "heading" }, name && dot(name),
    nameBox(name, label, given => {
      nameGroup(rows, given);
      if (shown.cluster && !groups().some(([other]) => other === shown.cluster)) shown.cluster = given;
    }),
    make("span", { className: "note" }, plural(rows.length, "shape")), extra);
  return make("section", { className: "group" }, heading, body);
}

function clustersTab() {
  const list = make("div"), count = make("output");
  function fill() {
    const parts = shown.level ? largestFirst(cut(shown.level)) : groups().map(([, rows]) => rows);
    count.value = shown.level ? plural(parts.length, "group") + " from the tree" : plural(parts.length, "cluster");
    list.replaceChildren(...parts.map(rows => {
      const name = nameOf(rows[0]), fitted = data.beside?.[data.labels[rows[0]]] ?? [];
      const open = () => go({ cluster: name, level: null });
      const strip = make("div", { className: "cards" }, sample(rows, SAMPLE).map(row => card(row)));
      const known = make("div", { className: "fitted" }, note("Fitted"), fitted.map(p => image(p, "A fitted shape")));
      return section(rows, "Name of the cluster", [fitted.length > 0 && known, strip],
        !shown.level && make("button", { className: "open", onclick: open }, "All members"));
    }));
  }
  fill();
  if (!editable) {
    const lacking = data.beside.every(pictures => !pictures.length);
    return [note("New shapes in the clusters that they joined. A stranger is unlike the fitted shapes."
      + (lacking ? " Those are shown too if the model lies in its results folder." : "")), list];
  }
  const slider = make("input", { id: "level", type: "range", min: 1, max: data.merges.length + 1, ariaLabel: "Coarse to fine" });
  slider.value = shown.level ?? groups().length;
  slider.oninput = () => { shown.level = slider.valueAsNumber; fill(); };
  return [
    note("Type a name to rename a group. Give two the same name to merge them. To split one, open it or go finer, and name a part."),
    make("div", { className: "heading" }, "Coarse", slider, "Fine", count,
      make("button", { onclick: () => go({ level: null }) }, "My clusters")),
    list];
}

function oneCluster() {
  const rows = everyRow.filter(row => nameOf(row) === shown.cluster);
  const back = make("button", { onclick: () => go({ cluster: null }) }, "← All clusters");
  let parts = [rows];
  for (let level = 2; editable && level <= data.merges.length + 1 && parts.length < Math.min(8, rows.length / 25); level++) {
    parts = largestFirst(cut(level, rows));
  }
  return [
    make("div", { className: "heading" }, back, make("h2", {}, shown.cluster),
      make("span", { className: "note" }, `${plural(rows.length, "shape")} in ${plural(parts.length, "part")}, the most typical of each first`)),
    ...parts.map(part => section(part, "Name of this part", cards(part, null, parts.length > 1 ? 2 * SAMPLE : PAGE)))];
}

function listed(rows, sentence, caption) {
  return [note(`${plural(rows.length, "shape")} ${sentence}`), cards(rows, caption)];
}

function table(rows, id) {
  return make("table", { id }, rows.map(([head, ...cells]) =>
    make("tr", {}, make("th", {}, head), cells.map(cell => make("td", {}, cell)))));
}

function labelsTab() {
  const classes = [...new Set(data.truth)].filter(Boolean).sort(), columns = groups();
  const cell = rows => rows.length ? make("button", { onclick: () => below.replaceChildren(cards(rows)) }, rows.length) : "";
  const body = classes.map(name => [name, ...columns.map(([, rows]) => cell(rows.filter(row => data.truth[row] === name)))]);
  const below = make("div");
  return [note("Your labels by row, and the clusters by column. A number shows its shapes."),
    make("div", { className: "wide" }, table([["", ...columns.map(([name]) => name)], ...body], "confusion")), below];
}

function summaryTab() {
  const scores = data.evidence.map(([, score]) => score), low = Math.min(...scores), span = Math.max(...scores) - low || 1;
  const bars = data.evidence.map(([k, score]) => make("div", { title: score.toFixed(3) },
    make("i", { style: `height: ${4 + 100 * (score - low) / span}px` }), k));
  return [table(data.facts, "facts"),
    bars.length > 0 && [make("h2", {}, "The evidence for each number of clusters"), make("div", { className: "bars wide" }, bars)]];
}

const doubtful = everyRow.filter(row => data.confidence[row] <= 0.9).sort((a, b) => data.confidence[a] - data.confidence[b]);
const unusual = everyRow.filter(row => data.novelty[row] > 1).sort((a, b) => data.novelty[b] - data.novelty[a]);
const between = row => `${nameOf(row)} or ${data.names[data.runnerUp[row]]}`;
const tabs = {
  Clusters: [null, () => shown.cluster === null ? clustersTab() : oneCluster()],
  Doubtful: [doubtful, () => listed(doubtful, "with neighbours in other clusters, the least sure first.", between)],
  [editable ? "Outliers" : "Strangers"]: [unusual,
    () => listed(unusual, "far from the fitted ones, the farthest first.", row => `novelty ${data.novelty[row]}`)],
  Duplicates: [data.duplicates, () => [note(`${plural(data.duplicates.length, "pair")} with nearly equal features, the closest first.`),
    paged(data.duplicates, pair => make("div", { className: "pair" }, pair.map(row => card(row))))]],
  Map: [null, () => [note("Similar shapes lie close together. Click a dot."), mapView(groups(), choose)]],
  ...data.truth && { Labels: [null, labelsTab] },
  Skipped: [data.skipped, () => [note("Files of a known format come first. skipped.csv has the same list."),
    paged(data.skipped, ([id, reason]) => make("p", {}, make("b", {}, id), " ", reason), "skipped")]],
  Summary: [null, summaryTab],
};

function choose(row) {
  shown.row = row;
  const panel = byId("detail");
  panel.hidden = row === null;
  if (row === null) return;
  const [strays, ground] = data.removed[row], second = data.runnerUp[row];
  const examples = rows => make("div", { className: "cards" }, rows.map(other => card(other)));
  const members = label => sample(everyRow.filter(other => data.labels[other] === label && other !== row), 3);
  const percent = share => `${(100 * share).toFixed(1)}%`;
  panel.replaceChildren(make("div", {},
    make("div", { className: "heading" }, make("h2", { id: "chosen" }, data.ids[row]),
      make("button", { onclick: () => choose(null), ariaLabel: "Close" }, "✕")),
    assets[row] && pointsView(assets[row].split(" ")[1]),
    table([
      [editable ? "Move to" : "Cluster", nameBox(nameOf(row), "Cluster of this shape", name => nameShape(row, name))],
      ["Size", `${data.sizes[row].join(" × ")} in the file's unit`],
      ["Trust", `${isReliable(row) ? "reliable" : "not reliable"}: confidence ${data.confidence[row]}, novelty ${data.novelty[row]}`],
      ...strays + ground ? [["Removed", `strays ${percent(strays)}, ground ${percent(ground)}`]] : [],
      ...data.truth ? [["Your label", data.truth[row]]] : [],
    ]),
    second >= 0 && [["It was put with", data.labels[row]], ["The runner-up is", second]].flatMap(([words, label]) =>
      [make("h3", {}, `${words} ${data.names[label]}`), examples(members(label))]),
    make("h3", {}, "Nearest shapes"), examples(data.neighbours[row])));
}

function go(changes) {
  Object.assign(shown, changes);
  byId("search").value = "";
  draw();
  scrollTo(0, 0);
}

function draw() {
  const query = byId("search").value.trim().toLowerCase(), top = scrollY, count = corrections().length;
  const found = () => everyRow.filter(row => `${data.ids[row]}\n${nameOf(row)}`.toLowerCase().includes(query));
  const parts = query ? listed(found(), "found.", nameOf) : tabs[shown.tab][1]();
  byId("view").replaceChildren(make("div", {},
    data.facts.filter(([fact]) => fact === "Warning").map(([, text]) => make("p", { className: "banner" }, text)),
    count > 0 && make("p", { className: "banner" }, "To apply your changes, download them and run ",
      make("code", {}, "pcl-kit refine RESULTS corrections.csv --out REFINED")),
    ...parts));
  byId("tabs").replaceChildren(...Object.entries(tabs).map(([tab, [items]]) => make("button",
    { onclick: () => go({ tab, cluster: null }), ariaCurrent: String(tab === shown.tab && !query) },
    tab, items && make("span", { className: "note" }, ` ${items.length}`))));
  byId("names").replaceChildren(...groups().map(([name]) => make("option", { value: name })));
  byId("download").textContent = `Download corrections.csv${remembered ? "" : " (this browser keeps no copy)"}`;
  byId("download").disabled = !count;
  byId("undo").disabled = states.length < 2;
  choose(shown.row);
  scrollTo(0, top);
}

byId("editing").hidden = !editable;
byId("search").oninput = draw;
byId("undo").onclick = () => { undo(); draw(); };
byId("download").onclick = () => make("a", { href: URL.createObjectURL(correctionsFile()), download: "corrections.csv" }).click();
onkeydown = event => { if (event.key === "Escape") choose(null); };
draw();
