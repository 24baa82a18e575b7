/** The buttons under the picture, and what plays by itself: the demo's tour, or `run`'s file. */

import type { Connection, Speaker } from "cospeech";
import type { Acts } from "./acts";
import { block, button, setText } from "./dom";
import { canDrive, infoOf, recordingOf } from "./info";
import { playRecording } from "./recording";
import { giveTour } from "./tour";

export const TOUR = "The tour";
const BETWEEN_TOURS = 2; // seconds
const CLICK_MILLISECONDS = 600;

/** Call the result once the character is in the picture, so that nothing is missed. */
export function setUpProgramme(connection: Connection, speaker: Speaker, acts: Acts): () => void {
  let due = false; // whether it has yet to start by itself
  let played = false;

  function play(): Promise<void> {
    played = true;
    const name = recordingOf(connection);
    if (name) {
      return acts.perform(name, (stopped) => playRecording(connection, speaker, acts, stopped));
    }
    return acts.perform(TOUR, async (stopped) => {
      await giveTour(connection, acts, stopped);
      // Until the browser allows sound, nobody has clicked, so perhaps nobody has seen it.
      while (speaker.blocked) {
        await acts.pause(BETWEEN_TOURS, stopped);
        await giveTour(connection, acts, stopped);
      }
    });
  }

  function update(): void {
    const name = recordingOf(connection);
    const automatic = Boolean(name || infoOf(connection).demo);
    setText(block("play-name"), `${played ? "Replay" : "Play"} ${name ?? "the tour"}`);
    button("play").disabled = !canDrive(connection);
    if (automatic && due && canDrive(connection)) {
      due = false;
      if (!acts.name) void play();
    }
    if (automatic && played && speaker.blocked) button("sound").hidden = false;
  }

  button("play").onclick = play;
  button("sound").onclick = () => {
    void play();
    button("stop").focus();
    button("sound").hidden = true;
  };
  connection.on("state", update);
  speaker.on("blocked", () => {
    // A press unblocks the sound before it has become a click, so the button stays for that.
    setTimeout(() => {
      if (!speaker.blocked) button("sound").hidden = true;
      update();
    }, CLICK_MILLISECONDS);
  });
  acts.watchers.push(update);
  return () => {
    due = !played || !document.hidden; // A tab that was left open long ago stays quiet.
    update();
  };
}
