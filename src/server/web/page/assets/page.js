// Conveniences only: every screen works without this script.
"use strict";

/** The server takes 16 KiB of headers, of which the address is one part. */
const MAX_QUERY_LENGTH = 10000;

/** @param {boolean} isBusy */
function showBusy(isBusy) {
  document.body.classList.toggle("busy", isBusy);
  document.getElementById("busy").textContent = isBusy ? "Working on it…" : "";
}

/** @param {SubmitEvent} event */
function onSubmit(event) {
  const text = event.target.querySelector("textarea");
  if (text && String(new URLSearchParams(new FormData(event.target))).length > MAX_QUERY_LENGTH) {
    event.preventDefault();
    text.setCustomValidity("This is too long for an address. The tensormeta command takes more.");
    text.reportValidity();
    text.form.addEventListener("input", () => text.setCustomValidity(""), { once: true });
    return;
  }
  showBusy(true);
}

/** @param {MouseEvent} event */
function onClick(event) {
  const link = event.target.closest("a[href]");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (link && !opensElsewhere && !link.getAttribute("href").startsWith("#")) {
    showBusy(true);
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.closest("textarea")?.form.requestSubmit();
  } else if (event.key === "Escape") {
    showBusy(false);
  }
}

/**
 * Leaves blank and overridden fields out of the address.
 * @param {FormDataEvent} event
 */
function tidyFields({ target, formData }) {
  if (target.method !== "get") return;
  for (const [name, value] of new Map(formData)) {
    if (value.trim() === "") formData.delete(name);
    else formData.set(name, value);
  }
}

/** @param {HTMLButtonElement} button */
async function copy(button) {
  const command = document.getElementById(button.dataset.copies);
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that came over plain HTTP from another host has no clipboard.
    getSelection().selectAllChildren(command);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("submit", onSubmit);
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
document.addEventListener("formdata", tidyFields);
// The back button may bring the page back as it was left, and a link may only move within it.
window.addEventListener("pageshow", () => showBusy(false));
window.navigation?.addEventListener("navigatesuccess", () => showBusy(false));
for (const button of document.querySelectorAll("[data-copies]")) {
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}
