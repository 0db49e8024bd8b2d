// What every page does: keeping itself up to date, filtering as you type, dialogs, and keys.

import { fetchElement, patch } from "./patch.js";

const TYPING_PAUSE_MS = 250;
const DOUBLE_CLICK_MS = 1000;
const RETRY_SECONDS = 5;
const live = document.getElementById("live");
const outage = document.getElementById("outage");
let timer;
let latestRequest = 0;
let unfinished = false;
let sentForm, sentAt;

function showLoading(loading) {
  document.body.classList.toggle("is-loading", loading);
}

/** Fetches this page again, and patches its live part. An answer that a later request has overtaken is dropped. */
async function refresh({ address = location.href, halfTyped = false } = {}) {
  clearTimeout(timer);
  const request = ++latestRequest;
  const wanted = await fetchElement("live", address).catch((error) => error);
  if (request !== latestRequest) return;
  showLoading(false);
  // What is still being typed is not wrong yet, so the page stays as it is until the field is left.
  unfinished = halfTyped && !(wanted instanceof Error) && wanted.querySelector(".problems") !== null;
  if (unfinished) return;
  if (address !== location.href) history.replaceState(null, "", address);
  if (wanted instanceof Error) {
    outage.textContent = `This may be out of date. ${wanted.message}`;
    refreshAfter(RETRY_SECONDS);
    return;
  }
  outage.textContent = "";
  patch(live, wanted);
  fitReports();
  refreshAfter(Number(live.dataset.refresh));
}

/** A tab that nobody is looking at asks for nothing, and catches up when it is shown. */
function refreshAfter(seconds) {
  if (seconds) timer = setTimeout(() => document.hidden || refresh(), seconds * 1000);
}

function applyFilters(form, halfTyped = false) {
  const filled = [...new FormData(form)].filter(([, value]) => value);
  const query = new URLSearchParams(filled).toString();
  showLoading(true);
  refresh({ address: new URL(query ? `?${query}` : location.pathname, location).href, halfTyped });
}

/** Makes each report's frame as tall as the report, so that the page has one scroll bar. */
function fitReports() {
  for (const frame of document.querySelectorAll(".report iframe")) {
    frame.onload = () => fitReport(frame);
    if (frame.contentDocument?.readyState === "complete" && frame.contentDocument.URL !== "about:blank") fitReport(frame);
  }
}

function fitReport(frame) {
  const root = frame.contentDocument.documentElement;
  // A study's page has already given its name.
  if (frame.closest("#report")) root.querySelector("h1")?.setAttribute("hidden", "");
  const fit = () => (frame.style.height = `${Math.ceil(root.getBoundingClientRect().height)}px`);
  new ResizeObserver(fit).observe(root);
  frame.parentElement.classList.add("loaded");
  if (matchMedia("(max-width: 700px)").matches && root.querySelector(".chart svg")) askForNarrowCharts(frame);
}

/** The wide report stays until the narrow one has been drawn. Replacing it adds no step for the Back button. */
function askForNarrowCharts(frame) {
  const address = new URL(frame.contentDocument.URL);
  if (address.searchParams.has("narrow")) return;
  address.searchParams.set("narrow", "1");
  frame.contentWindow.location.replace(address);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (menu === except) continue;
    // Closing hides its links, and a hidden link loses the focus.
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
  }
}

/** Moves among a chart's points. Only one of them is a tab stop. */
function stepAlongChart(point, key) {
  const points = [...point.closest("svg").querySelectorAll("a")];
  points[points.indexOf(point) + (key === "ArrowLeft" ? -1 : 1)]?.focus();
}

for (const form of document.querySelectorAll("form[data-filters]")) {
  let typing;
  form.addEventListener("input", ({ target }) => {
    clearTimeout(typing);
    // A refresh that is due, or under way, is of what was typed before.
    clearTimeout(timer);
    latestRequest += 1;
    unfinished = true;
    document.querySelector("[data-needs-filters]")?.setAttribute("disabled", "");
    typing = setTimeout(() => applyFilters(form, target.matches("input:focus")), TYPING_PAUSE_MS);
  });
  form.addEventListener("focusout", () => {
    if (!unfinished) return;
    clearTimeout(typing);
    applyFilters(form);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    clearTimeout(typing);
    applyFilters(form);
  });
  // On a slow connection, typing can begin before this script has arrived.
  const typedEarly = [...form.querySelectorAll("input")].find((input) => input.value && input.value !== input.defaultValue);
  typedEarly?.dispatchEvent(new Event("input", { bubbles: true }));
}

document.addEventListener("click", (event) => {
  const { target } = event;
  closeMenus(target.closest(".menu > summary")?.parentElement);
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
  const leavesPage = target.closest("a[href]:not([href^='#'], [download], [data-download])");
  if (leavesPage && !(event.ctrlKey || event.metaKey || event.shiftKey)) showLoading(true);
});

document.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  // The second click of a double click.
  if (event.target === sentForm && event.timeStamp - sentAt < DOUBLE_CLICK_MS) return event.preventDefault();
  [sentForm, sentAt] = [event.target, event.timeStamp];
  showLoading(true);
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const search = document.querySelector("input[type=search]");
  if (key === "/" && search && !target.closest("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  } else if (key === "Escape") {
    closeMenus();
  } else if ((key === "ArrowLeft" || key === "ArrowRight") && target.matches(".chart a")) {
    stepAlongChart(target, key);
  }
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && live?.dataset.refresh && !unfinished) refresh();
});
window.addEventListener("pageshow", () => showLoading(false));

if (matchMedia("(min-width: 721px)").matches) {
  for (const details of document.querySelectorAll("[data-open-when-wide]")) details.open = true;
}
fitReports();
refreshAfter(Number(live?.dataset.refresh));
