// The link's secret comes after a #, so that it is in no request's address and no log.

if (location.hash) {
  sessionStorage.secret = location.hash.slice(1);
  history.replaceState(null, "", location.pathname); // nor on the screen
}
addEventListener("hashchange", () => location.reload());

export function get(path, timeoutMs = 3000, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.secret}` };
  // With its cache, Chromium would make the requests of all its pages wait for each other.
  return fetch(`api/${path}`, { ...options, headers, cache: "no-store", signal: AbortSignal.timeout(timeoutMs) });
}

export async function picture(path, timeoutMs) {
  const response = await get(path, timeoutMs);
  if (!response.ok) throw new Error(`no ${path}`);
  return response.blob();
}

export async function post(path, body) {
  const checksMs = 140000; // a start is answered when the checks are over
  return (await get(path, checksMs, { method: "POST", body: JSON.stringify(body) })).json();
}
