import { key } from "../api.js";
import { h, place } from "../dom.js";
import { field, notice, withCode } from "../widgets.js";

/** An interval that closes in on its answer, as an ornament. */
function emblem() {
  const step = ([at, half]) =>
    place(h("div.track", h("i.whisker"), h("i.band"), h("i.dot")), {
      at,
      from: at - half,
      to: at + half,
      low: at - 1.65 * half,
      high: at + 1.65 * half,
    });
  return h(
    "div.emblem",
    { "aria-hidden": "true" },
    [
      [0.5, 0.3],
      [0.58, 0.22],
      [0.69, 0.16],
      [0.66, 0.11],
      [0.72, 0.075],
    ].map(step),
  );
}

export function signIn(error, proceed) {
  const input = h("input", { type: "password", required: true, pattern: ".*\\S.*", autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    key.set(input.value);
    proceed(event);
  };
  return h(
    "div.welcome",
    h("div", emblem(), h("h1", "Recommendations that say how sure they are.")),
    h(
      "form.card.stack",
      { onsubmit },
      h("h2", "Sign in"),
      error && notice(error.message),
      field("API key", input),
      h("button.button.primary", "Sign in"),
      h(
        "p.note",
        withCode(
          "Use the key that `priorly serve` printed when it first started; the demo prints a new one each time. " +
            "Outside the demo, `priorly keys create` makes more, when run with the server’s folder and settings. " +
            "The key stays in this tab until you close it.",
        ),
      ),
    ),
  );
}
