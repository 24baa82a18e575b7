/** Typed lines, sound files and the microphone. */

import { type Connection, Microphone, type Speaker } from "cospeech";
import { type Acts, type Sound, samplesOf, unlessStopped } from "./acts";
import type { Word } from "./captions";
import type { Clips } from "./clips";
import { block, button, element, input, select, whileBusy } from "./dom";
import { canDrive, infoOf } from "./info";
import { attempt, notify } from "./notices";
import { TOUR } from "./programme";
import { leaveRecording } from "./recording";

const LONGEST_MINUTES = 5; // An engine queues no more than this by default.
const LARGEST_MB = 300; // The browser decodes a file whole.
const MICROPHONE_PROBLEMS: Record<string, string> = {
  NotAllowedError: "The browser blocks the microphone. Allow it beside the address, and try again.",
  NotFoundError: "There is no microphone. Connect one, and try again.",
  NotReadableError: "The microphone cannot be opened. Close any program that is using it.",
};

export class SpeechControls {
  private microphone?: Microphone;

  constructor(
    private readonly connection: Connection,
    private readonly speaker: Speaker,
    private readonly acts: Acts,
    private readonly clips: Clips,
  ) {
    element("line-form", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      this.sayLine(input("line").value.trim());
    };
    button("microphone").onclick = () => attempt(() => this.switchMicrophone());
    select("microphone-role").onchange = () => attempt(() => this.castMicrophone());
    connection.on("state", () => this.showWhatWorks());
    // The character can listen while it says a line, but it cannot have two voices.
    acts.watchers.push((name) => {
      if (name === TOUR || (name && this.microphone?.as === "audio")) this.closeMicrophone();
    });
  }

  /** The file is checked first, so that a bad one interrupts nothing. */
  async sayFile(file: File): Promise<void> {
    const { state } = this.connection;
    if (!canDrive(this.connection)) throw new Error(state.watch_only || state.message);
    const tooLong = new Error(
      `“${file.name}” is too long for the page, which plays up to ${LONGEST_MINUTES} minutes. ` +
        "Play it with: cospeech run --view --source FILE",
    );
    if (file.size > LARGEST_MB * 1e6) throw tooLong;
    const sound = await whileBusy(button("choose-sound"), this.speaker.decode(file)).catch(() => {
      throw new Error(
        `“${file.name}” holds no sound that this browser can read. ` +
          "Use a WAV, MP3, FLAC, OGG or M4A file, or a VRM or GLB for an avatar.",
      );
    });
    if (sound.duration > 60 * LONGEST_MINUTES) throw tooLong;
    await this.acts.perform(file.name, async (stopped) => {
      await leaveRecording(this.connection);
      this.acts.startClip();
      await this.acts.say(sound, undefined, stopped);
    });
  }

  private sayLine(text: string): void {
    if (!text) return;
    void this.acts.perform("The typed line", async (stopped) => {
      const asked = this.connection.request<Sound & { words: Word[] }>("speak", { text });
      const line = await whileBusy(button("say"), unlessStopped(asked, stopped));
      await leaveRecording(this.connection);
      this.acts.startClip();
      await this.acts.say(samplesOf(line), line.words, stopped);
    });
    input("line").select();
  }

  private async switchMicrophone(): Promise<void> {
    if (this.microphone) return this.closeMicrophone();
    if (button("microphone").ariaBusy) return;
    const opening = Microphone.open(this.connection, { as: "hear", worklet: "capture.js" });
    const microphone = await whileBusy(button("microphone"), opening).catch((problem: Error) => {
      throw new Error(MICROPHONE_PROBLEMS[problem.name] ?? problem.message);
    });
    this.microphone = microphone;
    button("microphone").ariaPressed = "true";
    microphone.on("chunk", () => {
      button("microphone").style.setProperty("--level", Math.sqrt(microphone.level).toFixed(1));
    });
    microphone.on("refused", notify);
    microphone.on("ended", () => {
      this.closeMicrophone();
      notify("The microphone has gone. Connect it, and switch it on again.");
    });
    await this.castMicrophone();
    this.clips.begin("The microphone");
  }

  /** Give the microphone its chosen role, once nothing else stands in the way. */
  private async castMicrophone(): Promise<void> {
    const role = select("microphone-role").value === "hear" ? "hear" : "audio";
    if (!this.microphone) return;
    if (role === "audio" || this.acts.name === TOUR) await this.acts.stop();
    if (role === "audio") await leaveRecording(this.connection);
    if (this.microphone) this.microphone.as = role;
  }

  private closeMicrophone(): void {
    if (!this.microphone) return;
    this.microphone.close();
    this.microphone = undefined;
    button("microphone").ariaPressed = "false";
    if (!this.acts.name) this.clips.end();
  }

  private showWhatWorks(): void {
    const { state } = this.connection;
    // The button is about to be switched off, and the microphone must not stay open behind it.
    if (!canDrive(this.connection)) this.closeMicrophone();
    if (!("voice" in state.info)) return; // The server has not been reached yet.
    const { voice, microphone } = infoOf(this.connection);
    input("line").disabled = button("say").disabled = !voice;
    block("voice-help").hidden = Boolean(voice) || Boolean(state.watch_only);
    // Two microphones would both feed one voice.
    const taken = Boolean(microphone) && state.agent === "default";
    const roles = select("microphone-role");
    (roles.options[0] as HTMLOptionElement).disabled = taken;
    if (taken) roles.value = "hear";
    if (taken && this.microphone) this.microphone.as = "hear";
  }
}
