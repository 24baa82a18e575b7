import { type Connection, isOver } from "./connection.js";
import { Emitter } from "./emitter.js";
import { resumeOnGesture, toInt16 } from "./sound.js";

/** The text of capture.ts, which the build puts here. */
declare const CAPTURE_SOURCE: string;

export interface MicrophoneOptions {
  /** "audio" is the agent's own voice, and the default. With "hear", the agent listens. */
  as?: "audio" | "hear";
  /** Any stream with sound, in place of the default microphone. It stays yours to stop. */
  stream?: MediaStream;
  /** The URL of the package's capture.js, for a page whose policy bars scripts from blobs. */
  worklet?: string;
}

interface Events {
  chunk: { samples: Int16Array; rate: number };
  /** Once for each new reason. Sending goes on. */
  refused: Error;
  /** The device has gone, and the microphone is closed. */
  ended: undefined;
}

/** Two seconds of chunks. Beyond that the link is stuck, and old sound is of no use. */
const MOST_UNANSWERED = 200;

/** Sends live sound to the agent as it is captured. */
export class Microphone extends Emitter<Events> {
  as: "audio" | "hear";
  /** The latest chunk's peak, 0 to 1. */
  level = 0;
  readonly #connection: Connection;
  readonly #cleanups: (() => void)[] = [];
  #unanswered = 0;
  #refusal = "";

  static async open(connection: Connection, options: MicrophoneOptions = {}): Promise<Microphone> {
    if (!isSecureContext) {
      throw new Error("Browsers allow a microphone only over https, or on localhost.");
    }
    const microphone = new Microphone(connection, options.as ?? "audio");
    await microphone.#start(options).catch((error) => {
      microphone.close();
      throw error;
    });
    return microphone;
  }

  private constructor(connection: Connection, as: "audio" | "hear") {
    super();
    this.#connection = connection;
    this.as = as;
  }

  close(): void {
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
    this.level = 0;
  }

  async #start({ stream: given, worklet }: MicrophoneOptions): Promise<void> {
    // Echo cancellation keeps the agent's own speech out. Gain control would flatten the stresses.
    const audio = { echoCancellation: true, autoGainControl: false };
    const stream = given ?? (await navigator.mediaDevices.getUserMedia({ audio }));
    for (const track of stream.getAudioTracks()) {
      const ended = () => {
        this.close();
        this.emit("ended", undefined);
      };
      track.addEventListener("ended", ended);
      this.#cleanups.push(() => track.removeEventListener("ended", ended));
      if (!given) this.#cleanups.push(() => track.stop());
    }
    const context = new AudioContext();
    this.#cleanups.push(resumeOnGesture(context), () => void context.close());
    const url =
      worklet ?? URL.createObjectURL(new Blob([CAPTURE_SOURCE], { type: "text/javascript" }));
    await context.audioWorklet.addModule(url).finally(() => worklet || URL.revokeObjectURL(url));
    const capture = new AudioWorkletNode(context, "cospeech-capture", {
      numberOfOutputs: 0,
      channelCount: 1,
      channelCountMode: "explicit", // Web Audio then mixes the channels down.
    });
    capture.port.onmessage = ({ data }) => this.#send(data, context.sampleRate);
    const source = context.createMediaStreamSource(stream);
    source.connect(capture);
    this.#cleanups.push(() => {
      capture.port.onmessage = null;
      source.disconnect();
    });
  }

  #send(chunk: Float32Array, rate: number): void {
    const samples = toInt16(chunk);
    this.level = chunk.reduce((peak, sample) => Math.min(Math.max(peak, Math.abs(sample)), 1), 0);
    this.emit("chunk", { samples, rate });
    if (isOver(this.#connection.state) || this.#unanswered >= MOST_UNANSWERED) return;
    this.#unanswered++;
    this.#connection
      .request(this.as, { rate, pcm: new Uint8Array(samples.buffer) })
      .then(
        () => {
          this.#refusal = "";
        },
        (error: Error) => {
          if (error.message !== this.#refusal) this.emit("refused", error);
          this.#refusal = error.message;
        },
      )
      .finally(() => this.#unanswered--);
  }
}
