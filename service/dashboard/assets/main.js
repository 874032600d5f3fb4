// The address chooses the page, and the key's role chooses which pages there are.

import { get, key } from "./api.js";
import { fill, h, link } from "./dom.js";
import { explore } from "./pages/explore.js";
import { importing } from "./pages/import.js";
import { items } from "./pages/items.js";
import { overview } from "./pages/overview.js";
import { signIn } from "./pages/sign-in.js";
import { training } from "./pages/training.js";
import { tryIt } from "./pages/try.js";
import { Scale } from "./scale.js";
import { button, notice } from "./widgets.js";

const ROLES = ["public", "read", "write", "admin"];
const PAGES = {
  overview: { title: "Overview", role: "admin", render: overview },
  try: { title: "Try it", role: "public", render: tryIt },
  explore: { title: "Explore", role: "read", render: explore },
  items: { title: "Items", role: "public", render: items, under: "explore" },
  training: { title: "Training", role: "admin", render: training },
  import: { title: "Import", role: "admin", render: importing },
};

const [main, nav, account] = ["main", "nav", "#account"].map((selector) => document.querySelector(selector));
let visit = new AbortController();
/** What pages keep between visits, until the key goes. */
let memory = {};

/** End what the page before was doing. */
function leave() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

function signOut(error) {
  leave();
  key.forget();
  memory = {};
  fill(nav);
  fill(account);
  document.title = "Sign in · Priorly";
  fill(main, signIn(error, route)).querySelector("input").focus();
}

function readAddress() {
  const [name, ...query] = location.hash.slice(1).split("?");
  const parameters = Object.fromEntries(new URLSearchParams(query.join("?")));
  if ("key" in parameters) {
    key.set(parameters.key);
    delete parameters.key;
    history.replaceState(null, "", link(name, parameters));
  }
  return { name, parameters };
}

async function route(event) {
  let { name, parameters } = readAddress();
  if (!key.get()) return signOut();
  const signal = leave();
  let about;
  try {
    about = await get("about");
  } catch (error) {
    if (signal.aborted) return;
    return error.status === 403
      ? signOut(error)
      : fill(main, h("div.stack", notice(error), h("p", button("Try again", route))));
  }
  if (signal.aborted) return;

  const may = (role) => ROLES.indexOf(about.role) >= ROLES.indexOf(role);
  const allowed = Object.keys(PAGES).filter((name) => may(PAGES[name].role));
  if (!allowed.includes(name)) history.replaceState(null, "", link((name = allowed[0])));
  const page = PAGES[name];
  const entry = (other) =>
    h("a", { href: link(other), "aria-current": [name, page.under].includes(other) && "page" }, PAGES[other].title);
  fill(nav, allowed.filter((name) => !allowed.includes(PAGES[name].under)).map(entry));
  fill(
    account,
    h("a", { href: "docs" }, "API"),
    h("span.badge", `${about.role} key`),
    h("button.quiet", { onclick: () => signOut() }, "Sign out"),
  );
  document.title = `${page.title} · Priorly`;

  /** Keep a page's state in its address, without loading it again. */
  const remember = (changes) => {
    parameters = Object.fromEntries(Object.entries({ ...parameters, ...changes }).filter(([, value]) => value));
    if (!signal.aborted) history.replaceState(null, "", link(name, parameters));
  };
  fill(main, page.render({ about, scale: new Scale(about), may, memory, parameters, remember, signal }));
  if (event) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

document.querySelector("#skip").addEventListener("click", () => main.focus());
addEventListener("refused", (event) => signOut(event.detail));
addEventListener("hashchange", route);
route();
