// What outlasts a reload. It stays in this tab, and goes with the key.

export const kept = (name) => ({
  get: () => JSON.parse(sessionStorage.getItem(`priorly-${name}`)),
  set: (value) => sessionStorage.setItem(`priorly-${name}`, JSON.stringify(value)),
  forget: () => sessionStorage.removeItem(`priorly-${name}`),
});
