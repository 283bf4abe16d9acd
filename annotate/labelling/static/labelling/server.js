// Calling the labelling API.

import { api } from "../web/api.js";

const PATIENCE_MS = 15_000;

export function call(method, path, body, options = {}) {
  return api(method, `/api/v1/labelling/${path}/`, body, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
}

/** A session that has ended gives 401, and 403 if its cookies went with it. */
export function signedOut(error) {
  return error.status === 401 || error.status === 403;
}

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
