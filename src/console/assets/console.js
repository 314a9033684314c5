// Comforts only: every page works without this script.

/* global AbortSignal, CSS, DOMParser, Element, HTMLFormElement, HTMLInputElement, HTMLTextAreaElement, URL */
/* global addEventListener, document, fetch, getSelection, history, location, setTimeout */

const REFRESH_MS = 2000;

/**
 * Whether replacing a region would take the focus or a selection from the reader.
 * @param {Element} region
 */
function isInUse(region) {
  const selection = getSelection();
  const isSelected = selection !== null && !selection.isCollapsed && selection.containsNode(region, true);
  return isSelected || region.querySelector(":focus-visible, :active") !== null;
}

/** Fetches the page again, and takes over those of its `data-live` regions that have changed. */
async function refresh() {
  const response = await fetch(location.href, {
    headers: { accept: "text/html" },
    signal: AbortSignal.timeout(5 * REFRESH_MS),
  });
  // The session has ended.
  if (response.redirected) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(region.id);
    if (next && !next.isEqualNode(region) && !isInUse(region)) region.replaceChildren(...next.childNodes);
  }
}

async function keepFresh() {
  if (!document.hidden) {
    const isFresh = await refresh().then(
      () => true,
      () => false,
    );
    document.getElementById("stale")?.toggleAttribute("hidden", isFresh);
  }
  setTimeout(keepFresh, REFRESH_MS);
}

if (document.querySelector("[data-refresh]")) setTimeout(keepFresh, REFRESH_MS);

// A notice is shown once, so its key has no place in a link that is passed on.
const address = new URL(location.href);
if (address.searchParams.has("notice")) {
  address.searchParams.delete("notice");
  history.replaceState(null, "", address);
}

/**
 * Scrolls a wide region, and not the page, so that what matters in it is in sight.
 * @param {string} id
 * @param {string[]} selectors the first that matches counts
 */
function centre(id, selectors) {
  const region = document.getElementById(id);
  const spot = selectors.map((selector) => region?.querySelector(selector)).find(Boolean);
  if (!region || !spot) return;
  const [outer, inner] = [region.getBoundingClientRect(), spot.getBoundingClientRect()];
  region.scrollBy(inner.x - outer.x + (inner.width - outer.width) / 2, inner.y - outer.y - outer.height / 2);
}

centre("diagram", ["[data-on-hold]", "[data-token]"]);
centre("navigation", ["[aria-current]"]);

document.addEventListener("keydown", (event) => {
  const { target, key, ctrlKey, metaKey } = event;
  const search = document.getElementById("search");
  if (target instanceof HTMLTextAreaElement && key === "Enter" && (ctrlKey || metaKey)) {
    target.form?.querySelector("button")?.click();
  } else if (key === "/" && search instanceof HTMLInputElement && !document.querySelector(":read-write:focus")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  // The history still has what was typed into the form.
  if (event.target.closest("[data-back]") && document.referrer && history.length > 1) {
    event.preventDefault();
    history.back();
  }
  const element = event.target.closest("[data-element]")?.getAttribute("data-element");
  const details = element ? document.querySelector(`[data-about="${CSS.escape(element)}"]`) : null;
  details?.scrollIntoView({ block: "center" });
  details?.animate({ outline: ["2px solid var(--accent)", "2px solid transparent"] }, 1500);
});

// A double click must not give an order twice.
/** @type {Set<EventTarget | null>} */
const submitted = new Set();
document.addEventListener("submit", (event) => {
  if (submitted.has(event.target)) event.preventDefault();
  if (event.target instanceof HTMLFormElement && event.target.matches(".order, .question")) submitted.add(event.target);
});
addEventListener("pageshow", () => submitted.clear());
