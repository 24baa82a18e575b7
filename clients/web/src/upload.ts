import type { GLTF } from "three/addons/loaders/GLTFLoader.js";
import type { Connection } from "./connection.js";
import { Disconnected, PART_BYTES } from "./messages.js";
import type { AvatarPlan, BoneMap } from "./plan.js";

const uploads = new WeakMap<Connection, Promise<unknown>>();

/** The gateway works out how to drive the avatar. This waits for one, however long it is away. */
export async function askForPlan(
  connection: Connection,
  gltf: GLTF,
  boneMap?: BoneMap,
): Promise<AvatarPlan> {
  const file = await withoutImages(gltf);
  // Parts carry no name, so a connection sends one file at a time.
  const earlier = uploads.get(connection)?.catch(() => {});
  const plan = Promise.resolve(earlier).then(() => send(connection, file, boneMap));
  uploads.set(connection, plan);
  return plan;
}

async function send(connection: Connection, file: Blob, bone_map?: BoneMap): Promise<AvatarPlan> {
  for (;;) {
    await connection.opened();
    // A gateway forgets the parts when the connection breaks, so the file then starts again.
    let broken = false;
    const stop = connection.on("state", ({ engine }) => {
      broken ||= engine === "offline";
    });
    try {
      for (let at = 0; ; at += PART_BYTES) {
        const part = new Uint8Array(await file.slice(at, at + PART_BYTES).arrayBuffer());
        if (broken) break;
        const more = at + PART_BYTES < file.size;
        const reply = await connection.request<AvatarPlan>("avatar", {
          file: part,
          more,
          bone_map,
        });
        if (!more) return reply;
      }
    } catch (error) {
      if (!(error instanceof Disconnected)) throw error;
    } finally {
      stop();
    }
  }
}

/**
 * One GLB with what the loader read, even if that was a .gltf with other files beside it.
 *
 * Images are most of a real avatar's size, and the engine does not need them.
 */
export async function withoutImages({ parser }: GLTF): Promise<Blob> {
  const { images = [], animations: _, ...document } = parser.json;
  const unused = new Set(images.map((image: { bufferView?: number }) => image.bufferView));
  const blocks: (ArrayBuffer | Uint8Array<ArrayBuffer>)[] = [];
  const bufferViews = [];
  let size = 0;
  for (const [index, { byteStride }] of (document.bufferViews ?? []).entries()) {
    let bytes = new ArrayBuffer(0);
    if (!unused.has(index)) {
      // The loader gives a meshopt view decoded. It has given a Draco one away to a worker, which
      // leaves that empty, so it is read again.
      bytes = await parser.getDependency("bufferView", index);
      if (!bytes.byteLength) bytes = await parser.loadBufferView(index);
    }
    bufferViews.push({ buffer: 0, byteOffset: size, byteLength: bytes.byteLength, byteStride });
    blocks.push(bytes, new Uint8Array(-bytes.byteLength & 3));
    size += bytes.byteLength + (-bytes.byteLength & 3);
  }
  const whole = { ...document, bufferViews, buffers: [{ byteLength: size }] };
  const text = new TextEncoder().encode(JSON.stringify(whole));
  const spaces = " ".repeat(-text.length & 3);
  const textSize = text.length + spaces.length;
  const numbers = (...values: number[]) => Uint32Array.from(values);
  const header = ["glTF", numbers(2, 28 + textSize + size, textSize), "JSON"];
  return new Blob([...header, text, spaces, numbers(size), "BIN\0", ...blocks]);
}
