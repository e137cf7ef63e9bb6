"use strict";
// Users' text only ever goes into text nodes. A row's working is built when it is opened.

const AT_A_TIME = 50;
const BLUE = "#0072b2", GREEN = "#007a5a", RED = "#b84a00", GREY = "#5c5c5c";
const REASONS = {
  failed: ["no order", "No order could be worked out."],
  degraded: ["model missing", "A model that counts was left out."],
  flagged: ["models disagree", "The models disagree, and some would order a different amount."],
  targets_split: ["risk disputed", "The models differ on how much stock is safe."],
  runs_out: ["runs out first", "Stock is likely to run out before this order can arrive. Try to hurry a delivery."],
  large_minimum: ["large minimum", "The minimum or the pack is several times what is needed."],
  max_stock: ["cut by max stock", "The order was cut to keep within the maximum stock."],
  stale: ["old forecast", "The forecast is not the newest, so its first steps have passed."],
  no_recent_sale: ["no recent sale", "The item has not sold lately. Check that it is still wanted."],
};

const byId = (id) => document.getElementById(id);
const list = byId("orders");
const rows = JSON.parse(byId("rows").textContent);
const detailNames = JSON.parse(list.dataset.details);
const texts = rows.map((row) => [row.name, ...row.details].join(" ").toLowerCase());
let matches = [];

const exact = (value) => value.toLocaleString("en", { maximumFractionDigits: 6 });
const money = (value) => value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const about = (value) => (value + 0).toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 10 ? 1 : 0 });
const percent = (share) => share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
const reasonsOf = (row) => (row.review_reasons ? row.review_reasons.split(";") : []);

function html(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const label = (x, y, text, more = {}) => svg("text", { x, y, fill: GREY, ...more }, text);
const line = (x1, y1, x2, y2, stroke, more = {}) => svg("line", { x1, y1, x2, y2, stroke, ...more });
const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);

function sentences(row) {
  const { picture } = row;
  const due = row.due ? `on ${row.due}` : `at step ${row.due_step}`;
  const coming = picture.arrivals.reduce((sum, units) => sum + units, 0);
  const held = picture.stock < 0 ? `You owe ${exact(-picture.stock)}` : `You have ${exact(picture.stock)} in stock`;
  const need = row.target - row.position;
  const rounded = row.order_quantity > Math.ceil(need) ? ", raised to the minimum or to whole packs" : "";
  const waiting = row.stock_at_arrival < 0 ? `${about(-row.stock_at_arrival)} owed` : `${about(row.stock_at_arrival)} left`;
  const [low, middle, high] = picture.demand;
  return [
    `Over the ${picture.arrivals.length > 1 ? `${picture.arrivals.length} steps` : "one step"} until the next order arrives, demand should be about ${about(middle)}, most likely ${about(low)} to ${about(high)}.`,
    `${held}, with ${coming ? exact(coming) : "nothing"} on its way.`,
    row.arriving_after_cover > 0 && `Another ${exact(row.arriving_after_cover)} come too late to count.`,
    `To get through ${percent(row.service_level)} of cycles without a shortage, stock and orders must reach ${about(row.target)}, the target.`,
    row.unmet === "lost" && row.due_step > 1 && "Sales that are lost before the order arrives are not ordered for.",
    row.order_quantity > 0
      ? `That leaves ${about(need)} to buy${rounded}: order ${exact(row.order_quantity)}, due ${due}${row.order_value == null ? "" : `, for ${money(row.order_value)}`}.`
      : need >= 1 ? `That leaves ${about(need)} to buy, but there is no room for an order.` : "You have enough, so there is nothing to order.",
    row.due_step > 1 && `By the time that an order could arrive, expect ${waiting}. The chance of running out before then is ${percent(row.chance_out_before_arrival)}.`,
    `After that, expect on average ${about(row.expected_shortage)} short and ${about(row.expected_leftover)} left over.`,
    row.assumed && `Not given, and so assumed: ${row.assumed.replaceAll(";", ", ")}.`,
    row.excluded && `Left out: ${row.excluded.replaceAll(";", ", ")}.`,
    row.repaired && `Crossed quantiles were put in order for ${row.repaired.replaceAll(";", ", ")}.`,
  ];
}

