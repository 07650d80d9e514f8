// The 3-D view and the map.

function pointsView(encoded) {
  const points = Int8Array.from(atob(encoded), letter => letter.charCodeAt(0));
  const canvas = make("canvas", { id: "points", width: 560, height: 480, title: "Drag to turn" });
  const pen = canvas.getContext("2d");
  let azimuth = 0.61, elevation = 0.44;
  function draw() {
    const [a, b, c, d] = [Math.cos(azimuth), Math.sin(azimuth), Math.cos(elevation), Math.sin(elevation)];
    const dots = [];
    for (let i = 0; i < points.length; i += 3) {
      const [x, y, z] = points.subarray(i, i + 3), away = a * y - b * x;
      dots.push([a * x + b * y, c * z + d * away, d * z - c * away]);
    }
    pen.clearRect(0, 0, 560, 480);
    for (const [right, up, near] of dots.sort((p, q) => p[2] - q[2])) {
      pen.fillStyle = `hsl(215 55% ${55 - near / 3.6}%)`;
      pen.beginPath();
      pen.arc(280 + 1.8 * right, 240 - 1.8 * up, 2 + 70 / Math.sqrt(dots.length), 0, 7);
      pen.fill();
    }
  }
  canvas.onpointerdown = event => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = event => {
    if (!event.buttons) return;
    azimuth -= event.movementX / 80;
    elevation += event.movementY / 80;
    draw();
  };
  draw();
  return canvas;
}

function mapView(groups, choose) {
  const [width, height] = [1600, 1100], canvas = make("canvas", { id: "map", width, height });
  const pen = canvas.getContext("2d"), radius = Math.max(2.5, Math.min(9, 220 / Math.sqrt(everyRow.length)));
  const place = row => [80 + (width - 160) * data.places[row][0], 40 + (height - 80) * data.places[row][1]];
  for (const row of everyRow) {
    pen.fillStyle = colourOf(nameOf(row));
    pen.beginPath();
    pen.arc(...place(row), radius, 0, 7);
    pen.fill();
  }
  Object.assign(pen, { font: "600 22px system-ui", textAlign: "center", lineWidth: 6, lineJoin: "round" });
  Object.assign(pen, { strokeStyle: "#fff", fillStyle: "#111" });
  const nearest = (rows, [x, y]) => {
    const gap = row => Math.hypot(place(row)[0] - x, place(row)[1] - y);
    return rows.reduce((best, row) => gap(row) < gap(best) ? row : best);
  };
  for (const [name, rows] of groups) {
    const median = axis => rows.map(row => place(row)[axis]).sort((a, b) => a - b)[rows.length >> 1];
    const [x, y] = place(nearest(rows, [median(0), median(1)]));
    pen.strokeText(name, x, y - 14, 260);
    pen.fillText(name, x, y - 14, 260);
  }
  const under = ({ offsetX, offsetY }) =>
    nearest(everyRow, [offsetX, offsetY].map(offset => offset * width / canvas.clientWidth));
  canvas.onclick = event => choose(under(event));
  canvas.onpointermove = event => { canvas.title = data.ids[under(event)]; };
  return canvas;
}
