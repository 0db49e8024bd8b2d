// Brings part of the page up to date in place, so that focus, selection and open dialogs stay as they are.

/** Fetches one of our own pages, and returns its element with this id. Throws an Error worded for the user. */
export async function fetchElement(id, address, options = {}) {
  let html;
  try {
    html = await (await fetch(address, options)).text();
  } catch {
    throw new Error("flipbench is not answering. Check that it is still running in its terminal.");
  }
  const page = new DOMParser().parseFromString(html, "text/html");
  const element = page.getElementById(id);
  if (!element) throw new Error(page.getElementById("failure")?.textContent ?? "The answer could not be read.");
  return element;
}

/** Makes `current` look like `wanted`, keeping every node that is in both. Children with ids are matched by them. */
export function patch(current, wanted) {
  if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.nodeValue !== wanted.nodeValue) current.nodeValue = wanted.nodeValue;
    return;
  }
  patchAttributes(current, wanted);
  const unmatched = [...current.childNodes];
  const pairs = [...wanted.childNodes].map((child) => {
    const index = unmatched.findIndex((old) => old.nodeName === child.nodeName && old.id === child.id);
    return [index < 0 ? null : unmatched.splice(index, 1)[0], child];
  });
  for (const old of unmatched) old.remove();
  let next = current.firstChild;
  for (const [old, child] of pairs) {
    // An element loses focus when it is moved. It stays, and any that were before it are moved past it later.
    if (old && (old === next || old.contains(document.activeElement))) next = old.nextSibling;
    else current.insertBefore(old ?? child, next);
    if (old) patch(old, child);
  }
}

function patchAttributes(current, wanted) {
  for (const name of current.getAttributeNames()) {
    // Whether a dialog or a list is open is the user's choice.
    if (name !== "open" && !wanted.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
}
