/** The file that `cospeech run --view` was given. The engine follows it, and the page sounds it. */

import type { Connection, Speaker, Speech } from "cospeech";
import { type Acts, type Sound, samplesOf, unlessStopped } from "./acts";
import { goesOn, recordingOf } from "./info";

export async function playRecording(
  connection: Connection,
  speaker: Speaker,
  acts: Acts,
  stopped: AbortSignal,
): Promise<void> {
  const piece = async (index: number) => {
    const asked = connection.request<Sound>("recording_sound", { index });
    return samplesOf(await unlessStopped(asked, stopped));
  };
  let sound = await piece(0);
  const queued: Speech[] = [];
  try {
    await setPlaying(connection, true);
    acts.startClip();
    // Each piece is fetched and queued while the one before it plays.
    for (let index = 1, time = 0; sound.samples.length; index++) {
      stopped.throwIfAborted();
      queued.push(await speaker.play(sound, time));
      time += sound.samples.length / sound.rate;
      if (queued.length > 1) await acts.listenTo(queued.shift() as Speech, stopped);
      sound = await piece(index);
    }
    for (const speech of queued) await acts.listenTo(speech, stopped);
  } finally {
    for (const speech of queued) speech.stop();
    if (stopped.aborted) await leaveRecording(connection).catch(() => {});
  }
}

/** An agent that follows a file takes no other speech, even after the file's end. */
export async function leaveRecording(connection: Connection): Promise<void> {
  if (recordingOf(connection)) await setPlaying(connection, false);
}

/**
 * The engine may replace the agent, and the new one's poses count from the file's start.
 *
 * This waits until the old one's stream has ended, because that ends all sound that is queued.
 */
async function setPlaying(connection: Connection, playing: boolean): Promise<void> {
  const listeners: (() => void)[] = [];
  const ended = new Promise<void>((resolve) => {
    listeners.push(
      connection.on("event", ({ type }) => type === "removed" && resolve()),
      connection.on("state", (state) => goesOn(state) || resolve()),
    );
  });
  try {
    const reply = await connection.request<{ replaced: boolean }>("recording", { playing });
    if (reply.replaced) await ended;
  } finally {
    for (const forget of listeners) forget();
  }
}
