// Draws the charts that page.py describes. Names reach the page only as text nodes or on a canvas.
"use strict";

const INK = "#222222";
const UNPICKED_PANELS = 2;
// Matplotlib's markers, as the nearest of Chart.js's point styles and a rotation.
const MARKERS = {
  "^": ["triangle", 0], ">": ["triangle", 90], v: ["triangle", 180], "<": ["triangle", 270],
  s: ["rect", 0], D: ["rectRot", 0], P: ["cross", 0], X: ["crossRot", 0], p: ["rectRounded", 0],
  "*": ["star", 0], d: ["rectRot", 0], h: ["rectRounded", 45],
};

const unique = (values) => [...new Set(values)];
const kernels = new Map(
  JSON.parse(document.getElementById("kernels").textContent).map((each) => [each.name, each]),
);
const labelOf = ({ kernel }) => kernel + (kernels.get(kernel).inexact ? " (inexact)" : "");

function format(value) {
  if (typeof value !== "number") return value;
  if (value !== 0 && Math.abs(value) < 1e-3) return Number(value.toPrecision(3)).toExponential();
  return value.toLocaleString("en-US", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

function dataset(chart, series, y) {
  const kernel = kernels.get(series.kernel);
  const [pointStyle, rotation] = MARKERS[kernel.marker] ?? ["circle", 0];
  const crowded = chart.mark === "lines" && series.stale.length > 20;
  const radius = crowded ? 2 : 5;
  return {
    series,
    label: labelOf(series),
    data: series.stale.map((_, i) => ({ x: series.columns[chart.x.key][i], y: series.columns[y.key][i] })),
    borderColor: kernel.color,
    backgroundColor: series.stale.map((stale) => kernel.color + (stale ? "44" : "")),
    pointBorderColor: series.stale.map((stale) => kernel.color + (stale ? "77" : "")),
    borderWidth: 2,
    showLine: chart.mark === "lines",
    pointStyle,
    rotation,
    pointRadius: radius,
    pointHoverRadius: radius + 2,
    grouped: false,
    clip: false,
  };
}

// A short range gets more ticks than the powers of ten, or it might have none.
function logarithmicTicks(low, high) {
  const steps = high / low > 300 ? [1] : high / low > 8 ? [1, 2, 5] : [1, 1.2, 1.5, 2, 3, 4, 5, 6, 7, 8, 9];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
    ticks.push(...steps.map((step) => Number(`${step}e${power}`)));
  }
  return ticks.filter((tick) => low <= tick && tick <= high);
}

// `values` are those of every panel, so that cards can be compared by eye.
function scale(axis, values, roomForLabels) {
  if (axis.scale === "category") {
    return { type: "category", labels: unique(values), offset: true, ticks: { autoSkip: false } };
  }
  const text = axis.key + (axis.dashed_at === null ? "" : ` (dashed: ${axis.dashed_at})`);
  const numbers = [...values, axis.dashed_at].filter((value) => value !== null);
  const low = numbers.reduce((a, b) => Math.min(a, b));
  const high = numbers.reduce((a, b) => Math.max(a, b));
  const common = { type: axis.scale, title: { display: true, text }, ticks: { callback: format, maxRotation: 0, autoSkipPadding: 10 } };
  if (axis.scale === "linear") {
    return { ...common, min: 0, suggestedMax: high * (roomForLabels ? 1.3 : 1) };
  }
  const margin = Math.max(1.15, (high / low) ** 0.06);
  const [min, max] = [low / margin, high * margin];
  const ticks = axis.ticks_at_points ? unique(values).sort((a, b) => a - b) : logarithmicTicks(min, max);
  const afterBuildTicks = (built) => { built.ticks = ticks.map((value) => ({ value })); };
  return { ...common, min, max, afterBuildTicks };
}

function annotations(y) {
  function beforeDatasetsDraw({ ctx, chartArea: area, scales }) {
    ctx.save();
    Object.assign(ctx, { strokeStyle: INK, lineWidth: 1 }).setLineDash([4, 3]);
    ctx.beginPath();
    if (y.dashed_at !== null) {
      ctx.moveTo(area.left, scales.y.getPixelForValue(y.dashed_at));
      ctx.lineTo(area.right, scales.y.getPixelForValue(y.dashed_at));
    }
    ctx.stroke();
    ctx.restore();
  }
  function afterDatasetDraw({ ctx, data, width }, { index, meta }) {
    const { bar_label: label, stale, kernel } = data.datasets[index].series;
    if (!label) return;
    ctx.save();
    Object.assign(ctx, { fillStyle: INK, font: `12px ${Chart.defaults.font.family}`, textBaseline: "middle" });
    const text = label + (kernels.get(kernel).inexact ? " (inexact)" : "") + (stale[0] ? " (stale)" : "");
    ctx.fillText(text, Math.min(meta.data[0].x + 4, width - ctx.measureText(text).width), meta.data[0].y);
    ctx.restore();
  }
  return { id: "annotations", beforeDatasetsDraw, afterDatasetDraw };
}

// As an element, because Chart.js's own tooltip cannot wrap, and is cut off at the canvas's edge.
function showTooltip({ chart, tooltip }) {
  const plot = chart.canvas.parentElement;
  plot.querySelector(".tooltip")?.remove();
  if (!tooltip.opacity) return;
  const { dataset: { series, label }, dataIndex, element: point } = tooltip.dataPoints[0];
  const lines = Object.entries(series.columns)
    .filter(([key, values]) => key !== "Kernel" && values[dataIndex] !== null)
    .map(([key, values]) => `${key}: ${format(values[dataIndex])}`);
  if (series.stale[dataIndex]) lines.push("Stale: the kernel has changed since");
  const rows = [`${label}: ${kernels.get(series.kernel).title}`, ...lines].map((line) => element("div", {}, line));
  const box = plot.appendChild(element("div", { className: "tooltip", role: "tooltip" }, ...rows));
  const left = Math.max(0, Math.min(point.x - box.offsetWidth / 2, plot.clientWidth - box.offsetWidth));
  const fitsBelow = plot.getBoundingClientRect().top + point.y + box.offsetHeight + 16 < innerHeight;
  box.style.translate = `${left}px ${fitsBelow ? point.y + 16 : point.y - box.offsetHeight - 16}px`;
}

function drawPanel(parent, chart, y, own, everyCards) {
  const bars = chart.mark === "bars";
  const values = (axis) => everyCards.flatMap((series) => series.columns[axis.key]);
  const stale = own.some((series) => series.stale.includes(true));
  const title = own[0].panel;
  const note = stale ? [element("small", {}, " pale marks are stale")] : [];
  const canvas = element("canvas", { role: "img", ariaLabel: `${chart.title}: ${title}` });
  const plot = element("div", { className: "plot" }, canvas);
  const height = y.scale === "category" ? 26 * unique(values(y)).length + 70 : 380;
  plot.style.height = `${Math.max(height, 180)}px`;
  parent.append(element("div", {}, element("h4", {}, title, ...note), plot));
  return new Chart(canvas, {
    type: bars ? "bar" : "scatter",
    data: { datasets: own.map((series) => dataset(chart, series, y)) },
    plugins: [annotations(y)],
    options: {
      layout: { padding: { right: bars ? 12 : 0 } },
      indexAxis: bars ? "y" : "x",
      interaction: { mode: "nearest", intersect: false, axis: bars ? "y" : "xy" },
      scales: { x: scale(chart.x, values(chart.x), bars), y: scale(y, values(y)) },
      plugins: {
        tooltip: { enabled: false, external: showTooltip },
        legend: { display: !bars, position: "bottom", onClick: null, labels: { usePointStyle: true, boxHeight: 7 } },
      },
    },
  });
}

// The same values for a keyboard, a screen reader or the clipboard.
function valuesTable(shown) {
  const keys = unique(shown.flatMap((series) => Object.keys(series.columns))).filter((key) => key !== "Kernel");
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, format(cell) ?? "")));
  const rows = shown.flatMap((series) => series.stale.map((stale, i) => line("td", [
    labelOf(series) + (stale ? " (stale)" : ""), series.panel, ...keys.map((key) => series.columns[key]?.[i]),
  ])));
  return element("table", {}, element("thead", {}, line("th", ["Kernel", "Card", ...keys])), element("tbody", {}, ...rows));
}

