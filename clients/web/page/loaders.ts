/** The decoder of Draco meshes, which comes from the page's own server. */

import { DRACOLoader } from "three/addons/loaders/DRACOLoader.js";
import type { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

/** three.js gives a mesh's bytes away to its worker, and the engine has yet to be sent them. */
class CopyingDracoLoader extends DRACOLoader {
  decodeGeometry(bytes: ArrayBuffer, task: unknown): unknown {
    // @ts-expect-error three.js's types leave this method out.
    return super.decodeGeometry(bytes.slice(0), task);
  }
}

const draco = new CopyingDracoLoader().setDecoderPath("draco/").setWorkerLimit(1);

export const withDraco = (loader: GLTFLoader) => loader.setDRACOLoader(draco);
