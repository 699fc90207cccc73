// One request: its figures, why it missed the cache, and what was changed for its model.

import { bar, element, name } from "./dom.js";
import * as format from "./format.js";
import { cost, outcomeBadge, sentence } from "./requests.js";
import { link } from "./state.js";

// In the order in which a cache reads them.
const PARTS = ["model", "tools", "instructions", "options", "turns"];

export function describeRequest(request) {
  return element(
    "div",
    {},
    element("p.subject", {}, name(request.model ?? request.asked_for ?? "No model"), outcomeBadge(request)),
    element("p.quiet", {}, format.moment(request.started)),
    terms("dl.tiles", {
      Cost: cost(request),
      "First token": format.duration(request.first_output_seconds),
      "Whole time": format.duration(request.seconds),
      "Tokens out": format.count(request.output_tokens),
    }),
    request.estimated && element("p.quiet", {}, "The provider reported no final usage, so the tokens and the cost are estimates."),
    request.cache && cacheSection(request),
    request.model && changesSection(request),
    section(
      "Details",
      terms("dl.facts", {
        Key: request.caller,
        "Asked for": request.asked_for,
        Route: request.route,
        Protocol: request.protocol + (request.model ? (request.translated ? ", translated" : ", passed through") : ""),
        "HTTP status": request.status?.toString(),
        Conversation: request.conversation,
        Id: request.id,
      }),
    ),
    request.content && section("Content", text("Request", request.content.request), text("Reply", request.content.reply)),
  );
}

function cacheSection(request) {
  const { is_hit: isHit, previous, causes } = request.cache;
  const read = request.cache_read_tokens;
  const written = request.cache_write_tokens;
  const kinds = [
    ["read", "read from the cache", read],
    ["written", "written to the cache", written],
    ["fresh", "not cached", request.input_tokens - read - written],
  ].filter(([, , tokens]) => tokens > 0);
  const part = (which) => {
    const differs = causes.some((cause) => cause.part === which);
    return element(differs ? "li.differs" : "li", {}, sentence(which), element("b", {}, differs ? "Changed" : "Same"));
  };
  return section(
    isHit ? "It hit the cache" : "Why it missed the cache",
    ...causes.map((cause) => element("p.cause", {}, cause.explanation)),
    previous && !isHit && element("ol.parts", { "aria-label": "Compared with the request before" }, ...PARTS.map(part)),
    element("div.meter", {}, ...kinds.map(([kind, , tokens]) => bar(kind, tokens / request.input_tokens))),
    element(
      "ul.legend",
      {},
      ...kinds.map(([kind, label, tokens]) => element("li", {}, element(`i.${kind}`), `${format.plural(tokens, "token")} ${label}`)),
    ),
    previous &&
      element(
        "p.quiet",
        {},
        "Compared with ",
        link("previous", { request: previous.id }, {}, `the request of ${format.moment(previous.started)}`),
        ".",
      ),
  );
}

function describeFailure({ error, input_tokens: input, output_tokens: output, cost: dollars }) {
  const failed = `It failed: ${sentence(error).toLowerCase()}.`;
  if (input === null) return failed;
  const price = dollars === null ? "" : `, which cost another ${format.exactDollars(dollars)}`;
  return `${failed} By then it had used ${format.plural(input + output, "token")}${price}.`;
}

function changesSection({ changes, failures }) {
  const item = (title, place, reason) => element("li", {}, element("b", {}, title), element("code", {}, name(place)), element("p", {}, reason));
  const items = [
    ...failures.map((failure) => item("Fell back from", failure.model, describeFailure(failure))),
    ...changes.map((change) => item(sentence(change.kind), change.path, change.reason)),
  ];
  return section(
    "What was changed, and why",
    items.length ? element("ul.changes", {}, ...items) : element("p.quiet", {}, "Nothing had to be changed for this model."),
  );
}

function section(title, ...children) {
  return element("section", {}, element("h3", {}, title), ...children);
}

function terms(tag, values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return element(tag, {}, ...given.map(([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value))));
}

function text(title, content) {
  return content && element("details", {}, element("summary", {}, title), element("pre", { tabindex: "0" }, content));
}