function stockChart(row) {
  const { stock, arrivals, quiet, usual, busy } = row.picture;
  const steps = arrivals.length, orderAt = Math.min(row.due_step, steps) - 1;
  const received = arrivals.map((units, step) => units + (step === orderAt ? row.order_quantity : 0));
  // Stock jumps as a step starts, and then falls to where it ends.
  const path = (ends) => [[0, stock], ...ends.flatMap((end, step) => [[step, (step ? ends[step - 1] : stock) + received[step]], [step + 1, end]])];
  const heights = [...path(quiet), ...path(busy)].map(([, units]) => units).concat(0, row.target);
  const bottom = Math.min(...heights), top = Math.max(...heights);
  const x = scale(0, steps, 44, 352), y = scale(bottom, top, 170, 22);
  const points = (pairs) => pairs.map(([step, units]) => `${x(step)},${y(units)}`).join(" ");
  const chart = svg("svg", { viewBox: "0 0 360 208", role: "img", "aria-label": "Projected stock" },
    svg("polygon", { points: points([...path(quiet), ...path(busy).reverse()]), fill: BLUE, opacity: 0.15 }),
    line(44, y(0), 352, y(0), "#222"),
    line(44, y(row.target), 352, y(row.target), RED, { "stroke-dasharray": "5 4" }),
    label(352, y(row.target) - 5, `target ${about(row.target)}`, { "text-anchor": "end", fill: RED }),
    svg("polyline", { points: points(path(usual)), fill: "none", stroke: BLUE, "stroke-width": 2 }),
    label(40, y(0) + 4, "0", { "text-anchor": "end" }),
    label(44, 204, "today"),
    label(352, 204, `end of step ${steps}`, { "text-anchor": "end" }));
  for (const end of [bottom, top]) {
    if (Math.abs(y(end) - y(0)) > 14) chart.append(label(40, y(end) + 4, about(end), { "text-anchor": "end" }));
  }
  let free = 0;
  received.forEach((units, step) => {
    if (!units) return;
    const isOurs = step === orderAt && row.order_quantity > 0, fill = isOurs ? RED : GREEN;
    const words = isOurs ? `${arrivals[step] ? `+${about(arrivals[step])}, ` : ""}order +${about(row.order_quantity)}` : `+${about(units)}`;
    chart.append(svg("path", { d: `M${x(step)} 174l-4 7h8z`, fill }, svg("title", {}, words)));
    if (x(step) < free) return;
    chart.append(label(Math.min(x(step) - 4, 356 - 6.5 * words.length), 192, words, { fill }));
    free = x(step) + 7 * words.length;
  });
  return chart;
}

function membersChart(row) {
  const bars = [...row.picture.members.map((each) => [each.name, each.band, each.order]), ["combined", row.picture.demand, row.order_quantity]];
  const ends = bars.flatMap(([, band]) => band);
  const x = scale(Math.min(...ends), Math.max(...ends), 8, 352);
  const chart = svg("svg", { viewBox: `0 0 360 ${bars.length * 32 + 2}`, role: "img", "aria-label": "Demand by model" });
  bars.forEach(([name, [low, middle, high], order], place) => {
    const y = place * 32 + 22, isLast = place === bars.length - 1;
    const shown = name.length > 24 ? `${name.slice(0, 11)}…${name.slice(-12)}` : name;
    const weight = { fill: "#222", "font-weight": isLast ? 700 : 400 };
    chart.append(
      label(0, y - 9, shown, weight),
      label(360, y - 9, `${about(low)} to ${about(high)} · orders ${exact(order)}`, { "text-anchor": "end" }),
      line(x(low), y, x(high), y, isLast ? "#222" : BLUE, { "stroke-width": 7, opacity: 0.55 }),
      svg("circle", { cx: x(middle), cy: y, r: 3.5, fill: "#fff", stroke: "#222" }));
  });
  return chart;
}

function working(row) {
  const bullets = (lines) => html("ul", "", ...lines.filter(Boolean).map((text) => html("li", "", text)));
  const details = row.details.map((text, place) => text && `${detailNames[place]}: ${text}`).filter(Boolean);
  const words = html("div", "", ...reasonsOf(row).map((reason) => html("p", "", html("b", "", REASONS[reason][1]))));
  words.append(row.error ? html("p", "", row.error) : bullets(sentences(row)), html("p", "about", details.join(" · ")));
  if (row.error) return html("div", "working", words);
  const charts = html("div", "",
    html("h3", "", "Stock, with this order"), html("small", "", "The band runs from quiet demand (p10) to busy (p90)."), stockChart(row),
    html("h3", "", "Demand by each model"), html("small", "", "Bars run from p10 to p90, with a dot at the median."), membersChart(row));
  return html("div", "working", words, charts);
}

function entry(row) {
  const described = row.details.slice(0, Number(list.dataset.described)).filter(Boolean).slice(0, 3).join(" · ");
  const tags = reasonsOf(row).map((reason) => html("span", "tag", REASONS[reason][0]));
  const summary = html("summary", "",
    html("span", "", String(row.priority)),
    html("span", "", html("b", "", row.name || "the item"), html("small", "", described), ...tags),
    html("b", "", row.error ? "-" : exact(row.order_quantity)),
    html("span", "", row.error ? "-" : about(row.at_stake)));
  const node = html("details", "order", summary);
  node.addEventListener("toggle", () => node.append(working(row)), { once: true });
  return node;
}

function showMore() {
  const shown = list.childElementCount;
  list.append(...matches.slice(shown, shown + AT_A_TIME).map(entry));
  byId("more").hidden = list.childElementCount >= matches.length;
}

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/), onlyReview = byId("to-review").checked;
  matches = rows.filter((row, place) => (!onlyReview || row.review_reasons) && words.every((word) => texts[place].includes(word)));
  byId("found").textContent = `${exact(matches.length)} of ${exact(rows.length)}`;
  list.replaceChildren();
  showMore();
}

byId("search").addEventListener("input", search);
byId("to-review").addEventListener("change", search);
byId("more").addEventListener("click", showMore);
search();
