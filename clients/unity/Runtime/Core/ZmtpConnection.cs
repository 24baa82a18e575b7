using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net.Sockets;
using System.Text;
using System.Threading;

namespace Cospeech
{
    /// <summary>
    /// One connection to a ZeroMQ socket: ZMTP 3.0 with no security. It blocks, starts no thread,
    /// and throws as soon as its token is cancelled, so it cannot hang the editor.
    /// </summary>
    sealed class ZmtpConnection : IDisposable
    {
        const int More = 1, Long = 2, Command = 4, LargestMessage = 1 << 20;

        readonly TcpClient client;
        readonly CancellationTokenRegistration closeOnCancel;
        readonly NetworkStream stream;
        bool disposed;

        public ZmtpConnection(Uri address, string socketType, int timeoutMs, CancellationToken token)
        {
            client = new TcpClient { NoDelay = true, ReceiveTimeout = timeoutMs, SendTimeout = timeoutMs };
            closeOnCancel = token.Register(client.Close);
            try
            {
                if (!client.ConnectAsync(address.Host, address.Port).Wait(timeoutMs, token))
                    throw new IOException("no answer");
                stream = client.GetStream();
                var greeting = new byte[64];
                greeting[0] = 0xFF;
                greeting[9] = 0x7F;
                greeting[10] = 3;
                Encoding.ASCII.GetBytes("NULL").CopyTo(greeting, 12);
                stream.Write(greeting, 0, greeting.Length);
                if (Encoding.ASCII.GetString(Read(64), 12, 4) != "NULL")
                    throw new IOException("it asks for keys, which this client cannot give");
                if (!Encoding.ASCII.GetString(ReadFrame(out _)).Contains(socketType == "SUB" ? "PUB" : "ROUTER"))
                    throw new IOException("that is the engine's other socket; poses come from its --publish, and requests go to its --listen");
                Write(Command, Encoding.ASCII.GetBytes(
                    "\u0005READY\u000BSocket-Type\0\0\0" + (char)socketType.Length + socketType));
            }
            catch
            {
                Dispose();
                throw;
            }
        }

        public static Uri ParseAddress(string address)
        {
            if (Uri.TryCreate(address, UriKind.Absolute, out var uri) && uri.Scheme == "tcp" && uri.Port > 0)
                return uri;
            throw new ArgumentException($"'{address}' is not an address; write it like tcp://127.0.0.1:5556");
        }

        /// <summary>Between requests, nothing should arrive. So anything to read means that the engine has gone.</summary>
        public bool IsOpenAndQuiet => !disposed && !client.Client.Poll(0, SelectMode.SelectRead);

        /// <summary>Asks for an answer that Receive skips, but that keeps it from timing out. It never throws.</summary>
        public void Ping()
        {
            try
            {
                Write(Command, Encoding.ASCII.GetBytes("\u0004PING\0\0"));
            }
            catch (Exception error) when (error is IOException || error is ObjectDisposedException)
            {
                // Receive reports the broken connection.
            }
        }

        public void Subscribe(string topic) => Send(Encoding.UTF8.GetBytes("\u0001" + topic));

        public void Send(byte[] part, bool moreParts = false) => Write(moreParts ? More : 0, part);

        public List<byte[]> Receive()
        {
            var parts = new List<byte[]>();
            while (parts.Count < 8)
            {
                var frame = ReadFrame(out int flags);
                if ((flags & Command) != 0) continue;
                parts.Add(frame);
                if ((flags & More) == 0) return parts;
            }
            throw new IOException("a message has too many parts");
        }

        public void Dispose()
        {
            disposed = true;
            closeOnCancel.Dispose();
            client.Close();
        }

        void Write(int flags, byte[] body)
        {
            bool isLong = body.Length > 255;
            var frame = new List<byte> { (byte)(isLong ? flags | Long : flags) };
            frame.AddRange(BigEndian.Write(body.Length, isLong ? 8 : 1));
            frame.AddRange(body);
            stream.Write(frame.ToArray(), 0, frame.Count);
        }

        byte[] ReadFrame(out int flags)
        {
            flags = Read(1)[0];
            long size = BigEndian.Read(Read((flags & Long) != 0 ? 8 : 1));
            if (size < 0 || size > LargestMessage) throw new IOException("a message is too large");
            return Read((int)size);
        }

        byte[] Read(int count)
        {
            var bytes = new byte[count];
            for (int done = 0, got; done < count; done += got)
                if ((got = stream.Read(bytes, done, count - done)) == 0)
                    throw new IOException("it closed the connection");
            return bytes;
        }
    }

    static class BigEndian
    {
        public static long Read(byte[] bytes) => bytes.Aggregate(0L, (value, next) => value << 8 | next);

        public static byte[] Write(long value, int size) =>
            Enumerable.Range(1, size).Select(i => (byte)(value >> 8 * (size - i))).ToArray();
    }
}
