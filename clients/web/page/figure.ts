/** An avatar on the stage: how much of it the camera should show, and a stool when it sits. */

import type { Avatar } from "cospeech";
import {
  Box3,
  CylinderGeometry,
  Group,
  MathUtils,
  Mesh,
  MeshStandardMaterial,
  Vector3,
} from "three";
import { dullMetal, floorShadow } from "./studio";

// These are metres on the engine's own figure, and are scaled to the avatar.
const SITTING_DROP = 0.35; // of the hips, which is a little less than they go down
const SEAT_BELOW_HIPS = 0.15;
const SEAT_RADIUS = 0.19;

export class Figure {
  readonly object = new Group();
  private readonly stool = new Group();
  private readonly wood = new MeshStandardMaterial({ color: 0xb9a48a, transparent: true });
  private readonly standingHips: number; // height
  private readonly aboveHips: number; // to the top of the hair or hat
  private readonly trunk: number; // from the hips to the head's joint
  private readonly reach: number; // of a wrist, from the middle of the body

  /** The avatar must still be in the pose of its file. */
  constructor(readonly avatar: Avatar) {
    const hips = this.place("hips");
    const [shoulder, elbow, wrist] = ["UpperArm", "LowerArm", "Hand"].map((name) =>
      this.place(`left${name}`),
    ) as [Vector3, Vector3, Vector3];
    this.standingHips = hips.y;
    this.trunk = Math.max(this.place("head").y, shoulder.y) - hips.y;
    this.reach =
      Math.abs(shoulder.x - hips.x) + shoulder.distanceTo(elbow) + elbow.distanceTo(wrist);
    // A file may hold scenery, or no mesh at all, so its height is believed only within reason.
    const top = new Box3().setFromObject(avatar.object).max.y - hips.y;
    this.aboveHips = MathUtils.clamp(top, 1.2 * this.trunk, 4 * this.trunk);

    const seat = new Mesh(new CylinderGeometry(1, 1, 0.07, 32), this.wood);
    const post = new Mesh(new CylinderGeometry(0.16, 0.16, 0.9, 12), this.wood);
    const foot = new Mesh(new CylinderGeometry(0.3, 0.8, 0.05, 32), this.wood);
    seat.position.y = 0.965;
    post.position.y = 0.5;
    foot.position.y = 0.025;
    this.stool.add(seat, post, foot);
    dullMetal(avatar.object);
    this.object.add(avatar.object, this.stool, floorShadow(0.6 * avatar.scale));
  }

  /** Pose it for this moment. Returns the part of the scene that the camera should show. */
  update(): Box3 {
    this.avatar.update();
    const { scale } = this.avatar;
    const hips = this.place("hips");
    const seated = MathUtils.smoothstep((this.standingHips - hips.y) / scale, 0.1, SITTING_DROP);
    this.stool.visible = seated > 0;
    this.wood.opacity = seated;
    this.stool.position.set(0, 0, seated * hips.z);
    const seatHeight = Math.min(hips.y, this.standingHips - SITTING_DROP * scale);
    const radius = SEAT_RADIUS * scale;
    this.stool.scale.set(radius, seatHeight - SEAT_BELOW_HIPS * scale, radius);

    // The camera ignores the sway of a standing body, and goes down only as it sits.
    const middle = MathUtils.lerp(this.standingHips, hips.y, seated);
    const bottom = middle - this.trunk * (0.34 + 0.3 * seated);
    const top = middle + Math.max(1.14 * this.aboveHips, 0.8 * this.trunk + 0.65 * this.reach);
    const halfWidth = Math.max(this.reach, 0.5 * this.aboveHips);
    return new Box3(new Vector3(-halfWidth, bottom, 0), new Vector3(halfWidth, top, 0));
  }

  private place(bone: string): Vector3 {
    const found = this.avatar.bone(bone) ?? this.avatar.bone("hips") ?? this.avatar.object;
    return found.getWorldPosition(new Vector3());
  }
}
