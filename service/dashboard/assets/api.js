// The API, and the key that opens it. Paths are relative, so the dashboard also works under a proxy's prefix.

const STORED = "priorly-key";
const PATIENCE = 30;
const UNREACHABLE = "The service cannot be reached.";
const SILENT = `The service gave no answer in ${PATIENCE} seconds.`;

export const key = {
  get: () => sessionStorage.getItem(STORED),
  set: (secret) => sessionStorage.setItem(STORED, secret.trim()),
};

/** `status` is 0 where no answer came. */
export class ApiError extends Error {
  constructor(status, detail) {
    super(detail ?? `The service answered with status ${status}.`);
    this.status = status;
  }

  /** Whether the same request may well succeed later. */
  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status > 500;
  }
}

/** A template tag that percent-encodes the ids in a path. */
export const path = (texts, ...ids) => String.raw(texts, ...ids.map(encodeURIComponent));

/** XMLHttpRequest, because fetch cannot report how far an upload is. */
function send(method, route, { query = {}, body, onProgress, seconds = PATIENCE, responseType = "json" } = {}) {
  return new Promise((resolve, reject) => {
    const secret = key.get() ?? "";
    const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
    const request = new XMLHttpRequest();
    request.open(method, `v1/${route}${given.length ? `?${new URLSearchParams(given)}` : ""}`);
    Object.assign(request, { responseType, timeout: 1000 * seconds });
    // What a header cannot carry is no key, and the service says so.
    request.setRequestHeader("Authorization", `Bearer ${secret.replace(/[^ -~]/g, "?")}`);
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.ontimeout = () => reject(new ApiError(0, SILENT));
    request.onerror = request.onabort = () => reject(new ApiError(0, UNREACHABLE));
    request.onload = () => {
      if (request.status >= 200 && request.status < 300) return resolve(request.response);
      const error = new ApiError(request.status, request.response?.detail);
      if (error.status === 401 && secret === key.get()) dispatchEvent(new CustomEvent("refused", { detail: error }));
      reject(error);
    };
    request.send(body);
  });
}

const json = (body) => new Blob([JSON.stringify(body)], { type: "application/json" });

export const get = (route, query) => send("GET", route, { query });
export const post = (route, body = {}) => send("POST", route, { body: json(body) });
export const put = (route, body) => send("PUT", route, { body: json(body) });
export const remove = (route) => send("DELETE", route);
/** An upload has no time limit unless `options` gives one, since a large import can take an hour. */
export const upload = (route, file, query, options) =>
  send("POST", route, { body: file, query, seconds: 0, ...options });
