// What outlasts a reload. It stays in this tab, and goes with the key.

export const kept = (name) => ({
  get: () => JSON.parse(sessionStorage.getItem(`priorly-${name}`)),
  set: (value) => sessionStorage.setItem(`priorly-${name}`, JSON.stringify(value)),
  forget: () => sessionStorage.removeItem(`priorly-${name}`),
});

/** Under a proxy's prefix the tab's storage is shared with the rest of the site, so only Priorly's entries go. */
export function forgetAll() {
  for (const name of Object.keys(sessionStorage)) if (name.startsWith("priorly-")) sessionStorage.removeItem(name);
}
