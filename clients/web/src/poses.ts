import { FPS, type Pose, type Target } from "./messages.js";

const KEPT_POSES = 2 * FPS;
const CLOCK_POSES = FPS;
/** Seconds a second by which the display may run fast or slow, to follow the engine's clock. */
const SLEW = 0.2;
/** A larger change of that clock, in seconds, is followed at once. */
const JUMP = 0.25;

/**
 * The latest poses, and the clock that says which moment of them to show.
 *
 * Every `now` is in milliseconds, as from `performance.now()`. Other times are in seconds.
 */
export class PoseBuffer {
  /** How far the display trails the stream: a frame to interpolate in, and some for jitter. */
  delay = 1 / FPS + 0.012;
  /** The least delay with which sound can be in step. A `Speaker` sets it. */
  soundDelay = 0;
  #poses: Pose[] = [];
  /** When time 0 would have arrived, going by each recent pose. The earliest was held up least. */
  #origins: number[] = [];
  #shown?: { now: number; lag: number };

  get newest(): Pose | undefined {
    return this.#poses.at(-1);
  }

  add(pose: Pose, now = performance.now()): void {
    if (pose.frame <= (this.newest?.frame ?? -1)) this.clear();
    if (this.#poses.push(pose) > KEPT_POSES) this.#poses.shift();
    if (this.#origins.push(now / 1000 - pose.time) > CLOCK_POSES) this.#origins.shift();
  }

  /** The pose of this time will arrive in so many seconds. That sets the clock before any has. */
  expect(time: number, seconds: number, now = performance.now()): void {
    if (!this.#origins.length) this.#origins.push(now / 1000 + seconds - time);
  }

  clear(): void {
    this.#poses = [];
    this.forgetClock();
  }

  forgetClock(): void {
    this.#origins = [];
    this.#shown = undefined;
  }

  /** When time 0 is to be seen and heard, in seconds on the scale of `performance.now()`. */
  get origin(): number | undefined {
    if (!this.#origins.length) return undefined;
    return Math.min(...this.#origins) + Math.max(this.delay, this.soundDelay);
  }

  /** The moment to show, on the poses' scale. It goes on even if poses stop coming. */
  time(now = performance.now()): number | undefined {
    const origin = this.origin;
    if (origin === undefined) return undefined;
    let lag = origin;
    if (this.#shown && Math.abs(origin - this.#shown.lag) < JUMP) {
      const step = (SLEW * Math.max(now - this.#shown.now, 0)) / 1000;
      lag = Math.min(Math.max(origin, this.#shown.lag - step), this.#shown.lag + step);
    }
    this.#shown = { now: Math.max(now, this.#shown?.now ?? now), lag };
    return now / 1000 - lag;
  }

  /** The pose to show, interpolated. It holds the newest when no more have come. */
  sample(now = performance.now()): Pose | undefined {
    const time = this.time(now) ?? Number.POSITIVE_INFINITY;
    const next = this.#poses.findIndex((pose) => pose.time > time);
    const [from, to] = [this.#poses[next - 1], this.#poses[next]];
    return from && to ? between(from, to, time) : (to ?? this.newest);
  }
}

function between(from: Pose, to: Pose, time: number): Pose {
  const share = (time - from.time) / (to.time - from.time);
  const mix = (others: ArrayLike<number>) => (value: number, at: number) =>
    value + share * ((others[at] ?? value) - value);
  // The stream's quaternions never flip sign, so a straight line between them is the short way.
  const rotations = from.rotations.map(mix(to.rotations));
  for (let at = 0; at < rotations.length; at += 4) {
    const rotation = rotations.subarray(at, at + 4);
    const length = Math.hypot(...rotation);
    rotation.set(rotation.map((value) => value / length));
  }
  const root = from.root.map(mix(to.root)) as Target;
  return { frame: from.frame, time, root, rotations, face: from.face?.map(mix(to.face ?? [])) };
}
