// How the service stands, and how good its model is.

import { get } from "../api.js";
import { chart } from "../chart.js";
import { h, link, place } from "../dom.js";
import { count, duration, exact, figure, finePercent, plural } from "../format.js";
import { card, empty, follow, heading, stats } from "../widgets.js";
import { isOpen } from "./training.js";

const TOO_FEW = "Too few ratings could be held out to measure this.";

function firstSteps({ ratings, interactions }) {
  const step = (isDone, title, ...text) =>
    h(isDone ? "li.done" : "li", h("h3", title, isDone && h("span.unseen", " (done)")), h("p.note", text));
  const to = (page, label) => h("a", { href: link(page) }, label);
  return card(
    "What to do next",
    null,
    h(
      "ol.steps",
      step(
        ratings + interactions > 0,
        "Bring ratings or interactions",
        to("import", "Import a file"),
        ", or post them to ",
        h("code", "/v1/ratings"),
        " or ",
        h("code", "/v1/interactions"),
        ". To look around first, run ",
        h("code", "priorly serve --demo"),
        ".",
      ),
      step(
        false,
        "Let it learn",
        "A worker trains the first model by itself. ",
        to("training", "Watch the training"),
        "; there is nothing to tune.",
      ),
      step(
        false,
        "Ask",
        to("try", "Try it as a visitor"),
        ", then call ",
        h("a", { href: "docs" }, "the API"),
        " from your own code.",
      ),
    ),
  );
}

function against(name, model, baseline) {
  if (model == null || baseline == null) return null;
  const longest = Math.max(model, baseline);
  const bar = (kind, label, value) => [
    h("span", label),
    place(h(`div.meter.${kind}`), { at: value / longest || 0 }),
    h("b", figure(value)),
  ];
  const gain =
    baseline > 0 && `${finePercent(Math.abs(1 - model / baseline))} ${model <= baseline ? "lower" : "higher"}`;
  return h(
    "div",
    h("header", h("h3", name), h("span.note", gain)),
    h("div.widths", bar("ours", "Model", model), bar("theirs", "Baseline", baseline)),
  );
}

function accuracy({ held_out, baseline }) {
  const title = "On held-out ratings";
  if (held_out?.rmse == null) return card(title, null, empty(TOO_FEW));
  return card(
    title,
    `${plural(held_out.ratings, "rating")} that the model had not learnt from. The baseline knows each user’s and each item’s average.`,
    h(
      "div.accuracy",
      against("RMSE", held_out.rmse, baseline?.rmse),
      against("MAE", held_out.mae, baseline?.mae),
      stats(
        ["In the 90% interval", finePercent(held_out.coverage), "More on a stepped scale"],
        ["Variance ratio", figure(held_out.variance_ratio), "1 is true confidence"],
      ),
    ),
  );
}

function picksAlone({ interactions, report: { picks, notes } }) {
  return card(
    "A model of picks alone",
    `It learnt from ${plural(interactions, "interaction")} and no ratings, so it makes lists but cannot predict a rating.`,
    h(
      "div.accuracy",
      against("Log loss on held-out picks, against popularity", picks.log_loss, picks.popularity_log_loss),
      notes.map((note) => h("p.note", note)),
    ),
  );
}

/** A card with a chart, or with the reason why there is none. */
function plot(title, note, whenEmpty, points, options) {
  return card(
    title,
    note,
    points.length ? chart({ title, points, ...options(points[0][0], points.at(-1)[0]) }) : empty(whenEmpty),
  );
}

function plots({ model: { report, quick }, live_error, live_error_by_hour }) {
  const level = (label, value, from, to) =>
    value == null
      ? null
      : {
          label,
          points: [
            [from - 0.5, value],
            [to + 0.5, value],
          ],
        };
  const hoursAgo = (time) => Math.ceil((new Date(time) - Date.now()) / 3_600_000);
  return h(
    "div.plots",
    plot(
      "Learning curve",
      "The held-out error after each pass over the ratings.",
      quick ? "A quick model has none." : TOO_FEW,
      (report.curve ?? []).map((point) => [point.iteration, point.rmse]),
      () => ({ x: "Pass", y: "RMSE", whole: true }),
    ),
    plot(
      "Calibration",
      "True confidence lies on the dashed line.",
      TOO_FEW,
      (report.calibration ?? []).map((group) => [group.predicted_rmse, group.rmse]),
      (from, to) => ({
        x: "Stated error",
        y: "Real error",
        reference: {
          label: "as stated",
          points: [
            [from, from],
            [to, to],
          ],
        },
      }),
    ),
    plot(
      "Live error",
      live_error
        ? `RMSE ${figure(live_error.rmse)} on ${plural(live_error.ratings, "rating")} in the last day; variance ratio ${figure(live_error.variance_ratio)}.`
        : "Predictions against the ratings that then arrived.",
      "It appears once new ratings arrive through the API.",
      live_error_by_hour.map((hour) => [hoursAgo(hour.since), hour.rmse]),
      (from, to) => ({
        x: "Hours from now",
        y: "RMSE",
        whole: true,
        reference: level("held out", report.held_out?.rmse, from, to),
      }),
    ),
  );
}

function draw(status) {
  const { model, scale } = status;
  const age = status.model_age_seconds < 60 ? "under a minute" : duration(status.model_age_seconds);
  return [
    heading(
      "Overview",
      status.summary.split("`").map((part, index) => (index % 2 ? h("code", part) : part)),
    ),
    h(
      "div.stack",
      stats(
        ["Ratings", count(status.ratings), `from ${exact(scale.low)} to ${exact(scale.high)}`],
        ["Interactions", count(status.interactions)],
        ["Users", count(status.users)],
        ["Items", count(status.items)],
        ["Live model", model ? `No. ${model.version}` : "None", model && `${model.quick ? "quick, " : ""}${age} old`],
      ),
      !model ? firstSteps(status) : model.ratings ? [accuracy(model.report), plots(status)] : picksAlone(model),
    ),
  ];
}

export function overview({ signal }) {
  const region = h("div");
  follow(
    region,
    signal,
    () => get("admin/status"),
    draw,
    ({ training, ratings, interactions, model }) => isOpen(training) || (ratings + interactions > 0 && !model),
  );
  return region;
}
