/** A sound card, a clock and an engine, all simulated, so that timing can be tested exactly. */

import type { TestContext } from "node:test";
import { type Connection, PoseBuffer, Speaker, type StreamEvent } from "cospeech";
import { Emitter } from "../src/emitter.js";

export const RATE = 8000;

class Buffer {
  readonly numberOfChannels = 1;
  readonly length: number;
  readonly sampleRate: number;
  readonly duration: number;
  readonly #samples: Float32Array;

  constructor({ length, sampleRate }: { length: number; sampleRate: number }) {
    [this.length, this.sampleRate, this.duration] = [length, sampleRate, length / sampleRate];
    this.#samples = new Float32Array(length);
  }

  getChannelData(): Float32Array {
    return this.#samples;
  }
}

class Card extends EventTarget {
  state = "running";
  currentTime = 5;
  baseLatency = 0.01;
  outputLatency = 0.03;
  /** Its seconds for each of the computer's. */
  speed = 1;
  readonly sources: Source[] = [];

  getOutputTimestamp() {
    const contextTime = this.currentTime - this.baseLatency - this.outputLatency;
    return { contextTime, performanceTime: performance.now() };
  }

  async resume(): Promise<void> {}

  /** The samples that are leaving the loudspeaker: one for each source that is playing. */
  heard(): number[] {
    const time = this.getOutputTimestamp().contextTime;
    const playing = this.sources.filter(({ from, to }) => from <= time && time < to);
    return (this.state === "running" ? playing : []).map(
      ({ buffer, from, offset }) =>
        buffer.getChannelData()[Math.floor((time - from + offset) * RATE)] ?? 0,
    );
  }
}

class Source {
  from = 0;
  to = 0;
  offset = 0;
  onended?: () => void;
  readonly buffer: Buffer;
  readonly #card: Card;

  constructor(card: Card, { buffer }: { buffer: Buffer }) {
    [this.#card, this.buffer] = [card, buffer];
  }

  connect(): void {}
  disconnect(): void {}

  start(when: number, offset: number): void {
    this.from = Math.max(when, this.#card.currentTime);
    [this.offset, this.to] = [offset, this.from + this.buffer.duration - offset];
    this.#card.sources.push(this);
  }

  stop(): void {
    this.to = Math.min(this.to, this.#card.currentTime);
  }
}

interface Say {
  utterance: string;
  index: number;
  more: boolean;
  pcm: Uint8Array;
  text?: string;
}

/** Stands in for a Connection. It places chunks as docs/protocol.md says. */
class Engine extends Emitter<Record<string, unknown>> {
  readonly poses = new PoseBuffer();
  readonly state = { engine: "live", agent: "default" };
  readonly said: (Say & { time: number })[] = [];
  /** When frame 0 was due, in milliseconds. */
  start = 0;
  frame = 0;
  /** As if another client's utterance were still open. */
  holdsBack = false;
  #end = 0;

  publish(): void {
    for (; this.start + (1000 * this.frame) / 30 <= performance.now(); this.frame++) {
      const { frame } = this;
      this.poses.add({ frame, time: frame / 30, root: [0, 0, 0], rotations: new Float32Array() });
    }
  }

  announce(event: Partial<StreamEvent>): void {
    if (event.type === "stalled") this.poses.forgetClock();
    this.emit("event", { frame: this.frame, ...event });
  }

  go(): void {
    this.emit("state", { ...this.state, engine: "gone" });
  }

  async request(_: string, say: Say) {
    const time = Math.max(this.#end, this.frame / 30);
    this.#end = time + say.pcm.length / 2 / RATE;
    this.said.push({ ...say, time });
    const delay = time - (performance.now() - this.start) / 1000;
    return this.holdsBack ? { time: null, delay: null } : { time, delay };
  }

  async interrupt(): Promise<void> {}
}

export function studio(context: TestContext, settings: Partial<Card> = {}) {
  let now = 1000;
  context.mock.method(performance, "now", () => now);
  context.mock.timers.enable({ apis: ["setInterval"] });
  class Gain {
    connect(): void {}
    disconnect(): void {}
  }
  const browser = { AudioBuffer: Buffer, AudioBufferSourceNode: Source, GainNode: Gain };
  Object.assign(globalThis, browser, { addEventListener() {} });
  const card = Object.assign(new Card(), settings);
  const engine = new Engine();
  const speaker = new Speaker(engine as unknown as Connection, {
    context: card as unknown as AudioContext,
  });

  /** Lets time pass. For each 10 ms, it gives what is heard and the time of the pose that is seen. */
  function pass(seconds: number, publishing = true) {
    const moments = [];
    for (let step = 0; step < 100 * seconds; step++) {
      now += 10;
      if (card.state === "running") card.currentTime += 0.01 * card.speed;
      if (publishing) engine.publish();
      for (const source of card.sources.filter(({ to }) => to <= card.currentTime)) {
        source.onended?.();
        source.onended = undefined;
      }
      context.mock.timers.tick(10);
      moments.push({ heard: card.heard(), seen: engine.poses.sample()?.time ?? 0 });
    }
    return moments;
  }

  pass(1);
  return { card, engine, speaker, pass };
}
