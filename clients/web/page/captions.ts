/** Show the phrase that is being said, with the words that are still to come fainter. */

import { block } from "./dom";

export type Word = [text: string, start: number, end: number];

const LONGEST_PHRASE = 60; // characters, which fill two lines of a phone
const SHORTEST_CLAUSE = 20; // characters before a comma, for it to end a phrase
const LEAD_SECONDS = 0.15; // A phrase appears this long before its first word,
const LINGER_SECONDS = 0.8; // and stays this long after its last.
const LIVE_WORDS = 9;
const LIVE_MILLISECONDS = 2500;

export function phrasesOf(words: Word[]): Word[][] {
  const phrases: Word[][] = [[]];
  for (const word of words.filter(([text]) => !/^\[.*\]$/.test(text))) {
    const phrase = phrases.at(-1) as Word[];
    const said = phrase.map(([text]) => text).join(" ");
    const ended =
      /[.!?。！？]["'”’)]*$/.test(said) ||
      (/[,;:]$/.test(said) && said.length >= SHORTEST_CLAUSE) ||
      (said && said.length + word[0].length >= LONGEST_PHRASE);
    if (ended) phrases.push([word]);
    else phrase.push(word);
  }
  return phrases.filter((phrase) => phrase.length);
}

export class Captions {
  private readonly line = block("caption");
  private shown = "";
  private following?: ReturnType<typeof setInterval>;
  private liveWords: string[] = [];
  private liveEnd?: ReturnType<typeof setTimeout>;

  /** Until `clear`. `position` gives the seconds of speech that have gone by. */
  follow(words: Word[], position: () => number | undefined, speaker = ""): void {
    this.clear();
    const phrases = phrasesOf(words);
    this.following = setInterval(() => {
      const now = position() ?? -Infinity;
      const phrase = phrases.findLast(([first]) => first && first[1] - LEAD_SECONDS <= now) ?? [];
      const visible = now < (phrase.at(-1)?.[2] ?? 0) + LINGER_SECONDS ? phrase : [];
      const texts = visible.map(([text]) => text);
      const said = visible.filter(([, start]) => start <= now).length;
      this.show(texts.slice(0, said), texts.slice(said), visible.length ? speaker : "");
    }, 50);
  }

  /** A word that the engine published, of speech whose script the page does not have. */
  add(word: string): void {
    if (this.following) return;
    this.liveWords = [...(this.liveWords.length < LIVE_WORDS ? this.liveWords : []), word];
    this.show(this.liveWords, [], "");
    clearTimeout(this.liveEnd);
    this.liveEnd = setTimeout(() => this.clear(), LIVE_MILLISECONDS);
  }

  clear(): void {
    clearInterval(this.following);
    clearTimeout(this.liveEnd);
    this.following = undefined;
    this.liveWords = [];
    this.show([], [], "");
  }

  private show(said: string[], toCome: string[], speaker: string): void {
    const content = JSON.stringify([said, toCome, speaker]);
    if (content === this.shown) return;
    this.shown = content;
    this.line.classList.toggle("partner", Boolean(speaker));
    this.line.replaceChildren(
      span("speaker", speaker ? [`${speaker}:`] : []),
      span("said", said),
      span("to-come", toCome),
    );
  }
}

function span(className: string, words: string[]): HTMLElement {
  const textContent = words.map((word) => `${word} `).join("");
  return Object.assign(document.createElement("span"), { className, textContent });
}
