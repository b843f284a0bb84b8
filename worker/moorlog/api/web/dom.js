// Building the page from nodes. A string only ever becomes a text node, never markup.

export const $ = (id) => document.getElementById(id);

/** `el("p.note", {title}, "text", node)`. Children that are false or null are left out. */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (parts[0]?.constructor === Object) Object.assign(node, parts.shift());
  node.append(...parts.filter(Boolean));
  return node;
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, one, many) => `${number(count)} ${count === 1 ? one : many}`;
export const memories = (count) => counted(count, "memory", "memories");
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
export const short = (hash) => el("code", { title: hash }, `${hash.slice(0, 6)}…${hash.slice(-4)}`);
export const span = (start, end) => (end - start > 1 ? `#${start}–${end - 1}` : `#${start}`);

export function time(iso, timeStyle = "short") {
  const text = new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle });
  return el("time", { dateTime: iso }, text);
}

/** An event handler that shows its failure in `where`, and ignores events while it runs. */
export function guarded(where, work) {
  let isBusy = false;
  return async (event) => {
    event?.preventDefault();
    if (isBusy) return;
    isBusy = true;
    where.textContent = "";
    try {
      await work(event);
    } catch (error) {
      where.textContent = sentence(error.message || "that did not work");
    } finally {
      isBusy = false;
    }
  };
}
