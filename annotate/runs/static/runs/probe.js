// Asking a job's model a short question. A worker answers, never the web server.
import { api } from "../web/api.js";

const STARTING_MS = 20000;

function news(asked, waited) {
  if (!asked.no_worker) return "Waiting for the model. The first answer takes longer, as it loads.";
  if (waited < STARTING_MS) return "Starting a worker…";
  return "No worker answers probes. An admin can start one with: keylore worker --queue probes";
}

/**
 * The probe's answer. It throws an Error whose message is fit to show.
 * `onWait(text)` hears why a slow answer is slow; `signal` gives up on it.
 */
export async function probe(jobId, name, args = {}, { onWait, signal } = {}) {
  const start = Date.now();
  try {
    let asked = await api("POST", `/api/v1/jobs/${jobId}/probes/`, { name, arguments: args }, { signal });
    while (asked.state === "queued" || asked.state === "running") {
      onWait?.(news(asked, Date.now() - start));
      asked = await api("GET", `/api/v1/probes/${asked.id}/`, undefined, { signal });
    }
    if (asked.state !== "done") throw new Error(asked.error);
    return asked.answer;
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  }
}
