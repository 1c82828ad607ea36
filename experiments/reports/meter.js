const DAY = 864e5, LEFT = 52, BOTTOM = 24, TOP = 22;
const byId = (id) => document.getElementById(id);
const unpack = (text, Kind) => new Kind(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
const times = unpack(data.times, Float64Array), watts = data.watts.map((text) => unpack(text, Uint16Array));
const whole = [times[0], times.at(-1) + data.stepMs];
// The home's offset from UTC at a time, from the list of its changes.
const offset = (ms) => (data.offsets.findLast(([since]) => since <= ms) ?? data.offsets[0])[1];
const clock = (ms) => new Date(ms + offset(ms)).toISOString().slice(0, 16).replace("T", " ");
const label = (name) => name.replaceAll("_", " ");
const sum = (values) => values.reduce((a, b) => a + b, 0);
let view = whole;

// Clears a canvas and draws its y axis. Returns the context, the plot's width, and a value's height on it.
function axes(canvas, highest, unit) {
  const width = canvas.clientWidth, height = canvas.clientHeight, pen = canvas.getContext("2d");
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  const power = 10 ** Math.floor(Math.log10((highest || 1) / 5));
  const step = [1, 2, 5, 10].map((n) => n * power).find((n) => n * 6 >= highest);
  const top = Math.max(Math.ceil(highest / step), 1) * step;
  const y = (value) => TOP + (height - TOP - BOTTOM) * (1 - value / top);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "right" });
  for (let n = 0; n * step <= top * 1.001; n++) {
    pen.fillStyle = "#e4e4e4";
    pen.fillRect(LEFT, y(n * step), width - LEFT, 1);
    pen.fillStyle = "#555";
    pen.fillText(String(+(n * step).toPrecision(6)), LEFT - 6, y(n * step) + 4);
  }
  pen.fillText(unit, LEFT - 6, 11);
  pen.textAlign = "center";
  return [pen, width - LEFT, y];
}

function stack(pen, y, x, width, values) {
  let below = 0;
  values.forEach((value, at) => {
    pen.fillStyle = data.colours[at];
    pen.fillRect(x, y(below + value), width, y(below) - y(below + value));
    below += value;
  });
}

const firstDay = Date.parse(data.days[0][0]), dayCount = (Date.parse(data.days.at(-1)[0]) - firstDay) / DAY + 1;
const dayWidth = () => Math.min((byId("days").clientWidth - LEFT) / dayCount, 110);
const dayAt = (event) =>
  data.days.find(([day]) => Date.parse(day) == firstDay + DAY * Math.floor((event.offsetX - LEFT) / dayWidth()));

function drawDays() {
  const [pen, room, y] = axes(byId("days"), Math.max(...data.days.map((row) => sum(row.slice(2)))), "kWh");
  const width = dayWidth(), margin = width > 4 ? width * 0.1 : 0;
  let free = 0;
  for (const [day, hours, ...kwh] of data.days) {
    const x = LEFT + ((Date.parse(day) - firstDay) / DAY) * width;
    pen.globalAlpha = hours < 22 ? 0.55 : 1;
    stack(pen, y, x + margin, width - 2 * margin, kwh);
    Object.assign(pen, { globalAlpha: 1, fillStyle: "#555" });
    if (x >= free && x + width / 2 < LEFT + room - 34) pen.fillText(day, x + width / 2, y(0) + 17), (free = x + 84);
  }
}

