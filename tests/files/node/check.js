// node check.js validate FILE...: Khronos's errors and warnings, a list for each file.
// node check.js play ANIMATION.vrma AVATAR.vrm FRAMES: each bone's position in each frame.
import { readFileSync } from "node:fs";
import { VRMLoaderPlugin } from "@pixiv/three-vrm";
import { VRMAnimationLoaderPlugin, createVRMAnimationClip } from "@pixiv/three-vrm-animation";
import validator from "gltf-validator";
import { AnimationMixer, LoopOnce, Vector3 } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const bytes = (path) => new Uint8Array(readFileSync(path));

async function validate(...paths) {
  const reports = await Promise.all(paths.map((path) => validator.validateBytes(bytes(path))));
  return reports.map((report) => report.issues.messages.filter((issue) => issue.severity < 2));
}

async function play(animationPath, avatarPath, frames) {
  const loader = new GLTFLoader()
    .register((parser) => new VRMLoaderPlugin(parser))
    .register((parser) => new VRMAnimationLoaderPlugin(parser));
  const load = async (path) => (await loader.parseAsync(bytes(path).buffer, "")).userData;
  const { vrm } = await load(avatarPath);
  const [animation] = (await load(animationPath)).vrmAnimations;
  const mixer = new AnimationMixer(vrm.scene);
  const action = mixer.clipAction(createVRMAnimationClip(animation, vrm)).setLoop(LoopOnce);
  action.play().clampWhenFinished = true;
  const positions = {};
  for (let frame = 0; frame < Number(frames); frame++) {
    mixer.update(frame ? 1 / 30 : 0);
    vrm.update(0);
    for (const [name, { node }] of Object.entries(vrm.humanoid.rawHumanBones)) {
      (positions[name] ??= []).push(node.getWorldPosition(new Vector3()).toArray());
    }
  }
  return positions;
}

const [command, ...rest] = process.argv.slice(2);
console.log(JSON.stringify(await { validate, play }[command](...rest)));
