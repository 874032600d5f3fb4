// Is it working, and what should be done next? The answer comes in sentences, and the statistics after it.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { count, duration, exact } from "../format.js";
import { follow } from "../loading.js";
import { heading, stats, withCode } from "../widgets.js";
import { statistics } from "./overview/statistics.js";
import { nextSteps } from "./overview/steps.js";
import { verdicts } from "./overview/verdicts.js";
import { isOpen } from "./training.js";

/** The titles in a list of so many tell whether the catalogue has been brought. */
const SAMPLE = 20;

async function read() {
  const [status, { recommendations }, { scenarios }] = await Promise.all([
    get("admin/status"),
    post("recommendations", { n: SAMPLE }),
    get("admin/scenarios"),
  ]);
  return { status, sample: recommendations, scenarios };
}

function counts({ model, scale, ...status }) {
  const age = status.model_age_seconds < 60 ? "under a minute" : duration(status.model_age_seconds);
  return stats(
    ["Ratings", count(status.ratings), status.ratings > 0 && `from ${exact(scale.low)} to ${exact(scale.high)}`],
    ["Interactions", count(status.interactions), "such as views and purchases"],
    ["Users", count(status.users)],
    ["Items", count(status.items)],
    ["Live model", model ? `No. ${model.version}` : "None", model && `${model.quick ? "quick, " : ""}${age} old`],
  );
}

const draw = ({ status, sample, scenarios }) => [
  heading("Overview", withCode(status.summary)),
  status.model && verdicts(status),
  nextSteps(status, sample, scenarios),
  counts(status),
  status.model && statistics(status),
];

const isBusy = ({ status: { training, ratings, interactions, model } }) =>
  isOpen(training) || (ratings + interactions > 0 && !model);

export const overview = ({ signal }) => follow(signal, read, draw, isBusy).element;
