// Names come from users' files, so all words go in as text.

export const byId = (id) => document.getElementById(id);

export function say(element, words, kind) {
  if (element.textContent !== words) element.textContent = words;
  if (kind === undefined) return;
  for (const name of ["good", "warn", "bad"]) element.classList.toggle(name, name === kind);
}

export function text(words) {
  return Object.assign(document.createElement("span"), { textContent: words });
}

export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (value) => `${value}`.padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

// A row is kept for as long as its item is, so that no button vanishes under a finger or the focus.
export function showRows(list, template, items, keyOf, fill, setUp = () => {}) {
  const keys = items.map((item) => `${keyOf(item)}`);
  for (const row of [...list.children]) if (!keys.includes(row.dataset.key)) row.remove();
  const rows = new Map([...list.children].map((row) => [row.dataset.key, row]));
  items.forEach((item, index) => {
    let row = rows.get(keys[index]);
    if (!row) {
      row = byId(template).content.firstElementChild.cloneNode(true);
      row.dataset.key = keys[index];
      setUp(row, item);
    }
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    fill(row, item);
  });
}
