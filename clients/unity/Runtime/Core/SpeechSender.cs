using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Cospeech
{
    /// <summary>Sends one agent its speech, off the calling thread and in the order of the calls.</summary>
    public sealed class SpeechSender : IDisposable
    {
        const int TimeoutMs = 10000, ChunkSamples = 1 << 18;

        readonly Uri address;
        readonly string agent;
        readonly CancellationTokenSource stop = new CancellationTokenSource();
        Task queue = Task.CompletedTask;

        public SpeechSender(string address, string agent)
        {
            this.address = ZmtpConnection.ParseAddress(address);
            this.agent = agent;
        }

        /// <summary>
        /// Queues interleaved samples with full scale at 1. The result is the UTC time at which to
        /// start the sound, so that it is in step with what a PoseReceiver shows.
        /// </summary>
        public Task<DateTime> Say(float[] samples, int channels, int rate) => Enqueue(connection =>
        {
            var mono = new short[samples.Length / channels];
            for (int i = 0; i < mono.Length; i++)
            {
                float sum = 0;
                for (int channel = 0; channel < channels; channel++) sum += samples[i * channels + channel];
                mono[i] = (short)(short.MaxValue * Math.Max(-1, Math.Min(1, sum / channels)));
            }
            string utterance = Guid.NewGuid().ToString("N");
            DateTime? start = null;
            for (int index = 0, first = 0; first < mono.Length; index++, first += ChunkSamples)
            {
                var pcm = new byte[2 * Math.Min(ChunkSamples, mono.Length - first)];
                Buffer.BlockCopy(mono, 2 * first, pcm, 0, pcm.Length);
                var reply = Request(connection, "say", new Dictionary<string, object>
                {
                    ["utterance"] = utterance, ["index"] = index, ["rate"] = rate, ["pcm"] = pcm,
                    ["last"] = first + ChunkSamples >= mono.Length,
                });
                if (index == 0 && reply["delay"] is double delay)
                    start = DateTime.UtcNow.AddSeconds(delay + PoseBuffer.Delay);
            }
            if (start == null)
                throw new IOException("the clip is empty, or waits behind another sender's open utterance");
            return start.Value;
        });

        /// <summary>Drops all of the agent's queued speech.</summary>
        public Task Interrupt() => Enqueue(connection => Request(connection, "interrupt", new Dictionary<string, object>()));

        public void Dispose() => stop.Cancel();

        Task<T> Enqueue<T>(Func<ZmtpConnection, T> exchange)
        {
            var task = queue.ContinueWith(_ =>
            {
                using (var connection = new ZmtpConnection(address, "DEALER", TimeoutMs, stop.Token))
                    return exchange(connection);
            }, stop.Token, TaskContinuationOptions.None, TaskScheduler.Default);
            queue = task;
            return task;
        }

        Dictionary<string, object> Request(ZmtpConnection connection, string op, Dictionary<string, object> fields)
        {
            fields["op"] = op;
            fields["agent"] = agent;
            connection.Send(MessagePack.Pack(fields));
            var reply = MessagePack.Unpack(connection.Receive().Last());
            if (!(bool)reply["ok"]) throw new IOException((string)reply["error"]);
            return reply;
        }
    }
}
