// Every string reaches the page through here, and only ever as text.

const unseen = /((?:(?!\t)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])+)/u;

/** @param {string} character */
function spelled(character) {
  const code = character.codePointAt(0) ?? 0;
  if (character === "\n") return "\\n";
  if (character === "\r") return "\\r";
  return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
}

/** Appends children, spelling out control characters and marks of direction.
 * @param {Element} parent @param {Child} child */
export function append(parent, child) {
  if (Array.isArray(child)) child.forEach((each) => append(parent, each));
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) {
    String(child).split(unseen).forEach((part, i) => {
      if (part) parent.append(i % 2 ? h("span", "control", Array.from(part, spelled).join("")) : part);
    });
  }
}

/** @param {Element} parent @param {...Child} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  append(parent, children);
}

/** Makes an element from its class, or its attributes, and its children.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string | Record<string, string>} [attributes] @param {...Child} children */
export function h(tag, attributes = "", ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @template {Element} E
 * @param {E} element @param {string | Record<string, string | number>} attributes @param {Child} children */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value !== "") element.setAttribute(name, String(value));
  }
  append(element, children);
  return element;
}

/** Keeps line breaks, which are otherwise spelled out so that a name cannot pass for two.
 * @param {string} text @returns {Child} */
export const lines = (text) => text.split("\n").map((line, i) => [i > 0 && document.createTextNode("\n"), line]);

/** @param {string} selector */
export const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** Returns a function that draws data into parent only if it is new. The focus stays with its control.
 * @param {Element} parent */
export function painter(parent) {
  let last = "";
  return (/** @type {unknown} */ data, /** @type {() => Child} */ draw) => {
    const next = JSON.stringify([data]);
    if (next === last) return;
    last = next;
    const focused = parent.contains(document.activeElement) && document.activeElement;
    fill(parent, draw());
    if (!focused) return;
    const label = (/** @type {Element} */ control) => [control.ariaLabel, control.getAttribute("href"), control.textContent].join();
    const twin = [...parent.querySelectorAll(focused.tagName)].find((control) => label(control) === label(focused));
    if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
  };
}
