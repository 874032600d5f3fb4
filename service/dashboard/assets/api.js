// The API, and the key that opens it. Paths are relative, so the dashboard also works under a proxy's prefix.

const STORED = "priorly-key";
const UNREACHABLE = "The service cannot be reached. Is it running?";

export const key = {
  get: () => sessionStorage.getItem(STORED),
  set: (secret) => sessionStorage.setItem(STORED, secret.trim()),
  forget: () => sessionStorage.removeItem(STORED),
};

export class ApiError extends Error {
  constructor(status, problem) {
    super(problem?.detail ?? (status ? `The service answered with status ${status}.` : UNREACHABLE));
    this.status = status;
  }
}

/** A template tag that percent-encodes the ids in a path. */
export const path = (texts, ...ids) => String.raw(texts, ...ids.map(encodeURIComponent));

/** XMLHttpRequest, because fetch cannot report how far an upload is. */
function send(method, route, { query = {}, body, onProgress }) {
  return new Promise((resolve, reject) => {
    const secret = key.get() ?? "";
    const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
    const request = new XMLHttpRequest();
    request.open(method, `v1/${route}${given.length ? `?${new URLSearchParams(given)}` : ""}`);
    request.responseType = "json";
    // What a header cannot carry is no key, and the service says so.
    request.setRequestHeader("Authorization", `Bearer ${secret.replace(/[^ -~]/g, "?")}`);
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () => {
      if (request.status >= 200 && request.status < 300) return resolve(request.response);
      const error = new ApiError(request.status, request.response);
      if (error.status === 401 && secret === key.get()) dispatchEvent(new CustomEvent("refused", { detail: error }));
      reject(error);
    };
    request.send(body);
  });
}

const json = (body) => new Blob([JSON.stringify(body)], { type: "application/json" });

export const get = (route, query) => send("GET", route, { query });
export const post = (route, body = {}) => send("POST", route, { body: json(body) });
export const upload = (route, file, query, onProgress) => send("POST", route, { body: file, query, onProgress });
