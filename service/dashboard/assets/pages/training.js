// Start a training and watch it, see how earlier ones went, and choose the live model.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, duration, finePercent, fixed, moment, percent } from "../format.js";
import { act, follow } from "../loading.js";
import { badge, button, card, checkbox, empty, heading, table } from "../widgets.js";
import { pickGain } from "./overview/verdicts.js";

const HISTORY = 20;
const MODELS =
  "Each is set against the baseline on its own test, and a quick model’s test is too rough to compare. " +
  "A rollback takes effect at once, and holds until the next training.";

export const isOpen = (training) => ["queued", "running"].includes(training?.status);

const sentence = (text) => text[0].toUpperCase() + text.slice(1);

function progress(training, change) {
  const { id, status, stage } = training;
  const isRunning = status === "running";
  return h(
    "section.card.running",
    { "aria-label": `Training ${id}` },
    h("h2", isRunning ? sentence(stage || "starting") : "Waiting for a worker"),
    h("b", isRunning && percent(training.progress)),
    h("progress", { "aria-label": "Progress", value: isRunning && training.progress }),
    h(
      "p.note",
      `Training ${id}, because ${training.reason}.`,
      !isRunning && [" If it stays here, start ", h("code", "priorly worker"), "."],
    ),
    button("Cancel", () => change(`admin/trainings/${id}/cancel`), { id: `cancel-${id}` }),
  );
}

/** Each model is tested on other data, so only its lead over the baseline on that data can be compared. */
function leads({ quick, report: { held_out, baseline, picks } }) {
  if (quick) return ["Not comparable", "Not comparable"];
  const gain = baseline?.mae > 0 ? 1 - held_out.mae / baseline.mae : null;
  return [
    picks?.personal && pickGain(picks) ? `${fixed(1)(pickGain(picks))} × popularity’s chance` : "–",
    gain === null ? "–" : `${finePercent(Math.abs(gain))} ${gain < 0 ? "further off" : "closer"}`,
  ];
}

function modelTable(models, change) {
  if (!models.length) return empty("No model has been trained yet.");
  const live = models.find((model) => model.live)?.version;
  const state = ({ version, ...model }) => {
    if (model.live || model.damaged) return badge(model.damaged ? "damaged" : "live");
    const label = version < live ? "Roll back" : "Make live";
    return button(label, () => change("admin/rollback", { version }), { "aria-label": `${label}: model ${version}` });
  };
  const row = (model) => [
    [h("b", `No. ${model.version}`), model.quick && [" ", badge("quick")]],
    moment(model.created_at),
    count(model.ratings),
    count(model.interactions),
    ...leads(model),
    bytes(model.bytes),
    state(model),
  ];
  const columns = ["Model", "Trained", "Ratings", "Interactions", "Lists", "Predictions", "Size", "State"];
  return table("Models", columns, models.map(row));
}

function historyTable(trainings) {
  if (!trainings.length) return empty("No training has been asked for yet.");
  const row = ({ started_at, finished_at, ...training }) => [
    h("b", training.id),
    badge(training.status),
    moment(training.requested_at),
    sentence(training.reason),
    started_at && finished_at ? duration((new Date(finished_at) - new Date(started_at)) / 1000) : "–",
    training.error ? h("span.cause", training.error) : training.model_version ? `Model ${training.model_version}` : "–",
  ];
  return table("History", ["Training", "Status", "Asked", "Why", "Took", "Result"], trainings.map(row));
}

export function training({ signal }) {
  const [outcome, start] = [h("div"), h("button.button.primary", "Train now")];
  const change = (route, body) =>
    act(outcome, () =>
      post(route, body)
        .finally(refresh)
        .then(() => null),
    );

  async function read() {
    // In this order, a training that is seen to have succeeded has its model in the list.
    const { trainings } = await get("admin/trainings", { limit: HISTORY });
    start.disabled = trainings.some(isOpen);
    return { trainings, ...(await get("admin/models")) };
  }

  const draw = ({ trainings, models }) => [
    trainings
      .filter(isOpen)
      .reverse()
      .map((open) => progress(open, change)),
    card("Models", MODELS, modelTable(models, change)),
    card("History", `The latest ${HISTORY}.`, historyTable(trainings)),
  ];
  const { element, refresh } = follow(signal, read, draw, ({ trainings }) => trainings.some(isOpen));

  const onsubmit = (event) => {
    event.preventDefault();
    change("admin/trainings", { quick: event.target.elements.quick.checked });
  };
  return [
    heading(
      "Training",
      "The worker trains when the data has changed. The live model answers until the next is ready.",
      h("form.actions", { onsubmit }, checkbox("Quick and rougher", { name: "quick" }), start),
    ),
    h("div.stack", outcome, element),
  ];
}
