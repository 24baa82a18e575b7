import type { PoseBuffer } from "./poses.js";

/** Sound with a place among the poses. `time` is undefined until the engine has given it one. */
export interface Chunk {
  buffer: AudioBuffer;
  time?: number;
}

// All of these are in seconds.
/** Sound that is further out of step than this, at two checks in a row, is moved. */
const TOLERANCE = 0.03;
/** Sound that would start less than this late is played whole. Beyond it, its start is cut. */
const FORGIVEN = 0.015;
/** How far ahead the audio thread must be told. */
const NOTICE = 0.01;
const CHECK = 0.1;

/**
 * Plays chunks so that each is heard when its pose is seen.
 *
 * The sound card's clock drifts from the engine's, stops while the browser holds sound back, and
 * jumps when headphones are plugged in. So the two are compared for as long as there is sound.
 */
export class Playback {
  readonly #context: AudioContext;
  readonly #output: AudioNode;
  readonly #poses: PoseBuffer;
  readonly #sources = new Map<Chunk, AudioBufferSourceNode | undefined>();
  readonly #timer = setInterval(() => this.update(), 1000 * CHECK);
  /** The context's time less the poses'. All chunks share it, so that they join without a gap. */
  #shift?: number;
  #wasOutOfStep = false;

  constructor(context: AudioContext, output: AudioNode, poses: PoseBuffer) {
    this.#context = context;
    this.#output = output;
    this.#poses = poses;
  }

  /** Call `update` after this, and after a chunk gets its time. */
  add(chunk: Chunk): void {
    this.#sources.set(chunk, undefined);
  }

  remove(chunk: Chunk): void {
    this.#sources.get(chunk)?.stop();
    this.#sources.delete(chunk);
  }

  /** Stop all sound, until `update` places it again. */
  restart(): void {
    for (const [chunk, source] of this.#sources) {
      source?.stop();
      this.#sources.set(chunk, undefined);
    }
    this.#shift = undefined;
  }

  /** The moment that is being heard, on the poses' scale. While sound is held back, that being seen. */
  time(): number | undefined {
    return this.#shift === undefined ? this.#poses.time() : this.#heard() - this.#shift;
  }

  update(): void {
    const context = this.#context;
    if (context.state !== "running") {
      this.restart();
      const seen = this.#poses.time() ?? Number.NEGATIVE_INFINITY;
      for (const chunk of this.#sources.keys()) {
        if ((chunk.time ?? seen) + chunk.buffer.duration < seen) this.#sources.delete(chunk);
      }
      return;
    }
    // Sound cannot be made earlier than the engine's reply, so the motion waits for a slow output.
    const delay = this.#latency() + 2 * NOTICE;
    if (Math.abs(delay - this.#poses.soundDelay) > NOTICE) this.#poses.soundDelay = delay;
    const origin = this.#poses.origin;
    if (origin === undefined) return;
    const wanted = this.#heard() - performance.now() / 1000 + origin;
    const isOutOfStep = Math.abs((this.#shift ?? wanted) - wanted) > TOLERANCE;
    const isSilent = ![...this.#sources.values()].some(Boolean);
    if (isSilent || (isOutOfStep && this.#wasOutOfStep)) this.restart();
    this.#wasOutOfStep = isOutOfStep;

    const soonest = context.currentTime + NOTICE;
    for (const [chunk, playing] of this.#sources) {
      if (playing || chunk.time === undefined) continue;
      const late = soonest - (chunk.time + wanted);
      if (late >= chunk.buffer.duration + FORGIVEN) {
        this.#sources.delete(chunk);
        continue;
      }
      this.#shift ??= wanted + (late > 0 && late < FORGIVEN ? late : 0);
      const start = chunk.time + this.#shift;
      const source = new AudioBufferSourceNode(context, { buffer: chunk.buffer });
      source.connect(this.#output);
      source.onended = () => {
        source.disconnect();
        if (this.#sources.get(chunk) === source) this.#sources.delete(chunk);
      };
      source.start(Math.max(start, soonest), Math.max(soonest - start, 0));
      this.#sources.set(chunk, source);
    }
  }

  close(): void {
    clearInterval(this.#timer);
    this.restart();
    this.#poses.soundDelay = 0;
  }

  #latency(): number {
    return this.#context.baseLatency + (this.#context.outputLatency ?? 0); // Older Safari has none.
  }

  /** The context's time of the sample that is leaving the loudspeaker now. */
  #heard(): number {
    const { contextTime, performanceTime } = this.#context.getOutputTimestamp();
    // Both are 0 until the first sample has left.
    if (!contextTime || !performanceTime) return this.#context.currentTime - this.#latency();
    return contextTime + (performance.now() - performanceTime) / 1000;
  }
}
