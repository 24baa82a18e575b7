/** The microphone's AudioWorklet. It runs on the audio thread, and is built into a file of its own. */

declare const sampleRate: number;
declare function registerProcessor(name: string, processor: unknown): void;
declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}

/** The engine's latency grows with the length of a chunk. */
const CHUNK_SECONDS = 0.01;

class Capture extends AudioWorkletProcessor {
  #chunk = new Float32Array(Math.round(CHUNK_SECONDS * sampleRate));
  #filled = 0;

  process(inputs: Float32Array[][]): boolean {
    for (const sample of inputs[0]?.[0] ?? []) {
      this.#chunk[this.#filled++] = sample;
      if (this.#filled === this.#chunk.length) {
        this.port.postMessage(this.#chunk);
        this.#filled = 0;
      }
    }
    return true;
  }
}

registerProcessor("cospeech-capture", Capture);

export {};
