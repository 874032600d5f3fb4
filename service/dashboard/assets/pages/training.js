// Start a training and watch it, see how earlier ones went, and choose the live model.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, duration, figure, moment, percent } from "../format.js";
import { badge, button, card, checkbox, empty, follow, heading, load, table } from "../widgets.js";

const HISTORY = 20;

export const isOpen = (training) => ["queued", "running"].includes(training?.status);

const sentence = (text) => text[0].toUpperCase() + text.slice(1);

function progress(training, act) {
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
    button("Cancel", () => act(`admin/trainings/${id}/cancel`), { id: `cancel-${id}` }),
  );
}

function modelTable(models, act) {
  if (!models.length) return empty("No model has been trained yet.");
  const live = models.find((model) => model.live)?.version;
  const state = ({ version, ...model }) => {
    if (model.live || model.damaged) return badge(model.damaged ? "damaged" : "live");
    const label = version < live ? "Roll back" : "Make live";
    return button(label, () => act("admin/rollback", { version }), { "aria-label": `${label}: model ${version}` });
  };
  const row = (model) => [
    [h("b", `No. ${model.version}`), model.quick && [" ", badge("quick")]],
    moment(model.created_at),
    count(model.ratings),
    count(model.interactions),
    figure(model.report.held_out?.rmse),
    bytes(model.bytes),
    state(model),
  ];
  const columns = ["Model", "Trained", "Ratings", "Interactions", "Held-out RMSE", "Size", "State"];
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
  const [region, outcome] = [h("div.stack"), h("div")];
  const act = (route, body) =>
    load(outcome, () =>
      post(route, body)
        .then(() => null)
        .finally(refresh),
    );

  async function read() {
    // In this order, a training that is seen to have succeeded has its model in the list.
    const { trainings } = await get("admin/trainings", { limit: HISTORY });
    return { trainings, ...(await get("admin/models")) };
  }

  const draw = ({ trainings, models }) => [
    trainings
      .filter(isOpen)
      .reverse()
      .map((open) => progress(open, act)),
    card("Models", "A rollback takes effect at once, and holds until the next training.", modelTable(models, act)),
    card("History", `The latest ${HISTORY}.`, historyTable(trainings)),
  ];
  const refresh = follow(region, signal, read, draw, ({ trainings }) => trainings.some(isOpen));

  const onsubmit = (event) => {
    event.preventDefault();
    act("admin/trainings", { quick: event.target.elements.quick.checked });
  };
  return [
    heading(
      "Training",
      "The worker trains when the data has changed. The live model answers until the next is ready.",
      h(
        "form.actions",
        { onsubmit },
        checkbox("Quick and rougher", { name: "quick" }),
        h("button.button.primary", "Train now"),
      ),
    ),
    h("div.stack", outcome, region),
  ];
}
