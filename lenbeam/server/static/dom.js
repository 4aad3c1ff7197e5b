// Helpers of the view. Users' text only ever goes into textContent or a value.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Sets only what differs, so that a caret stays where it is and a screen reader says it once. */
export function set(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (element[name] !== value) element[name] = value;
  }
}

/** Shows the message, or hides the element if there is none. */
export function tell(element, message) {
  set(element, { textContent: message || "", hidden: !message });
}

const drawnFrom = new WeakMap();

/** Calls `draw` only if the `inputs` are not those from which the element was last drawn. */
export function redraw(element, inputs, draw) {
  const last = drawnFrom.get(element);
  if (last?.length === inputs.length && last.every((each, index) => each === inputs[index])) return;
  drawnFrom.set(element, inputs);
  draw();
}

export function showLines(list, lines) {
  redraw(list, lines, () => list.replaceChildren(...lines.map((line) => make("li", {}, line))));
}

/** Each of the `choices` is a value and its label. */
export function showChoices(select, choices, chosen) {
  redraw(select, choices.map(([value]) => value), () => {
    select.replaceChildren(...choices.map(([value]) => new Option("", value)));
  });
  choices.forEach(([, label], index) => set(select.options[index], { textContent: label }));
  set(select, { value: chosen });
}

export function showDialog(dialog, isOpen) {
  if (isOpen && !dialog.open) dialog.showModal();
  if (!isOpen && dialog.open) dialog.close();
}

const elementOfItem = new WeakMap();
const itemOfElement = new WeakMap();

/** Gives each item a copy of the template. An item keeps its element, and so its focus. */
export function showItems(list, items, template, draw) {
  const wanted = new Set(items);
  for (const element of [...list.children]) {
    if (!wanted.has(itemOfElement.get(element))) element.remove();
  }
  let next = list.firstElementChild;
  for (const item of items) {
    if (!elementOfItem.has(item)) {
      const created = template.content.firstElementChild.cloneNode(true);
      elementOfItem.set(item, created);
      itemOfElement.set(created, item);
    }
    const element = elementOfItem.get(item);
    if (element === next) next = next.nextElementSibling;
    else list.insertBefore(element, next);
    draw(element, item);
  }
}

/** The item of `showItems` in whose element an event happened. */
export const itemOf = (event) => itemOfElement.get(event.target.closest("li"));

export const counted = (count, one, many) => `${count.toLocaleString()} ${count === 1 ? one : many}`;
