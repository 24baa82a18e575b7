/** A camera that keeps its subject in the picture. It turns and zooms, within limits. */

import { Box3, MathUtils, PerspectiveCamera, Spherical, Vector3 } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

const DISTANCE = 2.8; // in heights of the subject; a long lens flatters a face
const NEAREST = 0.45; // shares of that distance
const FURTHEST = 2.6;
const HOME = new Spherical(1, MathUtils.degToRad(86), 0);
const EASING_SECONDS = 0.35;

export class Framing {
  readonly camera = new PerspectiveCamera();
  private readonly controls: OrbitControls;
  /** Where the camera is, seen from the subject. Its radius is 1 when the subject just fits. */
  private readonly orbit = HOME.clone();
  private readonly shown = new Box3(); // the subject's box, eased

  /** Called when the user turns or zooms. */
  onMove = () => {};

  constructor(canvas: HTMLCanvasElement) {
    this.controls = new OrbitControls(this.camera, canvas);
    this.controls.enablePan = false;
    this.controls.rotateSpeed = 0.5;
    this.controls.minPolarAngle = MathUtils.degToRad(55);
    this.controls.maxPolarAngle = MathUtils.degToRad(98);
    this.controls.addEventListener("change", () => {
      const offset = this.camera.position.clone().sub(this.controls.target);
      this.orbit.setFromVector3(offset.divideScalar(this.fittingDistance));
      this.onMove();
    });
  }

  get centre(): Vector3 {
    return this.controls.target;
  }

  reset(): void {
    this.orbit.copy(HOME);
  }

  /** Angles are radians, and `zoom` multiplies the distance. */
  turn(around: number, down: number, zoom: number): void {
    const { orbit, controls } = this;
    orbit.theta += around;
    orbit.phi = MathUtils.clamp(orbit.phi + down, controls.minPolarAngle, controls.maxPolarAngle);
    orbit.radius = MathUtils.clamp(orbit.radius * zoom, NEAREST, FURTHEST);
    this.onMove();
  }

  /** The next `follow` jumps to its subject. */
  cut(): void {
    this.shown.makeEmpty();
  }

  /** Ease towards showing `subject`, `seconds` after the last call. */
  follow(subject: Box3, aspect: number, seconds: number): void {
    const { camera, controls, shown, orbit } = this;
    if (!Number.isFinite(subject.min.lengthSq() + subject.max.lengthSq())) return;
    if (shown.isEmpty()) shown.copy(subject);
    const share = 1 - Math.exp(-seconds / EASING_SECONDS);
    shown.min.lerp(subject.min, share);
    shown.max.lerp(subject.max, share);

    const size = shown.getSize(new Vector3());
    const distance = this.fittingDistance;
    const height = Math.max(size.y, size.x / aspect);
    shown.getCenter(controls.target);
    // Zooming in rises to the face. A narrow picture spends its spare height on the legs.
    controls.target.y += 0.5 * size.y * Math.max(1 - orbit.radius, 0) - 0.3 * (height - size.y);
    controls.minDistance = NEAREST * distance;
    controls.maxDistance = FURTHEST * distance;
    camera.position.setFromSpherical(orbit).multiplyScalar(distance).add(controls.target);
    camera.lookAt(controls.target);
    camera.fov = MathUtils.radToDeg(2 * Math.atan(height / 2 / distance));
    camera.aspect = aspect;
    camera.near = distance / 8;
    camera.far = distance * 12;
    camera.updateProjectionMatrix();
    camera.updateMatrixWorld();
  }

  private get fittingDistance(): number {
    return this.shown.isEmpty() ? 1 : DISTANCE * (this.shown.max.y - this.shown.min.y);
  }
}
