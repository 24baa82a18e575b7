// Plays the editor's part for the Unity package's core. The tests read what it prints.
using System;
using System.Collections.Concurrent;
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
        Console.OutputEncoding = new System.Text.UTF8Encoding(false);
        try
        {
            if (args[0] == "follow") Follow(args[1], ReadRig(args[2]), args.Skip(3).ToArray());
            if (args[0] == "cycle") Cycle(args[1], args[2], int.Parse(args[3]));
            if (args[0] == "direct") Direct(args[1], args[2], args[3], ReadRig(args[4]));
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

    // An option with commas lists a mesh's blend shapes. Each rests at 10 and is full at 50, and a "!" marks an empty one.
    static void Follow(string address, Rig rig, string[] options)
    {
        var meshes = options.Where(option => option.Contains(',')).Select(option => option.Split(',')).ToArray();
        FaceFit face = null;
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
            face = pose.Skeleton.HasFace ? face ?? new FaceFit(pose.Skeleton, rig, meshes, (mesh, shape) => !meshes[mesh][shape].EndsWith("!")) : null;
            face?.Show(pose);
            face?.TurnBones(locals, 1, 1);
            Console.WriteLine($"pose {pose.Time:R} {hips.X} {hips.Y} {hips.Z} " + string.Join(" ", locals.Select(q => $"{q.X} {q.Y} {q.Z} {q.W}")));
            Console.WriteLine($"face {pose.Time:R}" + string.Concat(
                face?.Targets.Select(t => $" {t.Mesh}/{meshes[t.Mesh][t.Shape]}={(face.Weight(t, 10, 50, 1) - 10) / 40}") ?? new string[0]));
        }
    }

    // Play and Stop at every stage of connecting.
    static void Cycle(string address, string speechAddress, int count)
    {
        var thread = typeof(PoseReceiver).GetField("thread", BindingFlags.NonPublic | BindingFlags.Instance);
        int threads = 0;
        for (int i = 0; i < count; i++)
        {
            var receiver = new PoseReceiver(address, "default");
            using (receiver)
            using (var director = new Director(receiver, speechAddress, "default"))
            {
                director.Interrupt();
                Thread.Sleep(i * i * i);
            }
            if (((Thread)thread.GetValue(receiver)).IsAlive) threads++;
        }
        Func<string, int> sockets = to => File.ReadAllLines("/proc/self/net/tcp").Count(row => row.Contains($":{new Uri(to).Port:X4} 01 "));
        Thread.Sleep(1500); // the last requests get half a second
        Console.WriteLine($"left {threads} {sockets(address) + sockets(speechAddress)}");
    }

    // Obeys the commands on its input, one a line with tabs between the words, as game code would.
    static void Direct(string poseAddress, string speechAddress, string agent, Rig rig)
    {
        var commands = new ConcurrentQueue<string[]>();
        var input = new StreamReader(Console.OpenStandardInput());
        new Thread(() =>
        {
            for (string line; (line = input.ReadLine()) != null;) commands.Enqueue(line.Split('\t'));
        }) { IsBackground = true }.Start();
        var receiver = new PoseReceiver(poseAddress, agent);
        var director = new Director(receiver, speechAddress, agent);
        director.Silenced += () => Console.WriteLine("silence");
        director.Failed += error => Console.WriteLine($"error {error}");
        director.Happened += e => Console.WriteLine($"event {e.Type}|{e.Utterance}|{e.Reason}|{e.Text}");
        for (; ; Thread.Sleep(5))
        {
            while (commands.TryDequeue(out var words))
            {
                if (words[0] == "say") Say(director, words);
                if (words[0] == "gesture") director.Gesture(words[1], words.Length > 2 ? rig.GestureTarget(Point(words, 2)) : (Vector3?)null);
                if (words[0] == "look") director.Look(words.Length > 1 ? rig.LookTarget(Point(words, 1)) : (Vector3?)null);
                if (words[0] == "hear") Hear(director, words);
                if (words[0] == "think") director.Think();
                if (words[0] == "posture") director.Posture(words[1]);
                if (words[0] == "body") director.Body(words.Length > 1 ? rig : null, words.Length > 1 ? float.Parse(words[1]) : 1, 1);
                if (words[0] == "interrupt") director.Interrupt();
                if (words[0] == "pause") // until the next command
                {
                    Console.WriteLine("paused");
                    while (commands.IsEmpty) Thread.Sleep(5);
                }
                if (words[0] == "stop")
                {
                    director.Dispose();
                    receiver.Dispose();
                    Console.WriteLine("stopped");
                    Thread.Sleep(Timeout.Infinite);
                }
            }
            director.Update();
        }
    }

    static Vector3 Point(string[] words, int at) => new Vector3(float.Parse(words[at]), float.Parse(words[at + 1]), float.Parse(words[at + 2]));

    static float[] Samples(string path)
    {
        var floats = File.ReadAllBytes(path);
        var samples = new float[floats.Length / 4];
        Buffer.BlockCopy(floats, 0, samples, 0, floats.Length);
        return samples;
    }

    // A microphone's buffer is used again at once.
    static void Hear(Director director, string[] words)
    {
        var samples = Samples(words[1]);
        director.Hear(samples, int.Parse(words[2]), int.Parse(words[3]));
        Array.Clear(samples, 0, samples.Length);
    }

    static void Say(Director director, string[] words)
    {
        string utterance = null;
        utterance = director.Say(Samples(words[1]), int.Parse(words[2]), int.Parse(words[3]), words.ElementAtOrDefault(4),
            () => Console.WriteLine($"play {utterance} {Clock.Seconds:R}"));
        Console.WriteLine($"said {utterance}");
    }
}
