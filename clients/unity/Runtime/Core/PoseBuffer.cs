using System;
using System.Collections.Generic;
using System.Numerics;

namespace Cospeech
{
    /// <summary>Turns frames that arrive unevenly into a pose for any instant. Times are seconds.</summary>
    public sealed class PoseBuffer
    {
        /// <summary>Poses are shown this late: one frame to interpolate across, and half of one for jitter.</summary>
        public const double Delay = 0.05;
        const double StaleAfter = 0.5, DriftPerFrame = 0.0002;

        readonly List<StreamPose> poses = new List<StreamPose>();
        double clockOffset, lastArrival;

        public void Add(StreamPose pose, double now)
        {
            lock (poses)
            {
                double offset = now - pose.Time;
                var last = poses.Count > 0 ? poses[poses.Count - 1] : null;
                if (last == null || pose.Skeleton != last.Skeleton || pose.Time <= last.Time
                    || Math.Abs(offset - clockOffset) > StaleAfter)
                {
                    poses.Clear();
                    clockOffset = offset;
                }
                // The frame that arrived fastest gives the offset between the engine's clock and ours.
                // The offset may creep up, because the two clocks run at slightly different rates.
                clockOffset = Math.Min(clockOffset + DriftPerFrame, offset);
                lastArrival = now;
                poses.Add(pose);
                if (poses.Count > 16) poses.RemoveAt(0);
            }
        }

        /// <summary>Null while the stream is stale.</summary>
        public StreamPose Sample(double now)
        {
            lock (poses)
            {
                if (poses.Count == 0 || now - lastArrival > StaleAfter) return null;
                double time = now - clockOffset - Delay;
                int next = poses.FindIndex(pose => pose.Time > time);
                if (next <= 0) return poses[next == 0 ? 0 : poses.Count - 1];
                StreamPose a = poses[next - 1], b = poses[next];
                float share = (float)((time - a.Time) / (b.Time - a.Time));
                var rotations = new Quaternion[a.Rotations.Length];
                for (int joint = 0; joint < rotations.Length; joint++)
                    rotations[joint] = Quaternion.Slerp(a.Rotations[joint], b.Rotations[joint], share);
                var shift = Vector3.Lerp(a.Shift, b.Shift, share);
                var face = new float[a.Face.Length];
                for (int shape = 0; shape < face.Length; shape++) face[shape] = a.Face[shape] + share * (b.Face[shape] - a.Face[shape]);
                return new StreamPose { Skeleton = a.Skeleton, Time = time, Shift = shift, Rotations = rotations, Face = face };
            }
        }
    }
}
