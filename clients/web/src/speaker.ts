import { type Connection, isOver } from "./connection.js";
import { Emitter } from "./emitter.js";
import { FPS, type StreamEvent } from "./messages.js";
import { Playback } from "./playback.js";
import { bufferOf, decode, resumeOnGesture, type Sound } from "./sound.js";
import { type Ending, type Speech, Track } from "./speech.js";
import { type Script, type Sender, SentUtterance, type Utterance } from "./utterance.js";

export interface SpeakerOptions {
  context?: AudioContext;
  /** A node of that context, such as a panner. The default is the loudspeakers. */
  output?: AudioNode;
}

/** Sends speech to the agent, and plays it in step with the motion. */
export class Speaker extends Emitter<{ blocked: boolean }> {
  readonly context: AudioContext;
  readonly #connection: Connection;
  readonly #gain: GainNode;
  readonly #playback: Playback;
  readonly #sender: Sender;
  /** Those that have not ended, each with the time when it will, if that is known. */
  readonly #tracks = new Map<Track, number>();
  readonly #cleanups: (() => void)[];
  #queue = Promise.resolve();

  constructor(connection: Connection, { context, output }: SpeakerOptions = {}) {
    super();
    this.context = context ?? (output?.context as AudioContext) ?? new AudioContext();
    this.#connection = connection;
    this.#gain = new GainNode(this.context);
    this.#gain.connect(output ?? this.context.destination);
    this.#playback = new Playback(this.context, this.#gain, connection.poses);
    this.#sender = {
      connection,
      playback: this.#playback,
      decode: async (sound) =>
        typeof sound === "object" && "samples" in sound ? bufferOf(sound) : this.decode(sound),
      inTurn: (job) => {
        const turn = this.#queue.then(job);
        this.#queue = turn.catch(() => {});
        return turn;
      },
    };
    const changed = () => {
      this.#playback.update();
      this.emit("blocked", this.blocked);
    };
    this.context.addEventListener("statechange", changed);
    const timer = setInterval(() => this.#endThoseHeard(), 50);
    let { agent, engine } = connection.state;
    this.#cleanups = [
      connection.on("event", (event) => this.#notice(event)),
      connection.on("state", (state) => {
        const moved = state.agent !== agent && engine !== "connecting";
        // Behind a proxy, an agent can vanish with no `removed` event, which would clear its poses.
        const vanished =
          state.engine === "no_agent" && engine !== "no_agent" && connection.poses.newest;
        if (moved || vanished || (isOver(state) && engine !== "connecting"))
          this.#endAll("abandoned");
        ({ agent, engine } = state);
      }),
      resumeOnGesture(this.context),
      () => clearInterval(timer),
      () => this.context.removeEventListener("statechange", changed),
      () => void (context || output || this.context.close()),
    ];
  }

  /** Whether the browser holds sound back. A click or a key lifts that, and the sound joins in step. */
  get blocked(): boolean {
    return this.context.state !== "running";
  }

  /** 1 is the sound's own level. */
  get volume(): number {
    return this.#gain.gain.value;
  }

  set volume(volume: number) {
    this.#gain.gain.value = volume;
  }

  decode(sound: Sound): Promise<AudioBuffer> {
    return decode(this.context, sound);
  }

  /** Queue a whole utterance. It resolves when the engine has it; await `ended` to hear it out. */
  async say(sound: Sound, script?: Script): Promise<Speech> {
    const utterance = this.#keep(new SentUtterance(this.#sender));
    await utterance.push(sound, script, true);
    return utterance;
  }

  utterance(): Utterance {
    return this.#keep(new SentUtterance(this.#sender));
  }

  /** Play sound that the engine has from elsewhere. `time` is its start, on the poses' scale. */
  async play(sound: Sound, time: number): Promise<Speech> {
    const track = this.#keep(new Track(this.#playback));
    const buffer = await this.decode(sound).catch((error) => {
      track.finish("abandoned");
      throw error;
    });
    track.add(buffer, time);
    if (!track.ending) this.#tracks.set(track, time + buffer.duration);
    return track;
  }

  /** Stop the sound at once, and drop all that the agent was still to say. */
  async interrupt(): Promise<void> {
    this.#endAll("interrupted");
    await this.#connection.interrupt();
  }

  close(): void {
    this.#endAll("abandoned");
    this.#playback.close();
    this.#gain.disconnect();
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }

  #keep<Kind extends Track>(track: Kind): Kind {
    this.#tracks.set(track, Number.POSITIVE_INFINITY);
    void track.ended.then(() => this.#tracks.delete(track));
    return track;
  }

  #notice({ type, frame, utterance, reason, seconds }: StreamEvent): void {
    if (type === "removed") this.#endAll("abandoned");
    if (type === "stalled") this.#playback.restart();
    for (const track of this.#tracks.keys()) {
      if (type === "stalled" && track instanceof SentUtterance) track.skip(seconds);
      if (track.name !== utterance) continue;
      if (type === "started") track.startAt(frame / FPS);
      // The event comes before its moment is seen and heard.
      if (reason === "finished") this.#tracks.set(track, frame / FPS);
      else if (reason) track.finish(reason);
    }
  }

  #endThoseHeard(): void {
    const now = this.#tracks.size ? this.#playback.time() : undefined;
    for (const [track, end] of this.#tracks) {
      if (now !== undefined && now >= end) track.finish("finished");
    }
  }

  #endAll(ending: Ending): void {
    for (const track of this.#tracks.keys()) track.finish(ending);
  }
}
