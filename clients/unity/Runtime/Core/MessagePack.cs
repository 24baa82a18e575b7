using System;
using System.Collections.Generic;
using System.IO;
using System.Numerics;
using System.Text;

namespace Cospeech
{
    /// <summary>Reads msgpack, with every number as a double, and writes the part of it that requests use.</summary>
    static class MessagePack
    {
        public static Dictionary<string, object> Unpack(byte[] bytes) =>
            (Dictionary<string, object>)Read(new BinaryReader(new MemoryStream(bytes)), 0);

        public static byte[] Pack(Dictionary<string, object> map)
        {
            var output = new List<byte>();
            Write(output, map);
            return output.ToArray();
        }

        static object Read(BinaryReader input, int depth)
        {
            if (depth > 32) throw new InvalidDataException("msgpack is nested too deeply");
            int tag = input.ReadByte();
            if (tag < 0x80 || tag >= 0xE0) return (double)(sbyte)tag;
            if (tag < 0x90) return Map(input, tag & 15, depth);
            if (tag < 0xA0) return List(input, tag & 15, depth);
            if (tag < 0xC0) return Encoding.UTF8.GetString(Bytes(input, tag & 31));
            switch (tag)
            {
                case 0xC0: return null;
                case 0xC2: case 0xC3: return tag == 0xC3;
                case 0xC4: case 0xC5: case 0xC6: return Bytes(input, Integer(input, tag - 0xC4));
                case 0xC7: case 0xC8: case 0xC9: Bytes(input, 1 + Integer(input, tag - 0xC7)); return null; // extensions
                case 0xD4: case 0xD5: case 0xD6: case 0xD7: case 0xD8: Bytes(input, 1 + (1 << tag - 0xD4)); return null;
                case 0xCA: return (double)BitConverter.ToSingle(BitConverter.GetBytes((int)Integer(input, 2)), 0);
                case 0xCB: return BitConverter.Int64BitsToDouble(Integer(input, 3));
                case 0xCC: case 0xCD: case 0xCE: case 0xCF: return (double)(ulong)Integer(input, tag - 0xCC);
                case 0xD0: case 0xD1: case 0xD2: case 0xD3:
                    int spare = 64 - (8 << tag - 0xD0);
                    return (double)(Integer(input, tag - 0xD0) << spare >> spare);
                case 0xD9: case 0xDA: case 0xDB: return Encoding.UTF8.GetString(Bytes(input, Integer(input, tag - 0xD9)));
                case 0xDC: case 0xDD: return List(input, Integer(input, tag - 0xDB), depth);
                case 0xDE: case 0xDF: return Map(input, Integer(input, tag - 0xDD), depth);
                default: throw new InvalidDataException($"msgpack type {tag:X2} is not supported");
            }
        }

        static long Integer(BinaryReader input, int log2Size) => BigEndian.Read(Bytes(input, 1 << log2Size));

        static byte[] Bytes(BinaryReader input, long count)
        {
            if (count > input.BaseStream.Length - input.BaseStream.Position) throw new EndOfStreamException();
            return input.ReadBytes((int)count);
        }

        static List<object> List(BinaryReader input, long count, int depth)
        {
            var list = new List<object>();
            while (list.Count < count) list.Add(Read(input, depth + 1));
            return list;
        }

        static Dictionary<string, object> Map(BinaryReader input, long count, int depth)
        {
            var map = new Dictionary<string, object>();
            for (long i = 0; i < count; i++) map[Read(input, depth + 1) as string ?? ""] = Read(input, depth + 1);
            return map;
        }

        static void Write(List<byte> output, object value)
        {
            if (value == null) output.Add(0xC0);
            else if (value is bool flag) output.Add((byte)(flag ? 0xC3 : 0xC2));
            else if (value is int number) WriteHead(output, 0xD2, number);
            else if (value is float real)
            {
                output.Add(0xCB);
                output.AddRange(BigEndian.Write(BitConverter.DoubleToInt64Bits(real), 8));
            }
            else if (value is Vector3 point)
            {
                WriteHead(output, 0xDD, 3);
                foreach (float coordinate in new[] { point.X, point.Y, point.Z }) Write(output, coordinate);
            }
            else if (value is Dictionary<string, object> map)
            {
                WriteHead(output, 0xDF, map.Count);
                foreach (var entry in map)
                {
                    Write(output, entry.Key);
                    Write(output, entry.Value);
                }
            }
            else
            {
                var bytes = value as byte[] ?? Encoding.UTF8.GetBytes((string)value);
                WriteHead(output, (byte)(value is string ? 0xDB : 0xC6), bytes.Length);
                output.AddRange(bytes);
            }
        }

        static void WriteHead(List<byte> output, byte tag, int value)
        {
            output.Add(tag);
            output.AddRange(BigEndian.Write(value, 4));
        }
    }
}
