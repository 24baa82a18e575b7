// node check.js validate FILE...: Khronos's errors and warnings, a list for each file.
// node check.js play ANIMATION.vrma AVATAR.vrm FRAMES: each bone's position in each frame.
// node check.js face FRAMES (ANIMATED.glb | ANIMATION.vrma AVATAR.vrm): in each frame, the weight of
// each morph target and the world rotation of each node.
// node check.js takes FILE.fbx: for each take, each bone's position in each frame.
import { readFileSync } from "node:fs";
import { VRMLoaderPlugin } from "@pixiv/three-vrm";
import { VRMAnimationLoaderPlugin, createVRMAnimationClip } from "@pixiv/three-vrm-animation";
import validator from "gltf-validator";
import { AnimationMixer, LoopOnce, Quaternion, Vector3 } from "three";
import { FBXLoader } from "three/addons/loaders/FBXLoader.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const bytes = (path) => new Uint8Array(readFileSync(path));

async function validate(...paths) {
  const reports = await Promise.all(paths.map((path) => validator.validateBytes(bytes(path))));
  return reports.map((report) => report.issues.messages.filter((issue) => issue.severity < 2));
}

// The file's root. A GLB is read without the VRM plug-ins, which would take over its face.
async function load(path) {
  const loader = new GLTFLoader();
  if (!path.endsWith(".glb")) {
    loader.register((parser) => new VRMLoaderPlugin(parser));
    loader.register((parser) => new VRMAnimationLoaderPlugin(parser));
  }
  return loader.parseAsync(bytes(path).buffer, "");
}

// Calls `visit(scene, vrm)` at each frame.
async function eachFrame(frames, animationPath, avatarPath, visit) {
  const { scene: own, animations, userData } = await load(animationPath);
  const vrm = avatarPath && (await load(avatarPath)).userData.vrm;
  const scene = vrm ? vrm.scene : own;
  const clip = vrm ? createVRMAnimationClip(userData.vrmAnimations[0], vrm) : animations[0];
  const mixer = new AnimationMixer(scene);
  mixer.clipAction(clip).setLoop(LoopOnce).play().clampWhenFinished = true;
  for (let frame = 0; frame < Number(frames); frame++) {
    mixer.update(frame ? 1 / 30 : 0);
    vrm?.update(0);
    visit(scene, vrm);
  }
}

async function play(animationPath, avatarPath, frames) {
  const positions = {};
  await eachFrame(frames, animationPath, avatarPath, (_, vrm) => {
    for (const [name, { node }] of Object.entries(vrm.humanoid.rawHumanBones)) {
      (positions[name] ??= []).push(node.getWorldPosition(new Vector3()).toArray());
    }
  });
  return positions;
}

async function face(frames, animationPath, avatarPath) {
  const [weights, turns] = [{}, {}];
  await eachFrame(frames, animationPath, avatarPath, (scene) =>
    scene.traverse((node) => {
      (turns[node.name] ??= []).push(node.getWorldQuaternion(new Quaternion()).toArray());
      for (const [name, index] of Object.entries(node.morphTargetDictionary ?? {})) {
        ((weights[node.name] ??= {})[name] ??= []).push(node.morphTargetInfluences[index]);
      }
    }),
  );
  return { weights, turns };
}

function takes(path) {
  const scene = new FBXLoader().parse(bytes(path).buffer, "");
  const found = {};
  for (const clip of scene.animations) {
    const [mixer, positions] = [new AnimationMixer(scene), (found[clip.name] = {})];
    mixer.clipAction(clip).setLoop(LoopOnce).play().clampWhenFinished = true;
    for (let frame = 0; frame <= Math.round(clip.duration * 30); frame++) {
      mixer.update(frame ? 1 / 30 : 0);
      // The loader repeats a bone, under the same name, for each mesh that it moves.
      scene.traverse((node) => {
        if (node.isBone) (positions[node.name] ??= [])[frame] ??= node.getWorldPosition(new Vector3()).toArray();
      });
    }
    mixer.stopAllAction();
  }
  return found;
}

const [command, ...rest] = process.argv.slice(2);
console.log(JSON.stringify(await { validate, play, face, takes }[command](...rest)));
