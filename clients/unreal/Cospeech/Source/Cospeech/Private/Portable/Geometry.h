// Vectors and unit quaternions. Nothing in this folder includes Unreal or throws.
#pragma once

#include <cmath>

namespace cospeech {

struct Vec {
    double x = 0, y = 0, z = 0;
};

struct Quat {
    Vec v;
    double w = 1;
};

inline Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
inline Vec operator*(double s, Vec a) { return {s * a.x, s * a.y, s * a.z}; }
inline Vec operator-(Vec a, Vec b) { return a + -1 * b; }
inline double dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline double dot(Quat a, Quat b) { return dot(a.v, b.v) + a.w * b.w; }
inline double length(Vec a) { return std::sqrt(dot(a, a)); }
inline Vec unit(Vec a) { return 1 / length(a) * a; }
inline Vec cross(Vec a, Vec b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
inline Quat inverse(Quat q) { return {-1 * q.v, q.w}; }

// The rotation b, then a.
inline Quat operator*(Quat a, Quat b) { return {a.w * b.v + b.w * a.v + cross(a.v, b.v), a.w * b.w - dot(a.v, b.v)}; }
inline Vec operator*(Quat q, Vec a) { return (q * Quat{a, 0} * inverse(q)).v; }

inline Quat unit(Quat q) {
    const double s = 1 / std::sqrt(dot(q, q));
    return {s * q.v, s * q.w};
}

inline Quat slerp(Quat a, Quat b, double share) {
    const Quat turn = inverse(a) * b;
    if (length(turn.v) < 1e-9) return a;
    const double half = std::copysign(share, turn.w) * std::atan2(length(turn.v), std::abs(turn.w));
    return a * Quat{std::sin(half) * unit(turn.v), std::cos(half)};
}

// The shortest turn from one direction to another.
inline Quat between(Vec from, Vec to) {
    const double w = 1 + dot(unit(from), unit(to));
    if (w > 1e-9) return unit(Quat{cross(unit(from), unit(to)), w});
    return {unit(cross(from, std::abs(from.x) < std::abs(from.y) ? Vec{1, 0, 0} : Vec{0, 1, 0})), 0};
}

// Takes `from` to `to` exactly, and `fromSide` as near to `toSide` as that allows.
inline Quat align(Vec from, Vec fromSide, Vec to, Vec toSide) {
    const Quat swing = between(from, to);
    const Vec axis = unit(to), a = cross(axis, swing * fromSide), b = cross(axis, toSide);
    const double half = std::atan2(dot(axis, cross(a, b)), dot(a, b)) / 2;
    return Quat{std::sin(half) * axis, std::cos(half)} * swing;
}

inline Vec nearestAxis(Vec a) {
    const double x = std::abs(a.x), y = std::abs(a.y), z = std::abs(a.z);
    return unit(x > y && x > z ? Vec{a.x, 0, 0} : y > z ? Vec{0, a.y, 0} : Vec{0, 0, a.z});
}

}  // namespace cospeech
