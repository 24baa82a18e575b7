// Plays the editor's part for the Unity package's core. The tests read what it prints.
using System;
using System.IO;
using System.Linq;
using System.Numerics;
using System.Reflection;
using System.Threading;
using Cospeech;

static class Probe
{
    static int Main(string[] args)
    {
        Thread.CurrentThread.CurrentCulture = System.Globalization.CultureInfo.InvariantCulture;
        try
        {
            if (args[0] == "follow") Follow(args[1], ReadRig(args[2]), args.Skip(3).ToArray());
            if (args[0] == "cycle") Cycle(args[1], int.Parse(args[2]));
            if (args[0] == "say") Say(args[1], File.ReadAllBytes(args[2]), int.Parse(args[3]), int.Parse(args[4]));
            return 0;
        }
        catch (Exception error)
        {
            Console.WriteLine($"error {error.GetBaseException().Message}");
            return 1;
        }
    }

    static Rig ReadRig(string path) => new Rig((
        from line in File.ReadAllLines(path)
        let n = line.Split().Skip(1).Select(float.Parse).ToArray()
        select new RigBone
        {
            HumanName = line.Split()[0], Parent = (int)n[0],
            Position = new Vector3(n[1], n[2], n[3]), Rotation = new Quaternion(n[4], n[5], n[6], n[7]),
        }).ToArray());

    static void Follow(string address, Rig rig, string[] options)
    {
        var receiver = new PoseReceiver(address, "default");
        for (; ; Thread.Sleep(11))
        {
            var pose = receiver.Sample();
            if (pose == null)
            {
                Console.WriteLine($"stale {receiver.Status}");
                continue;
            }
            var locals = rig.Bones.Select(b => b.Parent < 0 ? b.Rotation : Quaternion.Inverse(rig.Bones[b.Parent].Rotation) * b.Rotation).ToArray();
            var hips = rig.Bones[rig.Find("hips")].Position;
            new Retargeter(pose.Skeleton, rig).Apply(pose, options.Contains("half") ? 0.5f : 1, options.Contains("upper"), locals, ref hips);
            Console.WriteLine($"pose {pose.Time:R} {hips.X} {hips.Y} {hips.Z} " + string.Join(" ", locals.Select(q => $"{q.X} {q.Y} {q.Z} {q.W}")));
        }
    }

    // Play and Stop at every stage of connecting.
    static void Cycle(string address, int count)
    {
        var thread = typeof(PoseReceiver).GetField("thread", BindingFlags.NonPublic | BindingFlags.Instance);
        int threads = 0;
        for (int i = 0; i < count; i++)
        {
            var receiver = new PoseReceiver(address, "default");
            using (receiver) Thread.Sleep(i * i * i);
            if (((Thread)thread.GetValue(receiver)).IsAlive) threads++;
        }
        Thread.Sleep(500);
        int sockets = File.ReadAllLines("/proc/self/net/tcp").Count(row => row.Contains($":{new Uri(address).Port:X4} 01 "));
        Console.WriteLine($"left {threads} {sockets}");
    }

    // The clip twice, and on a line of input, an interrupt.
    static void Say(string address, byte[] floats, int channels, int rate)
    {
        var samples = new float[floats.Length / 4];
        Buffer.BlockCopy(floats, 0, samples, 0, floats.Length);
        using (var sender = new SpeechSender(address, "default"))
        {
            var starts = new[] { sender.Say(samples, channels, rate), sender.Say(samples, channels, rate) };
            Console.WriteLine("starts " + string.Join(" ", starts.Select(start => (start.Result - new DateTime(1970, 1, 1)).TotalSeconds)));
            Console.ReadLine();
            sender.Interrupt().Wait();
        }
    }
}
