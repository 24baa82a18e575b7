using System;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Numerics;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Fields = System.Collections.Generic.Dictionary<string, object>;

namespace Cospeech
{
    /// <summary>Sends one agent's requests on its own thread, in the order of the calls.</summary>
    sealed class SpeechSender : IDisposable
    {
        const int TimeoutMs = 10000, FarewellMs = 500, RetryMs = 100, MostTries = 20;
        const int PartSamples = 1 << 18; // under the lowest limit that an engine can set on a message

        sealed class Refusal : IOException
        {
            public Refusal(string message) : base(message) { }
        }

        readonly string address, agent;
        readonly CancellationTokenSource stop = new CancellationTokenSource();
        readonly BlockingCollection<Action> jobs = new BlockingCollection<Action>();
        ZmtpConnection connection; // used only on the sender's thread
        readonly Fields restore = new Fields(); // the posture and body that the engine last accepted; used only on the sender's thread

        public SpeechSender(string address, string agent)
        {
            this.address = address;
            this.agent = agent;
            // Not the thread pool: a few characters that wait on a hung engine would starve the game's own tasks.
            new Thread(Run) { IsBackground = true, Name = "cospeech requests" }.Start();
        }

        /// <summary>
        /// Queues interleaved samples with full scale at 1. The result is the Clock's time at which to
        /// start the sound, so that it is in step with what a PoseReceiver shows. It is null while the
        /// clip waits behind another sender's open utterance.
        /// </summary>
        public Task<double?> Say(string utterance, float[] samples, int channels, int rate, string text) => Enqueue(() =>
        {
            if (channels < 1 || samples.Length < channels) throw new ArgumentException("the clip is empty");
            var mono = Mono(samples, channels);
            // A long clip goes in parts. The engine queues nothing before the final one, so a refusal changes nothing.
            // The parts are numbered, so that an engine that restarts between two refuses the rest.
            Fields reply = null;
            for (int first = 0; first < mono.Length; first += PartSamples)
            {
                var fields = new Fields { ["utterance"] = utterance, ["part"] = first / PartSamples, ["rate"] = rate, ["pcm"] = Part(mono, first) };
                if (first + PartSamples < mono.Length) fields["more"] = true;
                if (first == 0 && !string.IsNullOrEmpty(text)) fields["text"] = text;
                reply = Request("say", WithRestore(fields));
            }
            return Clock.Seconds + (reply["delay"] as double?) + PoseBuffer.Delay;
        });

        /// <summary>The partner's audio. The samples are copied, so the caller may reuse its buffer at once.</summary>
        public Task Hear(float[] samples, int channels, int rate)
        {
            var copy = (float[])samples.Clone();
            return Enqueue(() =>
            {
                if (channels < 1) throw new ArgumentException("the partner's audio has no channels");
                var mono = Mono(copy, channels);
                for (int first = 0; first < mono.Length; first += PartSamples)
                    Request("hear", WithRestore(new Fields { ["rate"] = rate, ["pcm"] = Part(mono, first) }));
                return true;
            });
        }

        public Task Think() => Enqueue(() => Request("think", WithRestore(new Fields())));

        public Task Posture(string name) => Enqueue(() =>
        {
            Request("posture", new Fields { ["name"] = name });
            return restore["posture"] = name;
        });

        /// <summary>Null takes the body away. It creates no agent, and fails only if the engine refuses it.</summary>
        public Task Body(Fields measures) => Enqueue(() =>
        {
            try
            {
                Request("body", new Fields { ["measures"] = measures, ["create"] = false });
            }
            catch (Exception error) when (!(error is Refusal))
            {
                return null; // A game may follow an engine that takes no requests.
            }
            return restore["body"] = measures;
        });

        /// <summary>Targets are in the humanoid's axes and metres, as a Rig gives them.</summary>
        public Task Gesture(string name, Vector3? target)
        {
            var fields = new Fields { ["name"] = name };
            if (target != null) fields["target"] = target;
            return Enqueue(() => Request("gesture", fields));
        }

        public Task Look(Vector3? target) => Enqueue(() => Request("look", new Fields { ["target"] = target }));

        /// <summary>Drops all of the agent's queued speech.</summary>
        public Task Interrupt() => Enqueue(() => Request("interrupt", new Fields()));

        /// <summary>Returns at once. Requests that were already made get half a second to go out.</summary>
        public void Dispose()
        {
            jobs.CompleteAdding();
            stop.CancelAfter(FarewellMs);
        }

        static short[] Mono(float[] samples, int channels)
        {
            var mono = new short[samples.Length / channels];
            for (int i = 0; i < mono.Length; i++)
            {
                float sum = 0;
                for (int channel = 0; channel < channels; channel++) sum += samples[i * channels + channel];
                if (!float.IsNaN(sum)) mono[i] = (short)(short.MaxValue * Math.Max(-1, Math.Min(1, sum / channels)));
            }
            return mono;
        }

        static byte[] Part(short[] mono, int first)
        {
            var pcm = new byte[2 * Math.Min(PartSamples, mono.Length - first)];
            Buffer.BlockCopy(mono, 2 * first, pcm, 0, pcm.Length);
            return pcm;
        }

        // The posture and the body go along, in case the engine has restarted.
        Fields WithRestore(Fields fields)
        {
            if (restore.Count > 0) fields["restore"] = restore;
            return fields;
        }

        void Run()
        {
            foreach (var job in jobs.GetConsumingEnumerable()) job();
            connection?.Dispose();
        }

        Task<T> Enqueue<T>(Func<T> exchange)
        {
            var outcome = new TaskCompletionSource<T>();
            jobs.Add(() =>
            {
                try
                {
                    outcome.SetResult(exchange());
                }
                catch (Exception error)
                {
                    outcome.SetException(error);
                }
            });
            return outcome.Task;
        }

        Fields Request(string op, Fields fields)
        {
            fields["op"] = op;
            fields["agent"] = agent;
            var payload = MessagePack.Pack(fields);
            var reply = Exchange(payload);
            // An engine that has just woken cannot tell old requests from new ones, and asks for each again.
            for (int tries = 1; tries < MostTries && reply.TryGetValue("retry", out var retry) && true.Equals(retry); tries++)
            {
                Thread.Sleep(RetryMs);
                reply = Exchange(payload);
            }
            if (!(bool)reply["ok"]) throw new Refusal((string)reply["error"]);
            return reply;
        }

        Fields Exchange(byte[] payload)
        {
            stop.Token.ThrowIfCancellationRequested();
            if (connection == null || !connection.IsOpenAndQuiet)
            {
                connection?.Dispose();
                connection = new ZmtpConnection(ZmtpConnection.ParseAddress(address), "DEALER", TimeoutMs, stop.Token);
            }
            try
            {
                // The stated timeout keeps a hung engine from acting on a request that we gave up on.
                connection.Send(Encoding.ASCII.GetBytes($"timeout={TimeoutMs / 1000}"), moreParts: true);
                connection.Send(payload);
                return MessagePack.Unpack(connection.Receive().Last());
            }
            catch
            {
                connection.Dispose(); // or a late reply would be taken for the next request's
                throw;
            }
        }
    }
}
