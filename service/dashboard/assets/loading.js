// Regions that are filled from the API. Each shows when it is loading, stale or failed, and recovers by itself.

import { ApiError } from "./api.js";
import { fill, h } from "./dom.js";
import { clock } from "./format.js";
import { button, empty, notice } from "./widgets.js";

const RETRY = 2000;
const [WHILE_BUSY, WHILE_IDLE] = [1000, 10_000];

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** What `work` gave, or the service's refusal. Any other error is a fault of the dashboard, and is thrown on. */
async function attempt(work) {
  try {
    return { value: await work() };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return { error };
  }
}

const failure = (error, ...more) => notice(error.message, error.isPassing && " Trying again…", more);

const newest = new WeakMap();

/**
 * Fill `region` with what `make` gives, or with its error. Until then, what it held is dimmed.
 * An answer that a later one overtook is dropped, and `make` is given a test for that.
 */
export async function load(region, make, describe = failure) {
  const turn = {};
  newest.set(region, turn);
  const isNewest = () => newest.get(region) === turn;
  region.ariaBusy = "true";
  let shown;
  do {
    const { value, error } = await attempt(() => make(isNewest));
    if (!isNewest()) return;
    if (!error || error.message !== shown) fill(region, error ? describe(error) : value);
    region.ariaBusy = "false";
    if (!error?.isPassing) return;
    shown = error.message;
    await pause(RETRY);
  } while (isNewest() && region.isConnected);
}

/** Make a change, and show in `region` what `work` gives. It is never repeated, by a retry or by a second click. */
export async function act(region, work, describe = (error) => notice(error.message)) {
  if (region.ariaBusy === "true") return;
  region.ariaBusy = "true";
  const { value, error } = await attempt(work);
  const unanswered = error?.status === 0 && notice("No answer came, so this may not have been done. Try again.");
  fill(region, error ? unanswered || describe(error) : value).ariaBusy = "false";
  region.scrollIntoView({ block: "nearest" });
}

const drawn = new WeakMap();

/** Replace a region's content, unless its text is the same, and keep the focus and what is unfolded. */
function redraw(region, fresh) {
  if (fresh.textContent === drawn.get(region)) return;
  drawn.set(region, fresh.textContent);
  const focused = region.contains(document.activeElement) && document.activeElement;
  const opened = [...region.querySelectorAll("details[open]")].map((details) => details.id);
  fill(region, [...fresh.childNodes]);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused) (document.getElementById(focused.id) ?? region).focus({ preventScroll: true });
}

/** An `element` that stays drawn from `read()` until `signal` aborts. `refresh` reads again at once, and `restart` first clears it. */
export function follow(signal, read, draw, isBusy = () => false) {
  const [problem, content] = [h("div"), h("div.stack", { tabindex: -1, "aria-busy": "true" })];
  let timer,
    readAt,
    turn = 0;
  async function refresh() {
    const mine = ++turn;
    clearTimeout(timer);
    if (signal.aborted) return;
    const { value, error } = await attempt(read);
    // A button that is replaced while it is pressed gets no click.
    while (content.querySelector("button:active, a:active")) await pause(50);
    if (mine !== turn) return;
    timer = setTimeout(refresh, error?.isPassing ? RETRY : !error && isBusy(value) ? WHILE_BUSY : WHILE_IDLE);
    content.ariaBusy = "false";
    content.classList.toggle("stale", Boolean(error));
    redraw(problem, h("div", error && failure(error, readAt && ` What is below is from ${clock(readAt)}.`)));
    if (error) return;
    readAt = Date.now();
    redraw(content, h("div", draw(value)));
  }
  function restart() {
    redraw(content, h("div"));
    [content.ariaBusy, readAt] = ["true", null];
    refresh();
  }
  refresh();
  return { element: h("div.stack", problem, content), refresh, restart };
}

/** A list that grows a page at a time. `read(cursor)` gives the nodes of a page, and the next cursor. */
export async function paged(list, read, whenEmpty) {
  const footer = h("div.more");
  async function extend(cursor) {
    const [nodes, next] = await read(cursor);
    list.append(...nodes);
    if (cursor) nodes[0]?.querySelector("a, button")?.focus();
    return next && button("Show more", () => load(fill(footer), () => extend(next)));
  }
  fill(footer, await extend());
  return list.children.length ? [list, footer] : empty(whenEmpty);
}
