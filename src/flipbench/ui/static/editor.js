// The text areas of a new study: line numbers, faults marked at their lines, and a plan that follows the text.

import { fetchElement, patch } from "./patch.js";

const TYPING_PAUSE_MS = 700;
const RETRY_MS = 5000;
const area = document.querySelector(".editor textarea");
const backdrop = document.querySelector(".editor .lines");
const plan = document.getElementById("plan");
const outage = document.getElementById("outage");
let typing;
let edits = 0;

/** Copies the text, line by line, to behind the text area. The copy wraps alike, and carries the numbers and marks. */
function numberLines() {
  const faulty = new Set([...document.querySelectorAll("[data-line]")].map((link) => Number(link.dataset.line)));
  const lines = document.createDocumentFragment();
  area.value.split("\n").forEach((text, index) => {
    const line = document.createElement("div");
    line.textContent = text;
    line.dataset.number = index + 1;
    line.classList.toggle("faulty", faulty.has(index + 1));
    lines.append(line);
  });
  backdrop.replaceChildren(lines);
  area.scrollTop = 0;
}

function selectLine(line) {
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
  backdrop.children[line - 1]?.scrollIntoView({ block: "center" });
}

/** Shows the plan of the text, or its faults, unless the text has changed again meanwhile. */
async function check() {
  const checked = edits;
  plan.setAttribute("aria-busy", "true");
  const body = new URLSearchParams(new FormData(area.form));
  const wanted = await fetchElement("plan", area.form.action, { method: "POST", body }).catch((error) => error);
  if (checked !== edits) return;
  if (wanted instanceof Error) {
    outage.textContent = `The study could not be checked. ${wanted.message}`;
    typing = setTimeout(check, RETRY_MS);
    return;
  }
  outage.textContent = "";
  patch(plan, wanted);
  numberLines();
}

/** The plan on show is of an earlier text, so that one must not be started. */
function checkSoon() {
  edits += 1;
  plan.setAttribute("aria-busy", "true");
  document.getElementById("start")?.setAttribute("disabled", "");
  clearTimeout(typing);
  typing = setTimeout(check, TYPING_PAUSE_MS);
}

area.addEventListener("input", numberLines);
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-line]");
  if (link) {
    event.preventDefault();
    selectLine(Number(link.dataset.line));
  }
});
if (plan) area.addEventListener("input", checkSoon);

// By this event, the Back button has restored what was typed.
window.addEventListener("pageshow", () => {
  numberLines();
  if (plan && (!plan.hasAttribute("data-checked") || area.value !== area.defaultValue)) check();
});
