// The text areas of a new study: line numbers, faults marked at their lines, drafts, and a plan that follows the text.

import { discardDraft, drafts, saveDraft } from "./drafts.js";
import { fetchElement, patch } from "./patch.js";

const TYPING_PAUSE_MS = 700;
const RETRY_MS = 5000;
const area = document.querySelector(".editor textarea");
const backdrop = document.querySelector(".editor .lines");
const plan = document.getElementById("plan");
const outage = document.getElementById("outage");
const draftKey = area.form.dataset.draft;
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
    if (await renewToken()) return check();
    outage.textContent = `The study could not be checked. ${wanted.message}`;
    typing = setTimeout(check, RETRY_MS);
    return;
  }
  outage.textContent = "";
  patch(plan, wanted);
  numberLines();
}

/** Takes the form token of the flipbench that is running now. Returns whether that is a new one, as after a restart. */
async function renewToken() {
  const form = await fetchElement(area.form.id, area.form.action).catch(() => null);
  const [held, fresh] = [area.form, form].map((each) => each?.querySelector("[name=form_token]"));
  if (!fresh || fresh.value === held.value) return false;
  held.value = fresh.value;
  return true;
}

function keepDraft() {
  if (!saveDraft(draftKey, area.value)) outage.textContent = "This browser keeps no drafts, so a reload would lose the text.";
}

/** Puts the draft in place of the text that the page came with, unless that is what was just sent. */
function openDraft() {
  if (area.form.hasAttribute("data-posted")) {
    area.form.removeAttribute("data-posted");
    keepDraft();
    // A reload then opens the draft, and does not send the form again.
    history.replaceState(null, "", area.form.action);
    return;
  }
  area.value = drafts().find(({ key }) => key === draftKey)?.text ?? area.value;
  document.getElementById("restored")?.toggleAttribute("hidden", area.value === area.defaultValue);
}

function listDrafts(section) {
  const items = drafts().filter(({ key }) => key !== draftKey).map(({ key, text, at }) => {
    const [item, link, name] = ["li", "a", "strong"].map((tag) => document.createElement(tag));
    name.textContent = text.match(/^name: *(.{1,80})/m)?.[1] ?? "Unnamed";
    link.className = "card";
    link.href = `${section.dataset.editor}?${new URLSearchParams({ draft: key })}`;
    link.append(name, `Edited ${new Date(at).toISOString().slice(0, 16).replace("T", " ")} UTC`);
    item.append(link);
    return item;
  });
  section.querySelector("ul").replaceChildren(...items);
  section.hidden = items.length === 0;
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
area.addEventListener("input", keepDraft);
document.getElementById("discard")?.addEventListener("click", () => {
  discardDraft(draftKey);
  area.value = area.defaultValue;
  openDraft();
  numberLines();
  checkSoon();
  area.focus();
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-line]");
  if (link) {
    event.preventDefault();
    selectLine(Number(link.dataset.line));
  }
});
if (plan) area.addEventListener("input", checkSoon);

// By this event, the browser has put back its own idea of what was typed, which the draft replaces.
window.addEventListener("pageshow", () => {
  openDraft();
  if (!plan) listDrafts(document.getElementById("drafts"));
  numberLines();
  if (plan && (!plan.hasAttribute("data-checked") || area.value !== area.defaultValue)) check();
});
