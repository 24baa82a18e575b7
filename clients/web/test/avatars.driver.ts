/**
 * Poses avatars for tests/web/test_package_avatars.py, which compares them with the engine's own.
 *
 * Its arguments are a gateway's socket and avatar files. The first input holds the skeleton and the
 * poses. It prints, for each file and pose, each node's world matrix and morph weights.
 */

import "./node.js";
import { readFileSync } from "node:fs";
import { VRMUtils } from "@pixiv/three-vrm";
import { Avatar, Connection } from "cospeech";
import { type Mesh, type Object3D, Scene, Texture, Vector3 } from "three";
import { withoutImages } from "../src/upload.js";

const [url, ...files] = process.argv.slice(2);
const { skeleton, poses } = JSON.parse(readFileSync(0, "utf8"));
const connection = new Connection(url);
connection.skeleton = skeleton;
console.warn = () => {};

async function posed(file: string) {
  const avatar = await Avatar.load(connection, new Blob([readFileSync(file)]), {
    // Node cannot decode images. The name replaces the loader's own plug-in for them.
    configure: (loader) =>
      loader.register(() => ({ name: "EXT_texture_webp", loadTexture: async () => new Texture() })),
  });
  // An application may place the avatar anywhere, and use three-vrm as its examples do.
  new Scene().add(avatar.object);
  avatar.object.position.set(1, 2, 3);
  avatar.object.rotation.set(0, 0.5, 0);
  avatar.object.scale.setScalar(2);
  if (avatar.vrm) VRMUtils.rotateVRM0(avatar.vrm);
  if (avatar.vrm?.lookAt) avatar.vrm.lookAt.target = new Scene();
  if (avatar.vrm && file.includes("combined")) VRMUtils.combineMorphs(avatar.vrm);
  const nodes: Object3D[] = await avatar.gltf.parser.getDependencies("node");
  const frames = [];
  for (const [frame, { root, rotations, face }] of poses.entries()) {
    connection.poses.clear();
    const floats = { rotations: Float32Array.from(rotations), face: Float32Array.from(face) };
    connection.poses.add({ frame, time: frame / 30, root, ...floats });
    avatar.update();
    avatar.vrm?.update(1 / 60);
    avatar.object.updateMatrixWorld();
    const toFile = avatar.gltf.scene.matrixWorld.clone().invert();
    const hips = avatar.bone("hips")?.getWorldPosition(new Vector3()) ?? new Vector3();
    frames.push({
      hips: avatar.target(hips),
      matrices: nodes.map((node) => node.matrixWorld.clone().premultiply(toFile).elements),
      weights: nodes.map((node) => firstMesh(node)?.morphTargetInfluences?.slice()),
    });
  }
  const ahead = avatar.target(avatar.object.localToWorld(new Vector3(0.5, 1, 2)));
  const sent = (await withoutImages(avatar.gltf)).size;
  return { frames, ahead, sent, warnings: avatar.warnings, measures: connection.measures };
}

function firstMesh(node: Object3D): Mesh | undefined {
  return node.getObjectByProperty("isMesh", true) as Mesh | undefined;
}

const results = [];
for (const file of files) {
  results.push(await posed(file).catch((error) => ({ error: error.message })));
}
console.log(JSON.stringify(results));
connection.close();
