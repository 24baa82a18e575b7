/** Keep the poses that were just shown, and have the engine's writers make a file of them. */

import type { Connection, Pose } from "cospeech";
import { block, button, element, select, whileBusy } from "./dom";
import { attempt } from "./notices";

const FPS = 30;
const KEPT_FRAMES = 330 * FPS; // for the longest sound file, and a little more
const TAIL_FRAMES = 1.2 * FPS; // in which the hands come down
const GESTURE_FRAMES = 4 * FPS;
const PART_BYTES = 2 ** 18; // of the poses and of the avatar, under any limit on a message

/** The latest thing that the page had the character do. */
interface Take {
  name: string;
  first: number;
  last: number; // infinite while it goes on
}

export class Clips {
  /** The present avatar's file. There is none for the mannequin. */
  avatar?: File;
  /** Each is a frame's number, its root, its rotations and its face. */
  private rows: Float32Array[] = [];
  private frame = 0; // Unlike the engine's count, this one never goes back.
  private newest?: Pose;
  private take?: Take;
  private takeRows?: Float32Array[]; // once it has ended

  constructor(private readonly connection: Connection) {
    connection.on("pose", (pose) => this.keep(pose));
    element("clip-form", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      const download = button("download");
      if (!download.ariaBusy) void attempt(() => whileBusy(download, this.download()));
    };
  }

  begin(name: string): void {
    const option = block("latest-take") as HTMLOptionElement;
    if (!this.take) option.selected = true;
    option.hidden = option.disabled = false;
    option.textContent = name;
    this.take = { name, first: this.frame + 1, last: Infinity };
    this.takeRows = undefined;
  }

  end(frames = TAIL_FRAMES): void {
    if (this.take) this.take.last = Math.min(this.take.last, this.frame + frames);
  }

  /** A gesture is a take of its own, unless it comes during speech. */
  noteGesture(name: string): void {
    if (this.take?.last === Infinity) return;
    this.begin(`Gesture: ${name}`);
    this.end(GESTURE_FRAMES);
  }

  private keep(pose: Pose): void {
    const { frame, root, rotations, face = [] } = pose;
    const step = frame - (this.newest?.frame ?? frame);
    this.frame += step > 0 && step <= 2 * FPS ? step : 1;
    this.newest = pose;
    const row = new Float32Array([this.frame, ...root, ...rotations, ...face]);
    if (row.length !== this.rows.at(-1)?.length) this.rows = []; // Another engine has started.
    this.rows.push(row);
    while ((this.rows[0]?.[0] ?? Infinity) < this.frame - KEPT_FRAMES) this.rows.shift();
    if (this.take && this.frame >= this.take.last) this.takeRows ??= this.since(this.take.first);
  }

  private since(first: number): Float32Array[] {
    return this.rows.filter((row) => (row[0] as number) >= first);
  }

  private async download(): Promise<void> {
    const [span, format] = [select("clip-span").value, select("clip-format").value];
    const rows =
      span === "take" && this.take
        ? (this.takeRows ?? this.since(this.take.first))
        : this.since(this.frame - Number(span) * FPS + 1);
    if (!rows.length) throw new Error("There is no motion to download yet.");
    const poses = new Blob(rows as Float32Array<ArrayBuffer>[]);
    const avatar = (format !== "vrma" && this.avatar) || new Blob(); // VRMA suits any avatar.
    const has_face = Boolean(this.newest?.face);
    const size = Math.max(poses.size, avatar.size);
    for (let at = 0; at < size; at += PART_BYTES) {
      const part = async (whole: Blob) =>
        new Uint8Array(await whole.slice(at, at + PART_BYTES).arrayBuffer());
      const place = { first: at === 0, last: at + PART_BYTES >= size };
      const bytes = { poses: await part(poses), avatar: await part(avatar) };
      await this.connection.request("clip", { format, has_face, ...place, ...bytes });
    }
    const parts: Uint8Array<ArrayBuffer>[] = [];
    do {
      const reply = await this.connection.request<{ part: Uint8Array<ArrayBuffer> }>("clip_file");
      parts.push(reply.part);
    } while (parts.at(-1)?.length);
    const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: `cospeech.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
