// Calling the API as the person who is signed in.

export class ApiError extends Error {
  /** `status` is 0 when the server could not be reached. */
  constructor(status, body) {
    super(status ? reason(body) || `The server answered ${status}, and may be restarting.` : "The server cannot be reached: it may be restarting, or your connection may be down.");
    this.status = status;
    this.body = body;
  }
}

function reason(body) {
  if (body == null || typeof body !== "object") return body ?? "";
  return body.detail ?? Object.values(body).map(reason).join(" ").trim();
}

export async function api(method, url, body, options = {}) {
  // Read each time: signing in again from another tab changes it.
  const csrf = document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";
  let response;
  try {
    response = await fetch(url, {
      method,
      headers: { "Content-Type": "application/json", "X-CSRFToken": csrf },
      body: body === undefined ? undefined : JSON.stringify(body),
      ...options,
    });
  } catch {
    throw new ApiError(0, null);
  }
  if (response.status === 204) return null;
  const answer = await response.json().catch(() => null);
  if (!response.ok || answer === null) throw new ApiError(response.status, answer);
  return answer;
}

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
