// What to do next. The first steps stay until all of them are done.

import { h, link } from "../../dom.js";
import { card, withCode } from "../../widgets.js";
import { isOpen } from "../training.js";

const to = (page, label) => h("a", { href: link(page) }, label);

function learning(training) {
  if (!training || isOpen(training) || training.status === "succeeded") {
    return [
      "A worker trains the first model by itself. ",
      to("training", "Watch the training"),
      "; there is nothing to tune.",
    ];
  }
  const outcome = training.status === "failed" ? "failed" : "was cancelled";
  return [`The last training ${outcome}, and is not tried again soon. `, to("training", "Start one now"), "."];
}

function firstSteps({ ratings, interactions, model, training }, sample) {
  const titled = sample.filter((entry) => entry.title).length;
  return [
    {
      isDone: ratings + interactions > 0,
      title: "Bring ratings, orders or views",
      text: [
        to("import", "Import a file"),
        withCode(
          ", or post them to `/v1/ratings` or `/v1/interactions`. To look around first, run `priorly serve --demo`.",
        ),
      ],
    },
    {
      isDone: titled > sample.length / 2,
      title: "Bring the items’ titles",
      text: [
        to("import", "Import your catalogue"),
        ": an id, a title, and whatever else describes each item. Without it, lists show bare ids.",
      ],
    },
    { isDone: Boolean(model), title: "Let it learn", text: learning(training) },
  ];
}

function laterSteps(scenarios) {
  const experiment = scenarios.find(({ variants }) => variants.length > 1);
  return [
    {
      title: "Judge the lists yourself",
      text: [to("try", "Try it as a visitor"), ", or ", to("explore", "see what one user is shown"), ", and why."],
    },
    {
      title: "Put a list on your site",
      text: [
        to("scenarios", "Save its rules as a scenario"),
        ", and ask ",
        h("a", { href: "docs" }, "the API"),
        " for it by name.",
      ],
    },
    {
      title: "Measure what it brings",
      text: experiment
        ? [
            h("a", { href: link("scenarios", { name: experiment.name }) }, "Read the experiment"),
            ` on ${experiment.name}.`,
          ]
        : [to("scenarios", "Start an experiment"), " against a list of what is popular."],
    },
  ];
}

/** `sample` is a stranger's list. */
export function nextSteps(status, sample, scenarios) {
  const first = firstSteps(status, sample);
  const step = ({ isDone, title, text }) =>
    h(isDone ? "li.done" : "li", h("h3", title, isDone && h("span.unseen", " (done)")), h("p.note", text));
  const steps = first.every(({ isDone }) => isDone) ? laterSteps(scenarios) : first;
  return card("What to do next", null, h("ol.steps", steps.map(step)));
}
