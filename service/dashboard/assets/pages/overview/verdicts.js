// Whether the live model works, in sentences, each against the plain baseline.

import { h } from "../../dom.js";
import { fixed, percent, plural } from "../../format.js";
import { Scale } from "../../scale.js";
import { card, withCode } from "../../widgets.js";

/** A smaller difference from the baseline is called none. */
const SLIGHT = 0.01;
/** Errors within this share of those that were stated make the confidence true. */
const TRUE_ENOUGH = 0.12;
/** With fewer held-out ratings or lists, a verdict is only a rough guide. */
const ENOUGH = 200;

const verdict = (tone, title, ...text) => h(`li.${tone}`, h("h3", title), h("p", text));

/** How many times the chance that popularity gives a held-out pick the model gives it, as a geometric mean. */
export const pickGain = (picks) =>
  picks?.log_loss == null ? null : Math.exp(picks.popularity_log_loss - picks.log_loss);

function hits({ hit_rate, popularity_hit_rate, tested_lists }) {
  const lead = hit_rate - popularity_hit_rate;
  return verdict(
    lead > SLIGHT ? "good" : "doubtful",
    `Lists ${lead > SLIGHT ? "beat" : lead < -SLIGHT ? "trail" : "match"} the best-sellers`,
    ["The next new item that a user picks is in their top ten ", h("b", `${percent(hit_rate)} of the time`), ". "],
    `With the ten most popular, it is ${percent(popularity_hit_rate)}.`,
    tested_lists < ENOUGH && ` This rests on only ${plural(tested_lists, "list")}, so it is a rough guide.`,
  );
}

function lists(picks) {
  if (!picks?.personal) {
    const text = "Everyone is offered what is popular. Lists become personal once users’ picks show a pattern.";
    return verdict("doubtful", "Lists are not personal yet", text);
  }
  if (picks.hit_rate != null) return hits(picks);
  if (pickGain(picks) === null) return verdict("unknown", "Lists were not tested", "The next training tests them.");
  return verdict(
    pickGain(picks) > 1 + SLIGHT ? "good" : "doubtful",
    pickGain(picks) > 1 + SLIGHT ? "Lists beat the best-sellers" : "Lists match the best-sellers",
    "What a user picks next is typically given ",
    h("b", `${fixed(1)(pickGain(picks))} times`),
    " the chance that popularity alone gives it.",
  );
}

function closeness(scale, held_out, baseline) {
  const gain = baseline.mae > 0 ? 1 - held_out.mae / baseline.mae : 0;
  const [tone, verb] = gain > SLIGHT ? ["good", "beat"] : ["doubtful", gain < -SLIGHT ? "trail" : "match"];
  return verdict(
    tone,
    `Predictions ${verb} plain averages`,
    ["A predicted rating is off by ", h("b", scale.distance(held_out.mae)), " on average. "],
    `Guessing from each user’s and each item’s average is off by ${scale.format(baseline.mae)}.`,
    held_out.ratings < ENOUGH && ` This rests on only ${plural(held_out.ratings, "rating")}, so it is a rough guide.`,
  );
}

/** How real errors compare with the stated ones, as the end of a sentence. */
function againstStated(varianceRatio) {
  const excess = Math.sqrt(varianceRatio) - 1;
  if (Math.abs(excess) <= TRUE_ENOUGH) return { excess: 0, words: "about as large as it says" };
  return { excess, words: `${percent(Math.abs(excess))} ${excess > 0 ? "larger" : "smaller"} than it says` };
}

function confidence({ variance_ratio, coverage }, live) {
  const { excess, words } = againstStated(variance_ratio);
  return verdict(
    excess ? "doubtful" : "good",
    !excess ? "Its confidence is true" : excess > 0 ? "It is too sure of itself" : "It is too cautious",
    ["Its errors are ", h("b", words), `, and ${percent(coverage)} of ratings fall in the range that it gives. `],
    live?.ratings >= ENOUGH && `On the last day’s new ratings, they were ${againstStated(live.variance_ratio).words}.`,
  );
}

function predictions({ model: { ratings, report }, scale, live_error }) {
  if (!ratings) {
    return verdict(
      "unknown",
      "It predicts no ratings",
      "It learnt from interactions alone, which is all that lists need.",
    );
  }
  if (report.held_out?.mae == null || report.baseline?.mae == null) {
    return verdict(
      "unknown",
      "Predictions were not tested",
      "There are too few ratings to keep some aside for a test.",
    );
  }
  return [closeness(new Scale({ scale }), report.held_out, report.baseline), confidence(report.held_out, live_error)];
}

export function verdicts(status) {
  const { report, quick } = status.model;
  return card(
    "Is it working?",
    `Tested on data that it had not learnt from.${quick ? " This is a quick model, so the figures are rough." : ""}`,
    h("ul.verdicts", lists(report.picks), predictions(status)),
    report.notes?.map((note) => h("p.note", withCode(note))),
  );
}
