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
