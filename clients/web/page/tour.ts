/** The demo's dialogue: the character speaks, listens to a visitor, thinks, and answers. */

import type { Connection } from "cospeech";
import { type Acts, cutShort, type Sound, samplesOf, unlessStopped } from "./acts";
import type { Word } from "./captions";

interface Turn {
  speaker: "character" | "partner";
  start: number; // seconds of the tour's sound
  end: number;
  words: Word[]; // timed from the turn's start
}

export async function giveTour(connection: Connection, acts: Acts, stopped: AbortSignal) {
  const asked = connection.request<Sound & { turns: Turn[] }>("tour");
  const { turns, ...whole } = await unlessStopped(asked, stopped);
  const { samples, rate } = samplesOf(whole);
  // The tour may be under way from another tab, or from before this page was opened.
  if (connection.state.engine === "live") await connection.interrupt();
  acts.startClip();

  // Between its own utterances, the tour gives way to anyone else's.
  const takenOver = new AbortController();
  const over = AbortSignal.any([stopped, takenOver.signal]);
  let speaking = false;
  const forget = connection.on("event", ({ type }) => {
    if (type === "started" && !speaking) takenOver.abort(cutShort());
  });
  try {
    for (const [index, { speaker, start, end, words }] of turns.entries()) {
      const sound = { samples: samples.slice(start * rate, end * rate), rate };
      speaking = speaker === "character";
      if (speaking) {
        await acts.say(sound, words, over);
        speaking = false;
      } else {
        await acts.hear(sound, words, over);
        await connection.think();
      }
      await acts.pause((turns[index + 1]?.start ?? end) - end, over);
    }
  } finally {
    forget();
    // This ends the thinking.
    if (stopped.aborted && !speaking) await connection.interrupt().catch(() => {});
  }
}
