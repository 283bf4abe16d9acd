// The forms that add a corpus and queue a job.

// Refuse an upload that is too large before any of it is sent.
for (const input of document.querySelectorAll("input[data-limit]")) {
  input.addEventListener("change", () => {
    const size = [...input.files].reduce((sum, file) => sum + file.size, 0);
    const { limit, refusal, most } = input.dataset;
    const many = input.files.length > most ? `Choose at most ${most} files, or one zip of them all.` : "";
    input.setCustomValidity(size > limit ? refusal : many);
    input.reportValidity();
  });
}

// A run brings its own model, corpus and keys.
const run = document.querySelector("select[name=source_run]");
const settledByRun = "model corpus keys keys_per_layer sign max_sentences revision dtype device_map allow_pickle";
function hideSettled() {
  for (const name of settledByRun.split(" ")) {
    run.form.elements[name]?.closest(".field").toggleAttribute("hidden", Boolean(run.value));
  }
  document.getElementById("dictionaries").toggleAttribute("hidden", Boolean(run.value));
}
if (run) {
  run.addEventListener("change", hideSettled);
  hideSettled();
}
