using System;
using System.Linq;
using System.Numerics;
using System.Text.RegularExpressions;

namespace Cospeech
{
    /// <summary>Puts the stream's poses on a rig of any rest pose, bone axes and proportions.</summary>
    public sealed class Retargeter
    {
        public readonly StreamSkeleton Skeleton;

        readonly Rig rig;
        readonly int[] boneOf, jointOf;
        readonly Vector3[] tPose; // each joint's position
        readonly Quaternion[] inTPose, restLocal, jointWorld, boneWorld;
        readonly bool[] isLowerBody;
        readonly Quaternion facing; // from the stream's axes to the rig's
        readonly float scale;
        readonly int hipsBone;

        public Retargeter(StreamSkeleton skeleton, Rig rig)
        {
            Skeleton = skeleton;
            this.rig = rig;
            boneOf = skeleton.Joints.Select(rig.Find).ToArray();
            jointOf = rig.Bones.Select((_, bone) => Array.IndexOf(boneOf, bone)).ToArray();
            isLowerBody = skeleton.Joints.Select(joint => Regex.IsMatch(joint, "hips|Leg|Foot|Toes")).ToArray();
            hipsBone = rig.Find("hips");
            tPose = (Vector3[])skeleton.Offsets.Clone();
            for (int joint = 0; joint < tPose.Length; joint++)
                if (skeleton.Parents[joint] >= 0) tPose[joint] += tPose[skeleton.Parents[joint]];
            restLocal = rig.Bones.Select(bone => bone.Parent < 0
                ? bone.Rotation : Quaternion.Inverse(rig.Bones[bone.Parent].Rotation) * bone.Rotation).ToArray();
            jointWorld = new Quaternion[boneOf.Length];
            boneWorld = new Quaternion[jointOf.Length];

            facing = Align(Vector3.UnitY, -Vector3.UnitX, rig.Up, rig.Left);
            scale = (Theirs("leftUpperLeg", "leftLowerLeg").Length() + Theirs("leftLowerLeg", "leftFoot").Length())
                / (Ours("leftUpperLeg", "leftLowerLeg").Length() + Ours("leftLowerLeg", "leftFoot").Length());
            var turns = new Quaternion[boneOf.Length];
            inTPose = new Quaternion[boneOf.Length];
            for (int joint = 0; joint < turns.Length; joint++)
            {
                int parent = skeleton.Parents[joint];
                turns[joint] = TurnToTPose(joint, parent < 0 ? Quaternion.Identity : turns[parent]);
                if (boneOf[joint] >= 0)
                    inTPose[joint] = Quaternion.Inverse(facing) * turns[joint] * rig.Bones[boneOf[joint]].Rotation;
            }
        }

        /// <summary>
        /// Blends a pose into the avatar's own animation: each bone's local rotation, and the hips'
        /// position in the avatar's space.
        /// </summary>
        public void Apply(StreamPose pose, float weight, bool upperBodyOnly, Quaternion[] locals, ref Vector3 hips)
        {
            for (int joint = 0; joint < jointWorld.Length; joint++)
            {
                int parent = Skeleton.Parents[joint];
                jointWorld[joint] = (parent < 0 ? facing : jointWorld[parent]) * pose.Rotations[joint];
            }
            for (int bone = 0; bone < boneWorld.Length; bone++)
            {
                int joint = jointOf[bone], parent = rig.Bones[bone].Parent;
                var above = parent < 0 ? Quaternion.Identity : boneWorld[parent];
                boneWorld[bone] = joint < 0 ? above * restLocal[bone] : jointWorld[joint] * inTPose[joint];
                if (joint >= 0 && !(upperBodyOnly && isLowerBody[joint]))
                    locals[bone] = Quaternion.Slerp(locals[bone], Quaternion.Inverse(above) * boneWorld[bone], weight);
            }
            var wanted = rig.Bones[hipsBone].Position + scale * Vector3.Transform(pose.Shift, facing);
            if (!upperBodyOnly) hips = Vector3.Lerp(hips, wanted, weight);
        }

        // Limbs are turned to point as the stream's do. The trunk, shoulders and feet keep their build.
        Quaternion TurnToTPose(int joint, Quaternion inherited)
        {
            string name = Skeleton.Joints[joint], side = name.StartsWith("left") ? "left" : "right";
            if (name.EndsWith("Foot")) return Quaternion.Identity;
            if (boneOf[joint] < 0 || !Regex.IsMatch(name, "Arm|Leg|Hand|Thumb|Index|Middle|Ring|Little"))
                return inherited;
            Vector3 theirs, ours;
            int child = Array.IndexOf(Skeleton.Parents, joint), parent = Skeleton.Parents[joint];
            if (name.EndsWith("Hand"))
            {
                var knuckles = new[] { "Index", "Middle", "Ring", "Little" }
                    .Select(finger => side + finger + "Proximal").Where(knuckle => rig.Find(knuckle) >= 0).ToList();
                if (knuckles.Count < 2) return inherited;
                string middle = knuckles[(knuckles.Count - 1) / 2], first = knuckles.First(), last = knuckles.Last();
                return Align(Theirs(name, middle), Theirs(first, last), Ours(name, middle), Ours(first, last));
            }
            if (child >= 0 && boneOf[child] >= 0)
            {
                theirs = Theirs(name, Skeleton.Joints[child]);
                ours = Ours(name, Skeleton.Joints[child]);
            }
            else
            {
                // A finger's last bone has no tip to aim at, but lies along the same local axis as its parent.
                if (boneOf[parent] < 0) return inherited;
                var before = Vector3.Normalize(Theirs(Skeleton.Joints[parent], name));
                var bend = rig.Bones[boneOf[joint]].Rotation * Quaternion.Inverse(rig.Bones[boneOf[parent]].Rotation);
                theirs = Vector3.Transform(before, bend);
                if (Vector3.Dot(theirs, before) < 0.5f) return inherited;
                ours = Ours(Skeleton.Joints[parent], name);
            }
            return Between(Vector3.Transform(theirs, inherited), ours) * inherited;
        }

        // The vector between two joints at rest, in the avatar's space: on the rig, and on the stream's humanoid.
        Vector3 Theirs(string from, string to) => rig.Position(to) - rig.Position(from);

        Vector3 Ours(string from, string to) => Vector3.Transform(
            tPose[Array.IndexOf(Skeleton.Joints, to)] - tPose[Array.IndexOf(Skeleton.Joints, from)], facing);

        static Quaternion Between(Vector3 from, Vector3 to)
        {
            float w = from.Length() * to.Length() + Vector3.Dot(from, to);
            if (w > 1e-6f * from.Length() * to.Length())
                return Quaternion.Normalize(new Quaternion(Vector3.Cross(from, to), w));
            var other = Math.Abs(from.X) < Math.Abs(from.Y) ? Vector3.UnitX : Vector3.UnitY;
            return Quaternion.Normalize(new Quaternion(Vector3.Cross(from, other), 0));
        }

        // Takes `from` to `to` exactly, and `fromSide` as near to `toSide` as that allows.
        static Quaternion Align(Vector3 from, Vector3 fromSide, Vector3 to, Vector3 toSide)
        {
            var swing = Between(from, to);
            var axis = Vector3.Normalize(to);
            Vector3 a = Vector3.Cross(axis, Vector3.Transform(fromSide, swing)), b = Vector3.Cross(axis, toSide);
            double twist = Math.Atan2(Vector3.Dot(axis, Vector3.Cross(a, b)), Vector3.Dot(a, b));
            return Quaternion.CreateFromAxisAngle(axis, (float)twist) * swing;
        }
    }
}
