// What was typed in the editor, kept in the browser so that a reload, Back or a restart of flipbench loses nothing.

const PREFIX = "flipbench-draft:";
const MAX_DRAFTS = 10;

/** Returns the drafts, the latest first. Each has a key, a text and a time. */
export function drafts() {
  try {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX));
    return names.map((name) => JSON.parse(localStorage.getItem(name))).sort((a, b) => b.at - a.at);
  } catch {
    // The browser's settings can forbid storage.
    return [];
  }
}

/** Returns whether the browser kept it. */
export function saveDraft(key, text) {
  try {
    localStorage.setItem(PREFIX + key, JSON.stringify({ key, text, at: Date.now() }));
  } catch {
    return false;
  }
  for (const old of drafts().slice(MAX_DRAFTS)) discardDraft(old.key);
  return true;
}

export function discardDraft(key) {
  localStorage.removeItem(PREFIX + key);
}