function drawTrace() {
  const canvas = byId("trace"), count = Math.max(canvas.clientWidth - LEFT, 1), scale = count / (view[1] - view[0]);
  const columns = Array.from({ length: count }, () => watts.map(() => 0)), samples = new Array(count).fill(0);
  times.forEach((time, row) => {
    const first = Math.floor((time - view[0]) * scale), end = Math.floor((time + data.stepMs - view[0]) * scale);
    for (let x = Math.max(first, 0); x < Math.min(Math.max(end, first + 1), count); x++) {
      watts.forEach((own, at) => (columns[x][at] += own[row]));
      samples[x]++;
    }
  });
  const means = columns.map((values, x) => values.map((value) => value / (samples[x] || 1)));
  const [pen, , y] = axes(canvas, Math.max(...means.map(sum)), "W");
  means.forEach((values, x) => stack(pen, y, LEFT + x, 1, values));
  const minutes = [1, 5, 10, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080, 43200, 129600, 525600, 5256000];
  const step = 6e4 * (minutes.find((n) => n * 6e4 * scale > 90) ?? minutes.at(-1));
  pen.fillStyle = "#555";
  for (let wall = Math.ceil((view[0] + offset(view[0])) / step) * step; wall - offset(wall) < view[1]; wall += step) {
    const [day, time] = new Date(wall).toISOString().split("T"), x = (wall - offset(wall) - view[0]) * scale;
    if (x < count - 34) pen.fillText(wall % DAY ? time.slice(0, 5) : day, LEFT + x, y(0) + 17);
  }
  byId("range").textContent = `${clock(view[0])} to ${clock(view[1])} (${data.zone})`;
}

function show(first, end) {
  const length = Math.min(Math.max(end - first, 20 * data.stepMs), whole[1] - whole[0]);
  first = Math.min(Math.max(first, whole[0]), whole[1] - length);
  view = [first, first + length];
  drawTrace();
}

function zoom(factor, share = 0.5) {
  const fixed = view[0] + share * (view[1] - view[0]);
  show(fixed - (fixed - view[0]) * factor, fixed + (view[1] - fixed) * factor);
}

function reveal(first, end) {
  show(first, end);
  byId("trace").scrollIntoView({ block: "center" });
}

function list() {
  const body = document.querySelector("#list tbody"), which = byId("which").value;
  body.replaceChildren();
  for (const [name, start, end, kwh] of data.activations.filter(([name]) => !which || name == which)) {
    const row = body.insertRow(), margin = Math.max(end - start, 6e5);
    const cells = [label(name), clock(start), ((end - start) / 6e4).toFixed(1), kwh.toFixed(3)];
    for (const [at, text] of [...cells, ...(data.price === null ? [] : [(kwh * data.price).toFixed(2)])].entries())
      Object.assign(row.insertCell(), { textContent: text, className: at < 2 ? "label" : "" });
    row.onclick = () => reveal(start - margin, end + margin);
  }
}

for (const legend of document.querySelectorAll(".legend"))
  data.names.forEach((name, at) => {
    const entry = legend.appendChild(document.createElement("span"));
    entry.appendChild(document.createElement("i")).style.background = data.colours[at];
    entry.append(label(name));
  });
byId("which").append(new Option("All appliances", ""), ...data.appliances.map((n) => new Option(label(n), n)));
byId("which").onchange = list;
byId("in").onclick = () => zoom(0.5);
byId("out").onclick = () => zoom(2);
byId("all").onclick = () => show(...whole);
byId("days").onpointermove = (event) => {
  const [day, hours, ...kwh] = dayAt(event) ?? [];
  const parts = kwh.map((value, at) => `${label(data.names[at])} ${value.toFixed(2)}`).join(", ");
  if (day) byId("day-hint").textContent = `${day}: ${sum(kwh).toFixed(2)} kWh in ${hours.toFixed(1)} h (${parts})`;
};
byId("days").onclick = (event) => {
  const wall = Date.parse(dayAt(event)?.[0]);
  if (!isNaN(wall)) reveal(wall - offset(wall), wall - offset(wall) + DAY);
};
byId("trace").onwheel = (event) => {
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : 0.8, Math.max(event.offsetX - LEFT, 0) / (event.target.clientWidth - LEFT));
};
byId("trace").onpointermove = (event) => {
  const moved = (event.movementX * (view[1] - view[0])) / (event.target.clientWidth - LEFT);
  if (event.buttons) show(view[0] - moved, view[1] - moved);
};
(onresize = () => (drawDays(), drawTrace()))();
list();
