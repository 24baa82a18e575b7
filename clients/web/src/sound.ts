/** Mono. Floats have full scale at 1. */
export interface Samples {
  samples: Float32Array | Int16Array;
  rate: number;
}

/** A string is the URL of a sound file. A Blob or an ArrayBuffer is the content of one. */
export type Sound = string | Blob | ArrayBuffer | AudioBuffer | Samples;

/** Undefined if there are no samples, which an AudioBuffer cannot hold. */
export function bufferOf({ samples, rate }: Samples): AudioBuffer | undefined {
  if (!samples.length) return undefined;
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: rate });
  const scale = samples instanceof Int16Array ? 1 / 32768 : 1;
  const channel = buffer.getChannelData(0);
  samples.forEach((sample, at) => {
    channel[at] = sample * scale;
  });
  return buffer;
}

export async function decode(context: BaseAudioContext, sound: Sound): Promise<AudioBuffer> {
  if (sound instanceof AudioBuffer) return sound;
  if (typeof sound === "string") {
    const response = await fetch(sound);
    if (!response.ok) throw new Error(`Cannot load ${sound} (${response.status}).`);
    return decode(context, await response.blob());
  }
  if ("samples" in sound) {
    return bufferOf(sound) ?? Promise.reject(new Error("The sound has no samples."));
  }
  // Decoding takes the bytes away, so the caller's are copied.
  const bytes = sound instanceof Blob ? await sound.arrayBuffer() : sound.slice(0);
  return context.decodeAudioData(bytes).catch((cause) => {
    throw new Error("This browser cannot read that sound. Try a WAV or MP3 file.", { cause });
  });
}

/** The samples from `start` to before `end`, as the engine takes them: mono and 16-bit. */
export function pcmOf(buffer: AudioBuffer, start: number, end: number): Uint8Array {
  const mono = new Float32Array(Math.min(end, buffer.length) - start);
  for (let channel = 0; channel < buffer.numberOfChannels; channel++) {
    const samples = buffer.getChannelData(channel).subarray(start, end);
    samples.forEach((sample, at) => {
      mono[at] = (mono[at] ?? 0) + sample / buffer.numberOfChannels;
    });
  }
  return new Uint8Array(toInt16(mono).buffer);
}

export function toInt16(samples: Float32Array): Int16Array {
  const whole = new Int16Array(samples.length);
  samples.forEach((sample, at) => {
    whole[at] = Math.min(Math.max(Math.round(sample * 32768), -32768), 32767);
  });
  return whole;
}

/** Browsers hold sound back until a visitor acts. Returns a function that stops waiting for that. */
export function resumeOnGesture(context: AudioContext): () => void {
  const listening = new AbortController();
  const resume = () => void (context.state !== "running" && context.resume().catch(() => {}));
  for (const name of ["pointerup", "click", "keydown"]) {
    addEventListener(name, resume, { capture: true, signal: listening.signal });
  }
  resume();
  return () => listening.abort();
}
