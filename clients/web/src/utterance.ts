import type { Connection } from "./connection.js";
import { PART_BYTES } from "./messages.js";
import type { Playback } from "./playback.js";
import { pcmOf, type Sound } from "./sound.js";
import { type Speech, Track } from "./speech.js";

/** Give `text` or `words`; either may hold tags. With neither, the engine recognises the words. */
export interface Script {
  text?: string;
  /** In seconds from the utterance's start. */
  words?: [text: string, start: number, end: number][];
}

/** Speech that comes in chunks, such as a streaming voice's. */
export interface Utterance extends Speech {
  /** Chunks go out in the order of the calls. After an interrupt they are dropped. */
  push(sound: Sound, script?: Script): Promise<void>;
  /** No more chunks follow. */
  end(): Promise<void>;
}

export interface Sender {
  connection: Connection;
  playback: Playback;
  /** Undefined for a chunk with no samples. */
  decode(sound: Sound): Promise<AudioBuffer | undefined>;
  /** Runs jobs one after another, so that a quick one cannot overtake one that is decoding. */
  inTurn(job: () => Promise<void>): Promise<void>;
}

const PART_SAMPLES = PART_BYTES / 2;

export class SentUtterance extends Track implements Utterance {
  readonly #sender: Sender;
  #index = 0;
  #rate = 0;
  /** The script of chunks that had no sound, and came before any that had. */
  #early: Script = {};

  constructor(sender: Sender) {
    super(sender.playback);
    this.#sender = sender;
  }

  push(sound: Sound | undefined, script: Script = {}, last = false): Promise<void> {
    // This starts now, because the caller may fill its array again as soon as we return.
    const decoding = sound === undefined ? undefined : this.#sender.decode(sound);
    decoding?.catch(() => {}); // It is awaited in its turn.
    return this.#sender.inTurn(async () => {
      try {
        await this.#send(await decoding, script, last);
      } catch (error) {
        if (this.ending || (this.#index && (await this.#endsSoon()))) return;
        // An utterance that has begun stays open for another try, and the engine ends it otherwise.
        if (!this.#index) this.finish("abandoned");
        throw error;
      }
    });
  }

  end(): Promise<void> {
    return this.push(undefined, {}, true);
  }

  /** When another client interrupts, our next chunk may be refused before the event has come. */
  #endsSoon(): Promise<unknown> {
    return Promise.race([this.ended, new Promise((resolve) => setTimeout(resolve, 500))]);
  }

  async #send(buffer: AudioBuffer | undefined, script: Script, last: boolean): Promise<void> {
    const { connection } = this.#sender;
    if (!buffer && !this.#index) {
      // The first chunk fixes the rate, so a script that comes before any sound waits for some.
      this.#early = joined(this.#early, script);
      if (last) this.finish("finished");
      return;
    }
    this.#rate = buffer?.sampleRate ?? this.#rate;
    const chunk = { utterance: this.name, index: this.#index, last, rate: this.#rate };
    for (let part = 0; !this.ending; part++) {
      const [start, end] = [part * PART_SAMPLES, (part + 1) * PART_SAMPLES];
      const more = end < (buffer?.length ?? 0);
      const pcm = buffer ? pcmOf(buffer, start, end) : new Uint8Array();
      const words = part ? {} : joined(this.#early, script);
      const { time, delay } = await connection.request<{ time?: number; delay: number }>("say", {
        ...chunk,
        ...words,
        pcm,
        part,
        more,
      });
      if (more) continue;
      this.#index++;
      this.#early = {};
      if (typeof time === "number") connection.poses.expect(time, delay);
      if (buffer) this.add(buffer, time ?? undefined);
      return;
    }
  }
}

function joined(first: Script, second: Script): Script {
  return {
    text: first.text === undefined ? second.text : `${first.text} ${second.text ?? ""}`,
    words: first.words ? [...first.words, ...(second.words ?? [])] : second.words,
  };
}
