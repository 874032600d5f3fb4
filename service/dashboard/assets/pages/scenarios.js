// A scenario's rules with a live preview, and its experiment.

import { get, path, post, put, remove } from "../api.js";
import { fill, h, link } from "../dom.js";
import { Forest } from "../forest.js";
import { act, load } from "../loading.js";
import { button, card, choice, debounced, empty, field, heading, quiet, withCode } from "../widgets.js";
import { Draft } from "./scenarios/draft.js";
import { results } from "./scenarios/results.js";
import { rulesForm, variantForm } from "./scenarios/rules.js";

const MOST_PREVIEWED = 20;
const RESTARTS = "Saving a change starts the experiment’s count again. Go on?";

/** The list that some options give a user. It names no scenario, so it is not recorded as shown. */
function preview(optionsNow, { scale, parameters, remember }) {
  const [forest, list] = [new Forest(scale), h("div.stack")];
  const update = () =>
    load(list, async (isNewest) => {
      const { not_shown_for, n = 10, ...options } = optionsNow();
      const request = { ...options, n: Math.min(n, MOST_PREVIEWED), user_id: parameters.user };
      const { recommendations, notes } = await post("recommendations", request);
      if (isNewest()) forest.show(recommendations);
      const remarks = [
        ...notes,
        n > MOST_PREVIEWED && `These are the first ${MOST_PREVIEWED}.`,
        not_shown_for && "What they were shown lately is left out of the real list, but not of this one.",
      ];
      return [
        recommendations.length ? forest.element : empty("No item passes these rules."),
        remarks.filter(Boolean).map((remark) => h("p.note", withCode(remark))),
      ];
    });
  const oninput = debounced(({ target }) => (remember({ user: target.value }), update()));
  const user = h("input", { value: parameters.user, placeholder: "A stranger", autocomplete: "off", oninput });
  return { update, element: card("Preview", "It follows as you edit.", field("For the user", user), list) };
}

/** `saved` is undefined for a new scenario. `reopen` draws the page again. */
function editor(name, saved, features, reopen, context) {
  const { parameters, remember } = context;
  const draft = new Draft(name, saved);
  const current = () => draft.variants[parameters.variant] ?? draft.variants[0];
  const list = preview(() => draft.optionsOf(current()), context);
  const [tabs, form, state, outcome] = [h("div.actions"), h("div.stack"), h("p.note", { role: "status" }), h("div")];
  const submit = h("button.button.primary");
  const isRunning = saved?.variants.length > 1;

  function drawState() {
    const labels = { ...draft.variants.map((variant) => variant.name || "…") };
    const add = () => (draft.addVariant(), open(draft.variants.length - 1));
    fill(
      tabs,
      draft.isExperiment && choice("Variant", labels, String(draft.variants.indexOf(current())), open),
      quiet(draft.isExperiment ? "Add a variant" : "Compare with another variant", add),
    );
    fill(submit, draft.isExperiment && !isRunning ? "Start the experiment" : "Save").disabled = !draft.isChanged;
    const discard = saved && [" ", quiet("Discard the changes", () => (draft.discard(), reopen()))];
    fill(state, draft.isChanged ? ["Not saved yet.", discard] : "Saved. Your site gets this list now.");
  }

  const updateSoon = debounced(list.update);
  const onChange = () => (draft.keep(), drawState(), updateSoon());

  function open(variant) {
    remember({ variant });
    const onRemove = () => (draft.removeVariant(current()), open(0));
    fill(
      form,
      draft.isExperiment && variantForm(current(), onChange, onRemove),
      rulesForm(current().options, features, onChange),
    );
    drawState();
    list.update();
  }

  const change = (work) =>
    act(outcome, () => work(path`admin/scenarios/${name}`).then(() => (draft.discard(), reopen())));
  function onsubmit(event) {
    event.preventDefault();
    if (!isRunning || confirm(RESTARTS)) change((route) => put(route, draft.body));
  }
  function onDelete() {
    if (!confirm(`Requests that name ${name} will be refused. Delete it?`)) return;
    change((route) => remove(route).then(() => remember({ name: null, variant: null })));
  }
  function onKeep({ name: variant, options }) {
    if (confirm(`End the experiment, and show ${variant} to everyone?`)) change((route) => put(route, { options }));
  }

  open(parameters.variant);
  const usage = withCode(`Ask for it with \`/v1/users/USER/recommendations?scenario=${encodeURIComponent(name)}\`.`);
  const actions = h("div.actions", submit, saved && button("Delete", onDelete));
  return h(
    "div.stack",
    isRunning && results(saved, onKeep, context),
    h(
      "div.split.following",
      card(`Rules of ${name}`, usage, tabs, h("form.stack", { onsubmit }, form, outcome, actions, state)),
      list.element,
    ),
  );
}

export function scenarios(context) {
  const { parameters, remember } = context;
  const region = h("div");
  const input = h("input", { required: true, maxlength: 255, autocomplete: "off", placeholder: "e.g. home" });
  const onsubmit = (event) => (
    event.preventDefault(),
    (location.hash = link("scenarios", { name: input.value.trim() }))
  );
  let drawing = new AbortController();

  const open = () =>
    void load(region, async () => {
      const routes = ["admin/scenarios", "features", "admin/status"];
      const [{ scenarios }, { features }, status] = await Promise.all(routes.map((route) => get(route)));
      const usualGoal = status.ratings && !status.interactions ? "liked" : "consumed";
      drawing.abort();
      drawing = new AbortController();
      const signal = AbortSignal.any([context.signal, drawing.signal]);
      const name = parameters.name ?? scenarios[0]?.name;
      remember({ name });
      const chip = (other) =>
        h(
          "a.chip",
          { href: link("scenarios", { name: other.name }), "aria-current": other.name === name && "true" },
          h("span", other.name),
        );
      const saved = scenarios.find((other) => other.name === name);
      return [
        h(
          "form.picker",
          { onsubmit },
          field("New scenario", input),
          h("button.button", "Create"),
          h("div.chips", scenarios.map(chip)),
        ),
        name
          ? editor(name, saved, features, open, { ...context, signal, usualGoal })
          : empty("There are no scenarios yet. Name one after the place where its list will stand."),
      ];
    });

  open();
  return [heading("Scenarios", "A list’s rules under a name. Change them here, with no change to your site."), region];
}
