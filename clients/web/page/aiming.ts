/** Click in the picture, or use the keys, to make the character look or point there. */

import type { Connection } from "cospeech";
import { Plane, Raycaster, Vector2, Vector3 } from "three";
import type { Clips } from "./clips";
import { block, button } from "./dom";
import { canDrive } from "./info";
import { attempt } from "./notices";
import type { Stage } from "./stage";

const DRAG_PIXELS = 6;
const IN_FRONT = 0.75; // metres from the engine's own figure towards the camera, where a click lands
const MARKER_MILLISECONDS = 1200;
const ARROWS: Record<string, [right: number, up: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};
const ZOOMS: Record<string, number> = { "+": 0.85, "=": 0.85, "-": 1 / 0.85 };

export function setUpAiming(connection: Connection, stage: Stage, clips: Clips): void {
  const { canvas, framing } = stage;
  const marker = block("marker");
  const spot = new Vector2(0, 0.5); // from -1 to 1 across the picture, and up it
  const pressed = new Vector2();
  const reset = button("reset-view");
  let looksAside = false;
  let hiding: ReturnType<typeof setTimeout> | undefined;

  function mark(): void {
    clearTimeout(hiding);
    marker.hidden = false;
    marker.style.left = `${50 + 50 * spot.x}%`;
    marker.style.top = `${50 - 50 * spot.y}%`;
    hiding = setTimeout(() => {
      marker.hidden = true;
    }, MARKER_MILLISECONDS);
  }

  function aim(): void {
    const avatar = stage.figure?.avatar;
    if (!avatar || !canDrive(connection)) return;
    const towardsCamera = framing.camera.position.clone().sub(framing.centre);
    const depth = Math.min(IN_FRONT * avatar.scale, towardsCamera.length() / 2);
    const onPlane = towardsCamera.clone().setLength(depth).add(framing.centre);
    const plane = new Plane().setFromNormalAndCoplanarPoint(towardsCamera.normalize(), onPlane);
    const caster = new Raycaster();
    caster.setFromCamera(spot, framing.camera);
    const target = avatar.target(caster.ray.intersectPlane(plane, new Vector3()) ?? onPlane);
    mark();
    const points = block("aim").querySelector("[value=point]:checked");
    if (points) clips.noteGesture("point");
    else [looksAside, reset.hidden] = [true, false];
    void attempt(() => (points ? connection.gesture("point", target) : connection.look(target)));
  }

  framing.onMove = () => {
    reset.hidden = false;
  };
  reset.onclick = () => {
    framing.reset();
    if (looksAside && canDrive(connection)) void attempt(() => connection.look());
    [looksAside, reset.hidden] = [false, true];
    canvas.focus();
  };
  canvas.addEventListener("pointerdown", (event) => pressed.set(event.offsetX, event.offsetY));
  canvas.addEventListener("click", ({ offsetX: x, offsetY: y }) => {
    if (pressed.distanceTo(new Vector2(x, y)) > DRAG_PIXELS) return;
    spot.set((2 * x) / canvas.clientWidth - 1, 1 - (2 * y) / canvas.clientHeight);
    aim();
  });
  canvas.addEventListener("keydown", (event) => {
    const [arrow, zoom] = [ARROWS[event.key], ZOOMS[event.key]];
    if (event.ctrlKey || event.metaKey || event.altKey) return; // These are the browser's.
    if (arrow && event.shiftKey) {
      framing.turn(0.15 * arrow[0], -0.1 * arrow[1], 1);
    } else if (arrow) {
      spot.addScaledVector(new Vector2(...arrow), 0.15).clampScalar(-0.95, 0.95);
      mark();
    } else if (zoom) {
      framing.turn(0, 0, zoom);
    } else if (event.key === "Enter" || event.key === " ") {
      aim();
    } else {
      return;
    }
    event.preventDefault();
  });
}
