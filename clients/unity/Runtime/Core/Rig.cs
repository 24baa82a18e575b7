using System;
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

        public readonly RigBone[] Bones;

        public Rig(RigBone[] bones)
        {
            Bones = bones;
            string missing = string.Join(", ", Required.Except(bones.Select(bone => bone.HumanName)));
            if (missing != "")
                throw new ArgumentException($"the avatar lacks these bones: {missing}; assign them under Rig > Configure");
        }

        /// <summary>The bone for one of the stream's joints, or -1.</summary>
        public int Find(string joint)
        {
            // Unity names the thumb's first two bones one place further out than VRM 1.0 does.
            string name = joint.Replace("ThumbProximal", "ThumbIntermediate").Replace("ThumbMetacarpal", "ThumbProximal");
            return Array.FindIndex(Bones, bone => name.Equals(bone.HumanName, StringComparison.OrdinalIgnoreCase));
        }
    }
}
