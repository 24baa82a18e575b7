/** The page gives the character one thing to say at a time: the tour, a line or a sound file. */

import type { Connection, Speaker, Speech } from "cospeech";
import type { Captions, Word } from "./captions";
import type { Clips } from "./clips";
import { button } from "./dom";
import { goesOn } from "./info";
import { attempt } from "./notices";

export interface Sound {
  pcm: Uint8Array; // int16
  rate: number;
}

/** The bytes are copied, because a message's need not start at an even address. */
export function samplesOf({ pcm, rate }: Sound): { samples: Int16Array; rate: number } {
  return { samples: new Int16Array(pcm.slice().buffer), rate };
}

export type Act = (stopped: AbortSignal) => Promise<void>;

export class Acts {
  /** Called as an act starts, with its name, and as it ends, with none. */
  readonly watchers: ((name?: string) => void)[] = [];
  private current?: { name: string; stopper: AbortController; over: Promise<void> };

  constructor(
    private readonly connection: Connection,
    private readonly speaker: Speaker,
    private readonly captions: Captions,
    private readonly clips: Clips,
  ) {
    button("stop").onclick = () => this.stop();
    connection.on("state", (state) => goesOn(state) || this.stop());
  }

  get name(): string | undefined {
    return this.current?.name;
  }

  /** Resolves when the act has ended, or has been stopped. */
  perform(name: string, act: Act): Promise<void> {
    const earlier = this.stop();
    const stopper = new AbortController();
    const over = attempt(async () => {
      await earlier;
      stopper.signal.throwIfAborted();
      try {
        await act(stopper.signal);
      } catch (problem) {
        if (!stopper.signal.aborted) throw problem;
      } finally {
        this.captions.clear();
        this.clips.end();
      }
    }).then(() => {
      if (this.current?.stopper === stopper) this.setCurrent(undefined);
    });
    this.setCurrent({ name, stopper, over });
    return over;
  }

  /** An act calls it when its motion starts, so that a download holds none of the wait before. */
  startClip(): void {
    if (this.current) this.clips.begin(this.current.name);
  }

  async stop(): Promise<void> {
    this.current?.stopper.abort();
    await this.current?.over;
  }

  /** Say it with captions. If it does not get to its end, neither does the act. */
  async say(sound: Parameters<Speaker["say"]>[0], words: Word[] | undefined, stopped: AbortSignal) {
    stopped.throwIfAborted();
    const speech = await this.speaker.say(sound, words && { words });
    if (words) this.captions.follow(words, () => speech.position());
    try {
      if ((await unlessStopped(speech.ended, stopped)) !== "finished") throw cutShort();
    } finally {
      // If the engine has gone, there is nothing left to interrupt.
      if (stopped.aborted) await this.speaker.interrupt().catch(() => {});
    }
  }

  /** Play the partner's voice, and have the character listen to it. */
  async hear(sound: ReturnType<typeof samplesOf>, words: Word[], stopped: AbortSignal) {
    const { samples, rate } = sound;
    stopped.throwIfAborted();
    const pcm = new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength);
    await this.connection.request("hear", { rate, pcm });
    const start = await this.nextPoseTime(stopped);
    const speech = await this.speaker.play(sound, start);
    this.captions.follow(words, () => speech.position(), "Visitor");
    await this.listenTo(speech, stopped);
  }

  /** Wait for a sound that is no utterance to end. */
  async listenTo(speech: Speech, stopped: AbortSignal): Promise<void> {
    try {
      if ((await unlessStopped(speech.ended, stopped)) !== "finished") throw cutShort();
    } finally {
      speech.stop();
    }
  }

  /** Wait by the poses' clock, which keeps running in a hidden tab, where timers do not. */
  async pause(seconds: number, stopped: AbortSignal): Promise<void> {
    const start = await this.nextPoseTime(stopped);
    for (let now = start; now >= start && now < start + seconds; ) {
      now = await this.nextPoseTime(stopped);
    }
  }

  private nextPoseTime(stopped: AbortSignal): Promise<number> {
    const next = new Promise<number>((resolve) => {
      const forget = this.connection.on("pose", ({ time }) => {
        forget();
        resolve(time);
      });
    });
    return unlessStopped(next, stopped);
  }

  private setCurrent(current: typeof this.current): void {
    const [play, stop] = [button("play"), button("stop")];
    const hadFocus = document.activeElement === play || document.activeElement === stop;
    this.current = current;
    play.hidden = Boolean(current);
    stop.hidden = !current;
    if (hadFocus) (current ? stop : play).focus();
    for (const watcher of this.watchers) watcher(current?.name);
  }
}

/** It ends an act without a notice. */
export const cutShort = () => new DOMException("Another client took over.", "AbortError");

export function unlessStopped<Result>(work: Promise<Result>, stopped: AbortSignal) {
  return new Promise<Result>((resolve, reject) => {
    const giveUp = () => reject(stopped.reason);
    if (stopped.aborted) giveUp();
    stopped.addEventListener("abort", giveUp);
    work.then(resolve, reject).finally(() => stopped.removeEventListener("abort", giveUp));
  });
}