function menu(chart, ariaLabel, choices, least = 2) {
  const options = choices.map((choice) => new Option(choice, choice));
  const name = `${chart.name}.${ariaLabel.toLowerCase()}`;
  return element("select", { name, ariaLabel, autocomplete: "off", hidden: choices.length < least }, ...options);
}

// With the figure of its name, or after the analysis if no page shows that.
function place(figure, { name }) {
  const image = all("img").find((each) => each.dataset.source === `figures/${name}.svg`);
  if (image) {
    const paragraph = image.parentElement;
    paragraph.after(figure);
    figure.append(element("details", {}, element("summary", {}, "The static figure"), image));
    if (!paragraph.hasChildNodes()) paragraph.remove();
  } else {
    document.getElementById("more-charts").append(figure);
    for (const each of all('#more-charts, [href="#more-charts"]')) each.hidden = false;
  }
}

// Returns the function that draws it for what is picked.
function mount(chart) {
  const ys = chart.ys.filter((y) => chart.series.some((series) => y.key in series.columns));
  const type = menu(chart, "Type", unique(chart.series.map((series) => series.dtype)), 1);
  const view = menu(chart, "Size", unique(chart.series.map((series) => series.view)));
  const quantity = menu(chart, "Quantity", ys.map((y) => y.key));
  const panels = element("div", { className: "panels" });
  const box = element("div", { className: "scrolls", tabIndex: 0 });
  const values = element("details", { className: "values" }, element("summary", {}, "The values"), box);
  const caption = element("figcaption", {}, element("strong", {}, chart.title, permalink(`chart-${chart.name}`)), type, view, quantity);
  place(element("figure", { id: `chart-${chart.name}` }, caption, panels, values), chart);
  let drawn = [], shown = [], drawnFor = null;
  const tabulate = () => box.replaceChildren(values.open ? valuesTable(shown) : "");
  values.addEventListener("toggle", tabulate);

  return function draw() {
    const [cards, names, y] = [picked("card"), picked("kernel"), ys[quantity.selectedIndex]];
    const wanted = JSON.stringify([cards, names, type.value, view.value, y.key]);
    if (wanted === drawnFor) return;
    drawnFor = wanted;
    const order = [...kernels.keys()];
    const found = chart.series
      .filter((series) => series.dtype === type.value && series.view === view.value)
      .filter((series) => chart.x.key in series.columns && y.key in series.columns)
      .filter((series) => (names.length ? names.includes(series.kernel) : !series.on_request))
      .filter((series) => !cards.length || cards.includes(series.gpu));
    const gpus = unique(found.map((series) => series.gpu));
    const byCard = gpus.slice(0, cards.length || UNPICKED_PANELS).map((gpu) => found
      .filter((series) => series.gpu === gpu)
      .sort((a, b) => order.indexOf(a.kernel) - order.indexOf(b.kernel)));
    shown = byCard.flat();
    drawn.forEach((each) => each.destroy());
    panels.replaceChildren(shown.length ? "" : "This chart has none of what is picked.");
    drawn = byCard.map((own) => drawPanel(panels, chart, y, own, shown));
    if (gpus.length > byCard.length) {
      panels.append(element("small", {}, `Cards not shown: ${gpus.length - byCard.length}. Pick any under "Cards and kernels".`));
    }
    values.hidden = !shown.length;
    tabulate();
  };
}

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: INK, locale: "en-US" });
Chart.defaults.devicePixelRatio = Math.max(2, devicePixelRatio); // or it is blurred in print
followers.push(...all("script.chart").map((script) => mount(JSON.parse(script.textContent))));
