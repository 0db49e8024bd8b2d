// The text areas of a new study: line numbers, faults marked at their lines, and a plan that follows the text.

import { fetchElement, patch } from "./patch.js";

const TYPING_PAUSE_MS = 700;
const area = document.querySelector(".editor textarea");
const gutter = document.querySelector(".editor .gutter");
const plan = document.getElementById("plan");
const outage = document.getElementById("outage");
let typing;
let edits = 0;

function numberLines() {
  const faulty = new Set([...document.querySelectorAll("[data-line]")].map((link) => Number(link.dataset.line)));
  const numbers = document.createDocumentFragment();
  area.value.split("\n").forEach((_, index) => {
    const number = document.createElement("div");
    number.textContent = index + 1;
    number.classList.toggle("faulty", faulty.has(index + 1));
    numbers.append(number);
  });
  gutter.replaceChildren(numbers);
  gutter.scrollTop = area.scrollTop;
}

function selectLine(line) {
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
  area.scrollTop = (line - 3) * parseFloat(getComputedStyle(area).lineHeight);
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
area.addEventListener("scroll", () => (gutter.scrollTop = area.scrollTop));
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-line]");
  if (link) {
    event.preventDefault();
    selectLine(Number(link.dataset.line));
  }
});
numberLines();

if (plan) {
  area.addEventListener("input", checkSoon);
  if (!plan.hasAttribute("data-checked")) check();
}
