#include "Messages.h"

#include "MessagePack.h"

namespace cospeech {
namespace {

bool isNumber(const Packed& value) { return value.number && isFinite(*value.number); }

std::optional<Vec> toPosition(const Packed& value) {
    const auto& xyz = value.items;
    if (xyz.size() != 3 || !isNumber(xyz[0]) || !isNumber(xyz[1]) || !isNumber(xyz[2])) return {};
    return 100 * Vec{*xyz[2].number, -*xyz[0].number, *xyz[1].number};
}

}  // namespace

std::shared_ptr<const Skeleton> decodeSkeleton(std::string_view payload) {
    const Packed body = Unpacker::unpack(payload);
    const auto &joints = body["joints"].items, &parents = body["parents"].items, &offsets = body["offsets"].items;
    if (body["v"].number != 1.0 || joints.empty() || parents.size() != joints.size() || offsets.size() != joints.size())
        return nullptr;
    const auto skeleton = std::make_shared<Skeleton>();
    for (std::size_t i = 0; i < joints.size(); ++i) {
        const auto offset = toPosition(offsets[i]);
        const double parent = isNumber(parents[i]) ? *parents[i].number : -2;
        if (!offset || parent < -1 || parent > static_cast<double>(i) - 1) return nullptr;
        skeleton->joints.emplace_back(joints[i].bytes);
        skeleton->parents.push_back(static_cast<int>(parent));
        skeleton->offsets.push_back(*offset);
    }
    for (const Packed& name : body["face_names"].items) skeleton->faceNames.emplace_back(name.bytes);
    return skeleton;
}

std::optional<Pose> decodePose(std::string_view payload, const std::shared_ptr<const Skeleton>& skeleton) {
    const Packed body = Unpacker::unpack(payload);
    const std::string_view bytes = body["rotations"].bytes;
    const auto root = toPosition(body["root"]);
    float q[4];
    if (body["v"].number != 1.0 || !isNumber(body["time"]) || !root || bytes.size() != sizeof q * skeleton->joints.size())
        return {};
    Pose pose{skeleton, *body["time"].number, *root - skeleton->offsets[0], {}, {}};
    for (std::size_t at = 0; at < bytes.size(); at += sizeof q) {
        std::memcpy(q, &bytes[at], sizeof q);
        const Quat rotation{{-q[2], q[0], -q[1]}, q[3]};
        const double squared = dot(rotation, rotation);
        if (!isFinite(squared) || std::abs(squared - 1) > 0.02) return {};
        pose.rotations.push_back(unit(rotation));
    }
    const std::string_view face = body["face"].bytes;
    pose.face.resize(skeleton->faceNames.size());
    if (face.empty()) return pose;
    if (face.size() != sizeof(float) * pose.face.size()) return {};
    std::memcpy(pose.face.data(), face.data(), face.size());
    for (const float value : pose.face)
        if (!isFinite(value) || std::abs(value - 0.5f) > 0.51f) return {};
    return pose;
}

std::optional<Event> decodeEvent(std::string_view payload) {
    const Packed body = Unpacker::unpack(payload);
    const auto field = [&](const char* key) { return std::string(body[key].bytes); };
    if (body["v"].number != 1.0 || field("type").empty()) return {};
    return Event{field("type"), field("utterance"), field("reason"), field("text")};
}

}  // namespace cospeech
