// What the user has changed: names for the tree's leaves, and for single shapes.

const data = JSON.parse(document.getElementById("data").textContent);
const editable = data.merges !== null;
const everyRow = data.typical;  // the most typical first
const leafRows = Map.groupBy(everyRow, row => data.leaves[row]);

const states = recall() ?? [{ leaves: {}, shapes: {} }];
const edits = () => states.at(-1);
const firstName = row => data.names[data.labels[row]];
const leafName = row => edits().leaves[data.leaves[row]] ?? firstName(row);
const nameOf = row => edits().shapes[row] ?? leafName(row);
let remembered = true;

function recall() {
  try { return JSON.parse(localStorage.getItem(data.key)); } catch { return null; }
}

function remember() {
  try { localStorage.setItem(data.key, JSON.stringify(states.slice(-30))); } catch { remembered = false; }
}

function change(apply) {
  states.push(structuredClone(edits()));
  apply(edits());
  remember();
}

function undo() {
  if (states.length > 1) states.pop();
  remember();
}

// A group is made of whole leaves, and of shapes that were moved there on their own.
function nameGroup(rows, name) {
  change(({ leaves, shapes }) => {
    for (const row of rows) {
      if (row in shapes) shapes[row] = name;
      else leaves[data.leaves[row]] = name;
    }
  });
}

const nameShape = (row, name) => change(({ shapes }) => { shapes[row] = name; });

// `refine` lets each shape follow the nearest answer in its cluster. So every leaf of a changed
// cluster gets an answer, and so does every shape that had one before.
function corrections() {
  const touched = new Set(everyRow.filter(row => nameOf(row) !== firstName(row)).map(firstName));
  const anchors = [...leafRows.values()].flatMap(rows => rows.find(row => !(row in edits().shapes)) ?? []);
  const rows = [...anchors, ...data.answered].filter(row => touched.has(firstName(row)));
  return [...new Set([...rows, ...Object.keys(edits().shapes).map(Number)])];
}

function correctionsFile() {
  const cell = text => `"${text.replace(/^(?=[=+\-@])/, "'").replaceAll('"', '""')}"`;
  const lines = corrections().map(row => `${cell(data.ids[row])},${cell(nameOf(row))}\n`);
  return new Blob(["\ufeffid,name\n", ...lines], { type: "text/csv" });
}

// These rows, grouped as when the whole tree is cut into this many groups.
function cut(count, rows = everyRow) {
  let group = Array.from({ length: data.merges.length + 1 }, (_, leaf) => leaf);
  for (const [kept, joining] of data.merges.slice(0, group.length - count)) {
    group = group.map(leaf => leaf === joining ? kept : leaf);
  }
  return [...Map.groupBy(rows, row => group[data.leaves[row]]).values()];
}
