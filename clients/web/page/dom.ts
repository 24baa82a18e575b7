/** The page's elements, by the ids that index.html gives them. */

export function element<Kind extends HTMLElement>(id: string, kind: new () => Kind): Kind {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`index.html has no ${kind.name} #${id}`);
  return found;
}

export const button = (id: string) => element(id, HTMLButtonElement);
export const input = (id: string) => element(id, HTMLInputElement);
export const select = (id: string) => element(id, HTMLSelectElement);
export const block = (id: string) => element(id, HTMLElement);

/** Replacing the options would close an open list, so equal ones are left alone. */
export function setOptions(list: HTMLSelectElement, values: string[], chosen: string): void {
  const present = [...list.options].map((option) => option.value);
  if (JSON.stringify(present) !== JSON.stringify(values)) {
    list.replaceChildren(...values.map((value) => new Option(value, value)));
  }
  if (list.value !== chosen) list.value = chosen;
}

/** A screen reader announces a status again whenever its text is set, even to the same words. */
export function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

export async function whileBusy<Result>(control: HTMLElement, work: Promise<Result>) {
  control.setAttribute("aria-busy", "true");
  try {
    return await work;
  } finally {
    control.removeAttribute("aria-busy");
  }
}
