/** One line that tells the user what went wrong, until they dismiss it or try something else. */

import { block, button } from "./dom";

const box = block("notice");

/** The engine's messages are written to follow "cospeech: " in a terminal. */
export function sentence(message: string): string {
  const startsWithPlainWord = /^[a-z]+[ ,]/.test(message) && !message.startsWith("cospeech");
  const opened = startsWithPlainWord ? message.charAt(0).toUpperCase() + message.slice(1) : message;
  const quoted = opened.replace(/`(cospeech [^`]+)`/g, "“$1”");
  return /[.!?]$|^$/.test(quoted) ? quoted : `${quoted}.`;
}

export function notify(problem: unknown): void {
  if (problem instanceof DOMException && problem.name === "AbortError") return;
  box.hidden = false;
  const text = problem instanceof Error ? problem.message : String(problem);
  block("notice-text").textContent = sentence(text);
}

/** Do what the user asked for, and tell them if it fails. */
export async function attempt(action: () => unknown): Promise<void> {
  box.hidden = true;
  try {
    await action();
  } catch (problem) {
    notify(problem);
  }
}

button("dismiss").onclick = () => {
  box.hidden = true;
};
