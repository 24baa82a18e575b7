/** The decoder of Draco meshes, which comes from the page's own server. */

import { DRACOLoader } from "three/addons/loaders/DRACOLoader.js";
import type { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const draco = new DRACOLoader().setDecoderPath("draco/").setWorkerLimit(1);

export const withDraco = (loader: GLTFLoader) => loader.setDRACOLoader(draco);
