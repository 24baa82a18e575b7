/** A button for each gesture. Together they are one stop of the Tab key, and arrows move within. */

import type { Connection } from "cospeech";
import type { Clips } from "./clips";
import { block } from "./dom";
import { attempt } from "./notices";

// These show the library best, so they come first. The rest follow in the engine's order.
const FIRST = ["wave", "welcome", "thumbs_up", "nod", "shake", "shrug", "think", "laugh", "clap"];
const STEPS: Record<string, number> = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
const LIT_MILLISECONDS = 900;

export class Gestures {
  private readonly toolbar = block("gestures");
  private readonly help = block("gesture-help");
  private readonly hint = this.help.textContent;
  private buttons = new Map<string, HTMLButtonElement>();
  private descriptions = new Map<string, string>();

  constructor(
    private readonly connection: Connection,
    private readonly clips: Clips,
  ) {
    this.toolbar.onkeydown = (event) => this.moveFocus(event);
    this.toolbar.onpointerleave = () => {
      this.help.textContent = this.hint;
    };
    connection.on("event", ({ type, text }) => {
      const landed = type === "gesture" ? this.buttons.get(text)?.classList : undefined;
      landed?.add("landed");
      if (landed) setTimeout(() => landed.remove("landed"), LIT_MILLISECONDS);
    });
  }

  async fetchDescriptions(): Promise<void> {
    type Reply = { descriptions: Record<string, string> };
    const { descriptions } = await this.connection.request<Reply>("gestures");
    this.descriptions = new Map(Object.entries(descriptions));
    // A page that only watches cannot ask the engine, and still shows which gesture lands.
    if (!this.buttons.size) this.offer([...this.descriptions.keys()]);
  }

  offer(names: string[]): void {
    if (names.length === this.buttons.size && names.every((name) => this.buttons.has(name))) return;
    const ordered = new Set([...FIRST.filter((name) => names.includes(name)), ...names]);
    this.buttons = new Map([...ordered].map((name, index) => [name, this.newButton(name, index)]));
    this.toolbar.replaceChildren(...this.buttons.values());
  }

  private newButton(name: string, index: number): HTMLButtonElement {
    const button = document.createElement("button");
    const describe = () => {
      this.help.textContent = `[${name}] ${this.descriptions.get(name) ?? ""}`;
    };
    button.textContent = name.replaceAll("_", " ");
    button.tabIndex = index ? -1 : 0;
    button.setAttribute("aria-describedby", this.help.id);
    button.onpointerenter = describe;
    button.onfocus = () => {
      describe();
      for (const each of this.buttons.values()) each.tabIndex = each === button ? 0 : -1;
    };
    button.onclick = () => {
      describe();
      this.clips.noteGesture(name);
      void attempt(() => this.connection.gesture(name));
    };
    return button;
  }

  private moveFocus(event: KeyboardEvent): void {
    const buttons = [...this.buttons.values()];
    const present = buttons.indexOf(event.target as HTMLButtonElement);
    const step = STEPS[event.key];
    const next = step ? (present + step) % buttons.length : { Home: 0, End: -1 }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    buttons.at(next)?.focus();
  }
}
