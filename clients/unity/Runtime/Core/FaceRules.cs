using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Text.RegularExpressions;
using Fields = System.Collections.Generic.Dictionary<string, object>;

namespace Cospeech
{
    /// <summary>
    /// The engine's rules for showing its ARKit values on any avatar, as docs/protocol.md describes them.
    /// A control is a value from 0 to 1: an ARKit value, or the result of a formula.
    /// </summary>
    sealed class FaceRules
    {
        /// <summary>One way to show a part of the face.</summary>
        public sealed class Way
        {
            public string[] Needs, Shapes;
            // For each bone: the controls that turn it, each with its degrees to the left (X) and down (Y).
            public Dictionary<string, Dictionary<int, Vector2>> Bones;
        }

        public readonly Way[][] Parts;
        public readonly List<string> Controls; // the stream's face names, then "one", then the formulas

        readonly Regex ignored;
        readonly Dictionary<string, string[]> spellings; // of each control that moves a shape, in plain form
        readonly List<Dictionary<int, float>> formulas = new List<Dictionary<int, float>>();

        public FaceRules(string[] faceNames, Fields rules)
        {
            Controls = faceNames.Append("one").ToList();
            foreach (List<object> formula in (List<object>)rules["formulas"])
            {
                formulas.Add(((Fields)formula[1]).ToDictionary(term => Index(term.Key), term => (float)(double)term.Value));
                Controls.Add((string)formula[0]);
            }
            Parts = Items<List<object>>(rules["parts"]).Select(part => Items<Fields>(part).Select(ReadWay).ToArray()).ToArray();
            ignored = new Regex((string)rules["ignored"]);
            var others = (Fields)rules["spellings"];
            spellings = Parts.SelectMany(part => part).SelectMany(way => way.Shapes).Distinct().ToDictionary(
                control => Controls[Index(control)],
                control => (others.ContainsKey(control) ? Items<string>(others[control]) : new string[0]).Append(control).Select(Plain).ToArray());
        }

        /// <summary>For each control that has a shape among these names, that shape's index.</summary>
        public Dictionary<string, int> Match(string[] names)
        {
            // Shortest first, so that jawOpen wins over a corrective such as fix_jawOpen.
            var shortestFirst = Enumerable.Range(0, names.Length).OrderBy(shape => names[shape].Length).ToArray();
            var plain = shortestFirst.Select(shape => Plain(names[shape])).ToList();
            return (from control in spellings
                    let place = plain.FindIndex(name => control.Value.Contains(name))
                    where place >= 0
                    select new { control.Key, Shape = shortestFirst[place] }).ToDictionary(found => found.Key, found => found.Shape);
        }

        /// <summary>Fills in the value of each of Controls.</summary>
        public void Evaluate(float[] face, float[] values)
        {
            face.CopyTo(values, 0);
            values[face.Length] = 1;
            for (int i = 0; i < formulas.Count; i++)
            {
                float sum = 0;
                foreach (var term in formulas[i]) sum += term.Value * values[term.Key];
                values[face.Length + 1 + i] = Math.Max(0, Math.Min(sum, 1));
            }
        }

        Way ReadWay(Fields way) => new Way
        {
            Needs = Items<string>(way["needs"]),
            Shapes = Items<string>(way["shapes"]),
            Bones = ((Fields)way["bones"]).ToDictionary(bone => bone.Key, bone => ((Fields)bone.Value).ToDictionary(
                turn => Index(turn.Key), turn => new Vector2((float)Items<double>(turn.Value)[0], (float)Items<double>(turn.Value)[1]))),
        };

        string Plain(string name) => ignored.Replace(name.ToLowerInvariant(), "");

        int Index(string control) => Controls.Contains(control)
            ? Controls.IndexOf(control) : throw new ArgumentException($"the face's rules use {control}, which is not defined");

        static T[] Items<T>(object list) => ((List<object>)list).Cast<T>().ToArray();
    }
}
