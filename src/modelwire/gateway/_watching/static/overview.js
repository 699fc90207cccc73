// The controls, the five charts, and the sums by key and by model.

import { Chart } from "./chart.js";
import { bar, byId, element, name, update } from "./dom.js";
import * as format from "./format.js";
import { link, RANGES, state } from "./state.js";

const MEASURES = [
  {
    id: "spend",
    title: "Spend",
    value: format.spend,
    text: format.dollars,
    tick: format.roundDollars,
    note: (figures) =>
      figures.unpriced
        ? `Leaves out ${format.plural(figures.unpriced, "request")} with no known price`
        : `${format.compact(figures.input_tokens)} tokens in, ${format.compact(figures.output_tokens)} out`,
  },
  {
    id: "traffic",
    title: "Requests",
    value: (figures) => figures.requests,
    text: format.count,
    tick: format.compact,
    isWhole: true,
    note: (figures) => `${figures.cancelled ? format.count(figures.cancelled) : "None"} cancelled by the client`,
  },
  {
    id: "errors",
    title: "Errors",
    value: (figures) => figures.errors,
    text: format.count,
    tick: format.compact,
    isWhole: true,
    note: (figures) => `${format.finePercent(figures.errors / (figures.requests || 1))} of requests`,
  },
  {
    id: "waiting",
    title: "Time to first token",
    value: (figures) => figures.first_token_median,
    upper: (figures) => figures.first_token_p95,
    text: format.roughDuration,
    tick: format.duration,
    isLine: true,
    note: (figures) =>
      figures.first_token_p95 === null
        ? "No streamed replies"
        : `Median; 95% within ${format.roughDuration(figures.first_token_p95)} (dashed)`,
  },
  {
    id: "cache",
    title: "Cache hit rate",
    value: (figures) => figures.cache_hit_rate,
    text: format.percent,
    tick: format.percent,
    most: 1,
    isLine: true,
    note: (figures) => `${format.compact(figures.cache_read_tokens)} of ${format.compact(figures.input_tokens)} input tokens`,
  },
];

const charts = MEASURES.map((measure) => new Chart(measure));
byId("charts").append(...charts.map((chart) => chart.card));

export function showControls() {
  const now = state();
  const segment = (text, changes, isCurrent) => link(text, changes, { "aria-current": isCurrent && "true" }, text);
  update(byId("ranges"), ...Object.entries(RANGES).map(([range, text]) => segment(text, { range }, range === now.range)));
  update(
    byId("outcomes"),
    segment("All", { errors: null, before: null }, !now.errors),
    segment("Errors", { errors: "only", before: null }, now.errors),
  );
  const chip = (field) =>
    now[field] &&
    link(
      field,
      { [field]: null, before: null },
      { class: "chip", "aria-label": `Remove the filter by ${field}: ${now[field]}` },
      element("span.quiet", {}, field),
      name(now[field]),
      element("span", {}, "×"),
    );
  update(byId("filters"), chip("key"), chip("model"));
}

export function showOverview(overview) {
  for (const chart of charts) chart.show(overview);
  update(byId("keys"), groupTable("key", overview.keys, "No valid key"));
  update(byId("models"), groupTable("model", overview.models, "Reached no model"));
}

function groupTable(field, groups, nameless) {
  if (!groups.length) return element("p.nothing", {}, "No requests in this time. Try a longer range.");
  const size = groups[0].cost ? (group) => group.cost : (group) => group.requests;
  const heading = (text) => element("th.number", {}, text);
  const row = (group) =>
    element(
      "tr",
      {},
      element(
        "td.named",
        {},
        group.name
          ? link(group.name, { [field]: group.name, before: null }, {}, name(group.name))
          : element("span.quiet", {}, nameless),
        bar("share", size(group) / size(groups[0])),
      ),
      element("td.number", {}, format.count(group.requests)),
      element("td.number", {}, format.percent(group.cache_hit_rate)),
      element("td.number", {}, format.dollars(format.spend(group))),
    );
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, element("th", {}, "Name"), ...["Requests", "Cached", "Spend"].map(heading))),
    element("tbody", {}, ...groups.map(row)),
  );
}
