import type { Chunk, Playback } from "./playback.js";

export type Ending = "finished" | "interrupted" | "abandoned";

/** Sound that is queued or playing. */
export interface Speech {
  /** As in the `started` and `ended` events. */
  readonly name: string;
  /** "abandoned" also covers a refusal, and an engine or a connection that has gone. */
  readonly ended: Promise<Ending>;
  /** The seconds of it that have been heard. Undefined before it starts and after it ends. */
  position(): number | undefined;
  /** Silence it. The motion goes on, unless you interrupt the agent. */
  stop(): void;
}

/** The chunks of one speech, and how it ends. */
export class Track implements Speech {
  readonly name = Math.random().toString(36).slice(2);
  readonly ended: Promise<Ending>;
  ending?: Ending;
  /** Where each chunk lies. Only the playback holds its samples, and frees them once played. */
  readonly #places: { seconds: number; time?: number; chunk?: WeakRef<Chunk> }[] = [];
  readonly #playback: Playback;
  #resolve: (ending: Ending) => void = () => {};
  #startTime?: number;
  #silenced = false;

  constructor(playback: Playback) {
    this.#playback = playback;
    this.ended = new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  /** `time` is on the poses' scale. Without one, the chunk follows the one before, or the start. */
  add(buffer: AudioBuffer, time?: number): void {
    if (this.ending) return;
    const chunk = { buffer };
    this.#places.push({ seconds: buffer.duration, time, chunk: new WeakRef(chunk) });
    if (!this.#silenced) this.#playback.add(chunk);
    this.#place();
  }

  startAt(time: number): void {
    this.#startTime = time;
    this.#place();
  }

  /** The engine has skipped so many seconds of it, while its frames went on counting by one. */
  skip(seconds: number): void {
    for (const place of this.#places) {
      if (place.time !== undefined) place.time -= seconds;
    }
    this.#place();
  }

  position(): number | undefined {
    const now = this.#playback.time();
    if (now === undefined || this.ending) return undefined;
    const begun = this.#places.filter(({ time }) => time !== undefined && time <= now);
    const heard = begun.map(({ seconds, time = 0 }) => Math.min(now - time, seconds));
    return begun.length ? heard.reduce((sum, seconds) => sum + seconds) : undefined;
  }

  stop(): void {
    this.#silenced = true;
    for (const place of this.#places) {
      const chunk = place.chunk?.deref();
      if (chunk) this.#playback.remove(chunk);
    }
  }

  finish(ending: Ending): void {
    if (this.ending) return;
    this.ending = ending;
    if (ending !== "finished") this.stop();
    this.#resolve(ending);
  }

  #place(): void {
    let end = this.#startTime;
    for (const place of this.#places) {
      // The engine counts at 16 kHz, so its times can be a sample or two off the true join.
      const joins = end !== undefined && Math.abs((place.time ?? end) - end) < 0.002;
      if (joins && (place.time === undefined || place !== this.#places[0])) place.time = end;
      end = place.time === undefined ? undefined : place.time + place.seconds;
      const chunk = place.chunk?.deref();
      if (chunk) chunk.time = place.time;
    }
    this.#playback.update();
  }
}
