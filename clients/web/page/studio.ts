/** The light and the floor. Both are cheap enough for a machine with no graphics card. */

import {
  CanvasTexture,
  DirectionalLight,
  HemisphereLight,
  Mesh,
  MeshBasicMaterial,
  MeshStandardMaterial,
  type Object3D,
  PlaneGeometry,
  Scene,
} from "three";

const MOST_METALLIC = 0.4;

export function litScene(): Scene {
  const key = new DirectionalLight(0xfff6ec, 1.7);
  const rim = new DirectionalLight(0xdce9ff, 1.2);
  key.position.set(1.5, 1.3, 3);
  rim.position.set(-3, 1.5, -1);
  return new Scene().add(key, rim, new HemisphereLight(0xffffff, 0xd8cfc8, 1.6));
}

/**
 * Pure metal would be black, since there are no surroundings for it to reflect. Those take seven
 * seconds to prepare without a graphics card.
 */
export function dullMetal(object: Object3D): void {
  object.traverse((part) => {
    for (const material of part instanceof Mesh ? [part.material].flat() : []) {
      if (material instanceof MeshStandardMaterial) {
        material.metalness = Math.min(material.metalness, MOST_METALLIC);
      }
    }
  });
}

export function floorShadow(radius: number): Mesh {
  const context = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
  context.canvas.width = context.canvas.height = 64;
  const fade = context.createRadialGradient(32, 32, 0, 32, 32, 32);
  fade.addColorStop(0, "#0005");
  fade.addColorStop(0.5, "#0002");
  fade.addColorStop(1, "#0000");
  context.fillStyle = fade;
  context.fillRect(0, 0, 64, 64);
  const map = new CanvasTexture(context.canvas);
  return new Mesh(
    new PlaneGeometry(2 * radius, 2 * radius).rotateX(-Math.PI / 2),
    new MeshBasicMaterial({ map, transparent: true, depthWrite: false }),
  );
}
