import { h, painter, svg } from "./dom.js";
import { get } from "./rest.js";
import { count, empty, narrow } from "./widgets.js";

/** @param {number} amount */
const dollars = (amount) => amount.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: amount < 0.1 ? 4 : 2 });
/** @param {number} amount */
const compact = (amount) => amount.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {TaskView} view */
export async function spendingTab(view) {
  const content = h("div", "stack");
  const paint = painter(content);
  const figure = (/** @type {string} */ label, /** @type {Child} */ value) => h("div", "card padded", h("dt", "muted", label), h("dd", "", value));
  let draw = () => {};
  narrow.addEventListener("change", () => draw(), { signal: view.signal });
  await view.watch(async () => {
    /** @type {Spending} */
    const { spent, budget, series } = await get(`${view.route}/spending`, view.signal);
    const left = [budget?.cost_left != null && dollars(budget.cost_left), budget?.tokens_left != null && `${compact(budget.tokens_left)} tokens`].filter(Boolean);
    draw = () => paint([spent, budget, series, narrow.matches], () => [
      h("dl", "figures", figure("Cost", dollars(spent.cost)), figure("Tokens", compact(spent.tokens)), figure("Runs", spent.runs), figure("Budget left", left.join(", ") || "No limit")),
      spent.unpriced_tokens > 0 && h("p", "muted", `The cost leaves out ${count(spent.unpriced_tokens, "token")} of models with no known price.`),
      !series?.length ? empty("Nothing spent", "Requests to models are counted here as they happen.")
        : h("div", "charts", chart("Cost so far", series, "cost_usd", dollars), chart("Tokens so far", series, "tokens", compact)),
    ]);
    draw();
  });
  return content;
}

/** Draws a running total over time.
 * @param {string} title @param {Charge[]} series @param {"cost_usd" | "tokens"} key @param {(amount: number) => string} format */
function chart(title, series, key, format) {
  const width = narrow.matches ? 340 : 560, left = 56, right = width - 8, top = 12, bottom = 210;
  const total = series.reduce((sum, charge) => sum + charge[key], 0);
  if (total <= 0) return null;
  const unit = 10 ** Math.floor(Math.log10(total / 4));
  const tick = unit * ([1, 2, 5].find((factor) => factor * unit * 4 >= total) ?? 10), ticks = Math.ceil(total / tick);
  const [start, end] = [series[0], series[series.length - 1]].map(({ time }) => Date.parse(time));
  const x = (/** @type {string} */ time) => left + 8 + ((Date.parse(time) - start) / (end - start || 1)) * (right - left - 24);
  const y = (/** @type {number} */ amount) => bottom - (amount / (tick * ticks)) * (bottom - top);
  const clock = (/** @type {number} */ time) => new Date(time).toLocaleString(undefined, end - start > 864e5 ? { dateStyle: "medium" } : { timeStyle: "medium" });
  let sum = 0;
  const line = `M${left} ${bottom}${series.map((charge) => `H${x(charge.time)}V${y((sum += charge[key]))}`).join("")}H${right}`;
  return h("figure", "card padded", h("figcaption", "", title),
    svg("svg", { viewBox: `0 0 ${width} ${bottom + 26}`, role: "img", "aria-label": `${title}: ${format(total)}` },
      Array.from({ length: ticks + 1 }, (_, i) => [
        svg("path", { class: "grid", d: `M${left} ${y(i * tick)}H${right}` }), svg("text", { x: left - 8, y: y(i * tick) + 4, "text-anchor": "end" }, format(i * tick)),
      ]),
      svg("path", { class: "area", d: `${line}V${bottom}Z` }), svg("path", { class: "line", d: line }),
      svg("text", { x: left, y: bottom + 20 }, clock(start)), svg("text", { x: right, y: bottom + 20, "text-anchor": "end" }, clock(end))));
}
