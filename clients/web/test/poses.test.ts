import assert from "node:assert/strict";
import { test } from "node:test";
import { type Pose, PoseBuffer } from "cospeech";

/** One joint that turns at a radian a second, and a root and a face that follow the time. */
function pose(frame: number): Pose {
  const time = frame / 30;
  const rotations = Float32Array.of(0, Math.sin(time / 2), 0, Math.cos(time / 2));
  return { frame, time, root: [time, 0, 0], rotations, face: Float32Array.of(time / 100) };
}

/** What a 120 Hz display shows, when each frame arrives at `arrival(frame)` milliseconds. */
function watch(arrival: (frame: number) => number, seconds: number) {
  const buffer = new PoseBuffer();
  const shown = [];
  for (let now = 0, frame = 0; now < 1000 * seconds; now += 1000 / 120) {
    for (; arrival(frame) <= now; frame++) buffer.add(pose(frame), arrival(frame));
    const sample = buffer.sample(now);
    if (sample && now > 500) shown.push({ now, ...sample });
  }
  return shown;
}

test("poses that arrive unevenly are shown evenly, at the display's rate", () => {
  const shown = watch((frame) => (1000 * frame) / 30 + ((frame * 7) % 11), 3);
  for (const { now, time, root, rotations, face } of shown) {
    assert.ok(Math.abs(now / 1000 - time - new PoseBuffer().delay) < 1e-6);
    assert.ok(Math.abs(2 * Math.atan2(rotations[1] ?? 0, rotations[3] ?? 0) - time) < 1e-4);
    assert.ok(Math.abs(Math.hypot(...rotations) - 1) < 1e-6);
    assert.ok(Math.abs(root[0] - time) < 1e-9 && Math.abs(100 * (face?.[0] ?? 0) - time) < 1e-4);
  }
});

test("the display follows an engine whose clock drifts or steps, and never goes back", () => {
  for (const arrival of [
    (frame: number) => (1005 * frame) / 30,
    (frame: number) => (995 * frame) / 30,
    (frame: number) => (1000 * frame) / 30 + (frame > 100 ? 150 : 0),
  ]) {
    const shown = watch(arrival, 20);
    assert.ok(shown.every(({ time }, at) => time >= (shown[at - 1]?.time ?? 0)));
    const { now = 0, time = 0 } = shown.at(-1) ?? {};
    assert.ok(Math.abs(now - arrival(30 * time) - 45) < 10);
  }
});

test("after a backlog it shows the present, and after the last pose it holds that", () => {
  const buffer = new PoseBuffer();
  for (let frame = 0; frame <= 300; frame++) buffer.add(pose(frame), 10_000);
  assert.equal(buffer.sample(10_000)?.frame, 298);
  assert.equal(buffer.sample(20_000)?.frame, 300);
  buffer.add(pose(0), 20_000); // The engine has restarted.
  assert.equal(buffer.sample(20_000)?.frame, 0);
});
