// The address chooses the page, and the key's role chooses which pages there are.

import { get, key } from "./api.js";
import { fill, h, link } from "./dom.js";
import { forgetAll } from "./kept.js";
import { load } from "./loading.js";
import { explore } from "./pages/explore.js";
import { importing } from "./pages/import.js";
import { items } from "./pages/items.js";
import { overview } from "./pages/overview.js";
import { scenarios } from "./pages/scenarios.js";
import { signIn } from "./pages/sign-in.js";
import { training } from "./pages/training.js";
import { tryIt } from "./pages/try.js";
import { Scale } from "./scale.js";
import { empty, heading, quiet } from "./widgets.js";

const ROLES = ["public", "read", "write", "admin"];
const PAGES = {
  overview: { title: "Overview", role: "admin", render: overview },
  try: { title: "Try it", role: "public", render: tryIt },
  explore: { title: "Explore", role: "read", render: explore },
  items: { title: "Items", role: "public", render: items, under: "explore" },
  scenarios: { title: "Scenarios", role: "admin", render: scenarios },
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

async function signOut(error) {
  leave();
  forgetAll();
  memory = {};
  fill(nav);
  fill(account);
  document.title = "Sign in · Priorly";
  await load(main, async () => signIn(error, route));
  main.querySelector("input")?.focus();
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

const closed = ({ title, role }, about) => [
  heading(title, "This page is closed to your key."),
  empty(`It needs the role ${role}, and this key has the role ${about.role}. Sign out to use another.`),
];

function draw(about, name, parameters, signal) {
  const may = (role) => ROLES.indexOf(about.role) >= ROLES.indexOf(role);
  const allowed = Object.keys(PAGES).filter((name) => may(PAGES[name].role));
  if (!Object.hasOwn(PAGES, name)) history.replaceState(null, "", link((name = allowed[0])));
  const page = PAGES[name];
  const entry = (other) =>
    h("a", { href: link(other), "aria-current": [name, page.under].includes(other) && "page" }, PAGES[other].title);
  fill(nav, allowed.filter((name) => !allowed.includes(PAGES[name].under)).map(entry));
  fill(
    account,
    h("a", { href: "docs" }, "API"),
    h("span.badge", `${about.role} key`),
    quiet("Sign out", () => signOut()),
  );
  document.title = `${page.title} · Priorly`;

  /** Change `parameters` and the address, without loading the page again. Back undoes a change that `isStep`. */
  function remember(changes, { isStep } = {}) {
    for (const [name, value] of Object.entries(changes)) {
      if (value) parameters[name] = value;
      else delete parameters[name];
    }
    const address = link(name, parameters);
    if (!signal.aborted && address !== location.hash) history[isStep ? "pushState" : "replaceState"](null, "", address);
  }
  if (!may(page.role)) return closed(page, about);
  return page.render({ about, scale: new Scale(about), may, memory, parameters, remember, signal });
}

async function route(event) {
  const { name, parameters } = readAddress();
  if (!key.get()) return signOut();
  const signal = leave();
  await load(main, async (isNewest) => {
    const about = await get("about").catch((error) => (error.status === 403 ? signOut(error) : Promise.reject(error)));
    return isNewest() && draw(about, name, parameters, signal);
  });
  if (!event || signal.aborted) return;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

document.querySelector("#skip").addEventListener("click", () => main.focus());
addEventListener("refused", (event) => signOut(event.detail));
addEventListener("hashchange", route);
route();
