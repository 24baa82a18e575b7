/** The file that `cospeech run --view` was given. The engine follows it, and the page sounds it. */

import type { Connection, Speaker, Speech } from "cospeech";
import { type Acts, type Sound, samplesOf, unlessStopped } from "./acts";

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
  // The file gets a new agent, whose poses count from the file's start.
  let forget = () => {};
  const renewed = new Promise<void>((resolve) => {
    if (connection.state.engine === "no_agent") resolve();
    forget = connection.on("event", ({ type }) => type === "removed" && resolve());
  });
  const queued: Speech[] = [];
  try {
    await connection.request("recording", { playing: true });
    await unlessStopped(renewed, stopped);
    await acts.nextPoseTime(stopped);
    // Each piece is fetched and queued while the one before it plays.
    for (let index = 1, time = 0; sound.samples.length; index++) {
      queued.push(await speaker.play(sound, time));
      time += sound.samples.length / sound.rate;
      if (queued.length > 1) await acts.listenTo(queued.shift() as Speech, stopped);
      sound = await piece(index);
    }
    for (const speech of queued) await acts.listenTo(speech, stopped);
  } finally {
    forget();
    for (const speech of queued) speech.stop();
    if (stopped.aborted) await leaveRecording(connection).catch(() => {});
  }
}

/** An agent that follows a file takes no other speech, even after the file's end. */
export async function leaveRecording(connection: Connection): Promise<void> {
  await connection.request("recording", { playing: false });
}
