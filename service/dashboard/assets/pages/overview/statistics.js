// The statistics behind the verdicts, each with its meaning.

import { chart } from "../../chart.js";
import { h } from "../../dom.js";
import { figure, finePercent, plural } from "../../format.js";
import { card, empty, table } from "../../widgets.js";

const TOO_FEW = "Too few ratings could be held out to measure this.";

function figures({ held_out, baseline, picks }) {
  const rows = [
    [
      "Log loss of picks",
      picks?.log_loss,
      picks?.popularity_log_loss,
      "How surprising users’ next picks were. Lower is better. The baseline is popularity.",
    ],
    ["MAE", held_out?.mae, baseline?.mae, "The average miss of a predicted rating. The baseline is plain averages."],
    ["RMSE", held_out?.rmse, baseline?.rmse, "The same, with large misses counting more."],
    [
      "Variance ratio",
      held_out?.variance_ratio,
      null,
      "Real squared error over stated variance. 1 is true confidence, and more is too sure.",
    ],
    [
      "In the 90% interval",
      held_out?.coverage,
      null,
      "At least 90% is right. Intervals that end on whole ratings hold more.",
      finePercent,
    ],
  ].filter(([, value]) => value != null);
  const cells = ([name, ours, theirs, meaning, format = figure]) => [
    h("b", name),
    format(ours),
    format(theirs),
    meaning,
  ];
  const note = held_out?.ratings > 0 && `Those on ratings are from ${plural(held_out.ratings, "held-out rating")}.`;
  const columns = ["Figure", "Model", "Baseline", "Meaning"];
  return rows.length > 0 && card("Statistics", note, table("Statistics", columns, rows.map(cells)));
}

/** A card with a chart, or with the reason why there is none. */
function plot(title, note, whenEmpty, points, options) {
  return card(
    title,
    note,
    points.length ? chart({ title, points, ...options(points[0][0], points.at(-1)[0]) }) : empty(whenEmpty),
  );
}

const line = (label, ...points) => ({ label, points });

function plots({ model: { report, quick }, live_error, live_error_by_hour }) {
  const hoursAgo = (time) => Math.floor((Date.now() - new Date(time)) / 3_600_000);
  const tested = report.held_out?.rmse;
  return h(
    "div.plots",
    plot(
      "Learning curve",
      "The error while it learnt, which tells it when to stop. It is measured before calibration.",
      quick ? "A quick model has none." : TOO_FEW,
      (report.curve ?? []).map((point) => [point.iteration, point.rmse]),
      () => ({ x: "Pass over the ratings", y: "RMSE while learning", whole: true }),
    ),
    plot(
      "Calibration",
      "Where it says that it is surer, is it? True confidence lies on the dashed line.",
      TOO_FEW,
      (report.calibration ?? []).map((group) => [group.predicted_rmse, group.rmse]),
      (from, to) => ({ x: "Stated error", y: "Real error", reference: line("as stated", [from, from], [to, to]) }),
    ),
    plot(
      "Live error",
      [
        "Predictions against the ratings that then arrived. ",
        live_error && `In the last day: RMSE ${figure(live_error.rmse)} on ${plural(live_error.ratings, "rating")}.`,
      ],
      "It appears once new ratings arrive through the API.",
      live_error_by_hour.map((hour) => [hoursAgo(hour.since), hour.rmse]),
      (from, to) => ({
        x: "Hours ago",
        y: "RMSE on new ratings",
        whole: true,
        isReversed: true,
        reference: tested == null ? null : line("in the test", [from + 0.5, tested], [to - 0.5, tested]),
      }),
    ),
  );
}

export const statistics = (status) => [figures(status.model.report), status.model.ratings > 0 && plots(status)];
