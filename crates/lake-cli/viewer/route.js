// All that a page shows follows from its address, so that Back, reload and a copied link work.

/** @returns {string} */
export function pageName() {
  return /^#\/(\w*)/.exec(location.hash)?.[1] || "overview";
}

function currentParams() {
  return new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
}

/** @param {string} name */
export function param(name) {
  return currentParams().get(name);
}

/**
 * @param {string} name
 * @returns {number | null}
 */
export function numberParam(name) {
  const text = param(name) ?? "";
  return /^\d{1,15}$/.test(text) ? Number(text) : null;
}

/**
 * @param {Params} params Those that are empty are left out.
 * @returns {string}
 */
export function queryOf(params) {
  const given = Object.entries(params).filter(([, v]) => v != null && v !== "" && v !== false);
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/**
 * @param {string} page
 * @param {Params} [params]
 */
export function linkTo(page, params = {}) {
  return `#/${page}?${queryOf(params)}`.replace(/\?$/, "");
}

/**
 * This page with some changes. Any other selection starts from its first row.
 * @param {Params} changes
 */
export function here(changes) {
  return linkTo(pageName(), { ...Object.fromEntries(currentParams()), offset: null, ...changes });
}

/**
 * @param {string} link
 * @param {boolean} [isPassing] Such as a half-typed search, which Back should skip.
 */
export function go(link, isPassing = false) {
  if (isPassing) history.replaceState(null, "", link);
  else history.pushState(null, "", link);
  dispatchEvent(new Event("hashchange"));
}
