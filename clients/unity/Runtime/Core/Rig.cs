using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;

namespace Cospeech
{
    /// <summary>A bone of an avatar at rest, in the avatar's own space.</summary>
    public struct RigBone
    {
        public string HumanName; // its HumanBodyBones name, or null
        public int Parent; // an earlier bone, or -1
        public Vector3 Position;
        public Quaternion Rotation;
    }

    public sealed class Rig
    {
        static readonly string[] Required = new[] { "Hips", "Head" }.Concat(
            from side in new[] { "Left", "Right" }
            from limb in new[] { "UpperArm", "LowerArm", "Hand", "UpperLeg", "LowerLeg", "Foot" }
            select side + limb).ToArray();

        // The joints that the engine estimates a body from.
        static readonly string[] Measured = new[] { "hips", "spine", "chest", "upperChest", "neck", "head" }.Concat(
            from side in new[] { "left", "right" }
            from limb in new[] { "Shoulder", "UpperArm", "LowerArm", "Hand", "UpperLeg", "LowerLeg" }.Concat(
                from finger in new[] { "Index", "Middle", "Ring", "Little" }
                from bone in new[] { "Proximal", "Intermediate", "Distal" }
                select finger + bone).Concat(new[] { "ThumbMetacarpal", "ThumbProximal", "ThumbDistal" })
            select side + limb).ToArray();

        // The stream's humanoid, in its own axes and metres. A target may be needed before any skeleton has arrived.
        static readonly Vector3 HumanoidHead = new Vector3(0, 1.587f, 0.008f), HumanoidShoulders = new Vector3(0, 1.428f, -0.026f);
        const float HumanoidAnkleHeight = 0.102f;

        public readonly RigBone[] Bones;
        public readonly Vector3 Up, Left; // the character's own, in the avatar's space

        readonly Vector3 head, shoulders, ankle;

        public Rig(RigBone[] bones)
        {
            Bones = bones;
            string missing = string.Join(", ", Required.Except(bones.Select(bone => bone.HumanName)));
            if (missing != "")
                throw new ArgumentException($"the avatar lacks these bones: {missing}; assign them under Rig > Configure");
            head = Position("head");
            shoulders = (Position("leftUpperArm") + Position("rightUpperArm")) / 2;
            ankle = Position("leftFoot");
            Up = NearestAxis(head - Position("hips"));
            Left = NearestAxis(Position("leftUpperArm") - shoulders);
        }

        /// <summary>The bone for one of the stream's joints, or -1.</summary>
        public int Find(string joint)
        {
            // Unity names the thumb's first two bones one place further out than VRM 1.0 does.
            string name = joint.Replace("ThumbProximal", "ThumbIntermediate").Replace("ThumbMetacarpal", "ThumbProximal");
            return Array.FindIndex(Bones, bone => name.Equals(bone.HumanName, StringComparison.OrdinalIgnoreCase));
        }

        public Vector3 Position(string joint) => Bones[Find(joint)].Position;

        /// <summary>
        /// Turns a point in the avatar's space into a target in the humanoid's axes and metres. It lies in the
        /// same direction from the head on both bodies, so the aim is true whatever the avatar's proportions.
        /// </summary>
        public Vector3 LookTarget(Vector3 point) => ToHumanoid(point, head, HumanoidHead);

        /// <summary>As LookTarget, but from between the shoulders.</summary>
        public Vector3 GestureTarget(Vector3 point) => ToHumanoid(point, shoulders, HumanoidShoulders);

        // The two origins are the same place on each body. Their heights above the ankles give the scale.
        Vector3 ToHumanoid(Vector3 point, Vector3 origin, Vector3 humanoidOrigin)
        {
            float scale = (humanoidOrigin.Y - HumanoidAnkleHeight) / Vector3.Dot(origin - ankle, Up);
            return humanoidOrigin + scale * InHumanoidAxes(point - origin);
        }

        /// <summary>The `measures` of a `body` request.</summary>
        public Dictionary<string, object> Measures(float width, float headSize) => new Dictionary<string, object>
        {
            ["joints"] = Measured.Where(joint => Find(joint) >= 0).ToDictionary(joint => joint, joint => (object)InHumanoidAxes(Position(joint))),
            ["width"] = width,
            ["head"] = headSize,
        };

        Vector3 InHumanoidAxes(Vector3 v) => new Vector3(Vector3.Dot(v, Left), Vector3.Dot(v, Up), Vector3.Dot(v, Vector3.Cross(Up, Left)));

        static Vector3 NearestAxis(Vector3 direction) => new[] { Vector3.UnitX, Vector3.UnitY, Vector3.UnitZ }
            .SelectMany(axis => new[] { axis, -axis }).OrderBy(axis => Vector3.Dot(axis, direction)).Last();
    }
}
