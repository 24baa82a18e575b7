/** An avatar on the stage: how much of it the camera should show, and a stool when it sits. */

import type { Avatar, Connection } from "cospeech";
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
const SEAT_BELOW_HIPS = 0.135;
const SEAT_RADIUS = 0.19;

export class Figure {
  readonly object = new Group();
  private readonly stool = new Group();
  private readonly wood = new MeshStandardMaterial({ color: 0xb9a48a, transparent: true });
  /** What the picture needs around the hips, for the head and for the hands in any gesture. */
  private readonly room: { above: number; below: number; aside: number };
  private drop = 0; // of the engine's hips, below where they stand

  /** The avatar must still be in the pose of its file. */
  constructor(
    readonly avatar: Avatar,
    private readonly connection: Connection,
  ) {
    const hips = this.place("hips");
    const [shoulder, elbow, wrist] = ["UpperArm", "LowerArm", "Hand"].map((name) =>
      this.place(`left${name}`).sub(hips),
    ) as [Vector3, Vector3, Vector3];
    const arm = shoulder.distanceTo(elbow) + elbow.distanceTo(wrist);
    const trunk = Math.max(this.place("head").y - hips.y, shoulder.y);
    // A file may hold scenery, or no mesh at all, so its height is believed only within reason.
    const highest = new Box3().setFromObject(avatar.object).max.y - hips.y;
    const crown = MathUtils.clamp(highest, 1.2 * trunk, 4 * trunk);
    this.room = {
      above: Math.max(1.12 * crown, shoulder.y + 1.1 * arm),
      below: Math.max(0.25 * crown, 1.35 * arm - shoulder.y),
      aside: Math.max(0.5 * crown, Math.abs(shoulder.x) + 1.17 * arm),
    };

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
  update(now: number): Box3 {
    this.avatar.update(now);
    const { scale } = this.avatar;
    const { poses, skeleton } = this.connection;
    const hips = this.place("hips");
    const drop = (skeleton?.offsets[0]?.[1] ?? NaN) - (poses.sample(now)?.root[1] ?? NaN);
    this.drop = Number.isNaN(drop) ? this.drop : drop; // With no stream, the last pose stays.
    const seated = MathUtils.smoothstep(this.drop, 0.1, SITTING_DROP);
    const standingHips = hips.y + this.drop * scale;

    const seat = Math.min(hips.y, standingHips - SITTING_DROP * scale) - SEAT_BELOW_HIPS * scale;
    this.stool.visible = seated > 0;
    this.wood.opacity = seated;
    this.stool.position.z = seated * hips.z;
    this.stool.scale.set(SEAT_RADIUS * scale, seat, SEAT_RADIUS * scale);

    // The camera ignores the sway of a standing body, and goes down only as it sits.
    const middle = MathUtils.lerp(standingHips, hips.y, seated);
    const { above, below, aside } = this.room;
    return new Box3(
      new Vector3(-aside, middle - below * (1 + 0.6 * seated), 0),
      new Vector3(aside, middle + above, 0),
    );
  }

  private place(bone: string): Vector3 {
    const found = this.avatar.bone(bone) ?? this.avatar.bone("hips") ?? this.avatar.object;
    return found.getWorldPosition(new Vector3());
  }
}
