using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Numerics;

namespace Cospeech
{
    /// <summary>The humanoid's T pose, in Unity's axes and metres. Parents precede children.</summary>
    public sealed class StreamSkeleton
    {
        public string[] Joints;
        public int[] Parents;
        public Vector3[] Offsets;
        public string[] FaceNames; // ARKit's; none if the engine's face is off
        internal FaceRules FaceRules;

        public bool HasFace => FaceRules != null;
    }

    public sealed class StreamPose
    {
        public StreamSkeleton Skeleton;
        public double Time;
        public Vector3 Shift; // of the hips, from where they stand in the T pose
        public Quaternion[] Rotations; // local to the parent
        public float[] Face; // 0 to 1, for each of the skeleton's FaceNames
    }

    /// <summary>Fields that do not apply are empty. There may be types that this package does not know.</summary>
    public sealed class StreamEvent
    {
        public string Type, Utterance, Reason, Text;
        public double ShownAt; // when its pose is shown, by the Clock
    }

    /// <summary>Decodes the pose stream into Unity's axes. Throws on a message that is not sound.</summary>
    static class StreamMessages
    {
        public static StreamSkeleton Skeleton(byte[] payload)
        {
            var body = Open(payload);
            var skeleton = new StreamSkeleton
            {
                Joints = Items(body["joints"]).Cast<string>().ToArray(),
                Parents = Items(body["parents"]).Select(parent => (int)(double)parent).ToArray(),
                Offsets = Items(body["offsets"]).Select(Position).ToArray(),
                FaceNames = body.TryGetValue("face_names", out var names) ? Items(names).Cast<string>().ToArray() : new string[0],
            };
            if (body.TryGetValue("face_rules", out var rules))
                skeleton.FaceRules = new FaceRules(skeleton.FaceNames, MessagePack.Unpack((byte[])rules));
            int count = skeleton.Joints.Length;
            Require(count > 0 && skeleton.Parents.Length == count && skeleton.Offsets.Length == count
                && skeleton.Joints.All(joint => !string.IsNullOrEmpty(joint))
                && skeleton.Parents.Select((parent, joint) => -1 <= parent && parent < joint).All(ok => ok),
                "the skeleton is not a tree");
            return skeleton;
        }

        public static StreamPose Pose(byte[] payload, StreamSkeleton skeleton)
        {
            var body = Open(payload);
            var values = Floats(body["rotations"], 4 * skeleton.Joints.Length);
            var face = body.TryGetValue("face", out var bytes) ? Floats(bytes, skeleton.FaceNames.Length) : new float[skeleton.FaceNames.Length];
            Require(face.All(value => Math.Abs(value - 0.5f) < 0.51f), "a face value is not from 0 to 1");
            var rotations = new Quaternion[skeleton.Joints.Length];
            for (int joint = 0, at = 0; joint < rotations.Length; joint++, at += 4)
            {
                rotations[joint] = new Quaternion(values[at], -values[at + 1], -values[at + 2], values[at + 3]);
                Require(Math.Abs(rotations[joint].Length() - 1) < 0.01, "a rotation is not a unit quaternion");
            }
            return new StreamPose
            {
                Skeleton = skeleton,
                Time = Number(body["time"]),
                Shift = Position(body["root"]) - skeleton.Offsets[0],
                Rotations = rotations,
                Face = face,
            };
        }

        public static StreamEvent Event(byte[] payload)
        {
            var body = Open(payload);
            Func<string, string> field = key => body.TryGetValue(key, out var value) && value is string text ? text : "";
            Require(field("type") != "", "an event has no type");
            return new StreamEvent { Type = field("type"), Utterance = field("utterance"), Reason = field("reason"), Text = field("text") };
        }

        static Dictionary<string, object> Open(byte[] payload)
        {
            var body = MessagePack.Unpack(payload);
            Require(Number(body["v"]) == 1, "the engine speaks another protocol version; upgrade this package");
            return body;
        }

        static List<object> Items(object list) => (List<object>)list;

        static float[] Floats(object bytes, int count)
        {
            Require(((byte[])bytes).Length == 4 * count, "a pose does not fit the skeleton");
            var values = new float[count];
            Buffer.BlockCopy((byte[])bytes, 0, values, 0, 4 * count);
            return values;
        }

        static double Number(object value)
        {
            Require(Math.Abs((double)value) < 1e12, "a number is not finite");
            return (double)value;
        }

        static Vector3 Position(object value)
        {
            var xyz = Items(value);
            return new Vector3(-(float)Number(xyz[0]), (float)Number(xyz[1]), (float)Number(xyz[2]));
        }

        static void Require(bool holds, string complaint)
        {
            if (!holds) throw new InvalidDataException(complaint);
        }
    }
}
