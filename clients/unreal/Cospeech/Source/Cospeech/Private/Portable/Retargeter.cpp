#include "Retargeter.h"

#include <algorithm>

namespace cospeech {
namespace {

template <class Items, class Test>
int indexWhere(const Items& items, Test test) {
    const auto found = std::find_if(items.begin(), items.end(), test);
    return found == items.end() ? -1 : static_cast<int>(found - items.begin());
}

bool holdsAny(const std::string& name, std::initializer_list<const char*> parts) {
    return indexWhere(parts, [&](const char* part) { return name.find(part) != std::string::npos; }) >= 0;
}

}  // namespace

Retargeter::Retargeter(const Skeleton& skeleton, const Rig& rig)
    : skeleton_(skeleton), rig_(rig), error_(rig.error()), tPose_(skeleton.offsets) {
    for (std::string& joint : skeleton_.joints) {
        joint = Rig::spelling(joint);  // so that the code below can compare names exactly
        bones_.push_back(rig.find(joint));
    }
    for (const std::string& joint : Rig::requiredJoints())
        if (jointOf(joint) < 0) error_ = "the subject lacks the joint " + joint + "; pick a cospeech subject";
    if (!error_.empty()) return;

    const int count = static_cast<int>(bones_.size());
    for (int joint = 0; joint < count; ++joint)
        if (skeleton.parents[joint] >= 0) tPose_[joint] = tPose_[joint] + tPose_[skeleton.parents[joint]];
    facing_ = align({0, 0, 1}, {0, -1, 0}, rig.up(), rig.left());
    scale_ = (length(theirs("leftUpperLeg", "leftLowerLeg")) + length(theirs("leftLowerLeg", "leftFoot"))) /
             (length(ours("leftUpperLeg", "leftLowerLeg")) + length(ours("leftLowerLeg", "leftFoot")));
    std::vector<Quat> turns;
    for (int joint = 0; joint < count; ++joint) {
        const int parent = skeleton.parents[joint], bone = bones_[joint];
        turns.push_back(turnToTPose(joint, parent < 0 ? Quat{} : turns[parent]));
        inTPose_.push_back(bone < 0 ? Quat{} : inverse(facing_) * turns.back() * rig.bones()[bone].rotation);
    }
}

std::vector<std::pair<int, Quat>> Retargeter::rotations(const Pose& pose) const {
    std::vector<Quat> jointWorld, boneWorld;
    std::vector<int> joints(rig_.bones().size(), -1);
    for (int joint = 0; joint < static_cast<int>(bones_.size()); ++joint) {
        const int parent = skeleton_.parents[joint];
        jointWorld.push_back((parent < 0 ? facing_ : jointWorld[parent]) * pose.rotations[joint]);
        if (bones_[joint] >= 0) joints[bones_[joint]] = joint;
    }
    std::vector<std::pair<int, Quat>> locals;
    for (int bone = 0; bone < static_cast<int>(rig_.bones().size()); ++bone) {
        const int parent = rig_.bones()[bone].parent, joint = joints[bone];
        const Quat above = parent < 0 ? Quat{} : boneWorld[parent];
        const Quat aboveAtRest = parent < 0 ? Quat{} : rig_.bones()[parent].rotation;
        boneWorld.push_back(joint < 0 ? above * inverse(aboveAtRest) * rig_.bones()[bone].rotation
                                      : jointWorld[joint] * inTPose_[joint]);
        if (joint >= 0) locals.emplace_back(bone, unit(inverse(above) * boneWorld.back()));
    }
    return locals;
}

Vec Retargeter::hipsPosition(const Pose& pose) const { return rig_.position("hips") + scale_ * (facing_ * pose.shift); }

// Limbs are turned to point as the stream's do. The trunk, shoulders and feet keep their build.
Quat Retargeter::turnToTPose(int joint, Quat inherited) const {
    const std::string& name = skeleton_.joints[joint];
    const int parent = skeleton_.parents[joint];
    if (holdsAny(name, {"Foot"})) return {};
    if (bones_[joint] < 0 || parent < 0 ||
        !holdsAny(name, {"Arm", "Leg", "Hand", "Thumb", "Index", "Middle", "Ring", "Little"}))
        return inherited;
    if (holdsAny(name, {"Hand"})) {
        std::vector<std::string> knuckles;
        for (const char* finger : {"Index", "Middle", "Ring", "Little"}) {
            const std::string knuckle = name.substr(0, name.find("Hand")) + finger + "Proximal";
            if (boneOf(knuckle) >= 0) knuckles.push_back(knuckle);
        }
        if (knuckles.size() < 2) return inherited;
        const std::string &middle = knuckles[(knuckles.size() - 1) / 2], &first = knuckles.front(), &last = knuckles.back();
        return align(theirs(name, middle), theirs(first, last), ours(name, middle), ours(first, last));
    }
    const int child = indexWhere(skeleton_.parents, [&](int other) { return other == joint; });
    if (child >= 0 && bones_[child] >= 0)
        return between(inherited * theirs(name, skeleton_.joints[child]), ours(name, skeleton_.joints[child])) * inherited;
    // A finger's last bone has no tip to aim at, but lies along the same local axis as its parent.
    if (bones_[parent] < 0) return inherited;
    const Vec before = unit(theirs(skeleton_.joints[parent], name));
    const Vec along = rig_.bones()[bones_[joint]].rotation * inverse(rig_.bones()[bones_[parent]].rotation) * before;
    if (dot(along, before) < 0.5) return inherited;
    return between(inherited * along, ours(skeleton_.joints[parent], name)) * inherited;
}

int Retargeter::jointOf(const std::string& joint) const {
    return indexWhere(skeleton_.joints, [&](const std::string& other) { return other == joint; });
}

int Retargeter::boneOf(const std::string& joint) const { return jointOf(joint) < 0 ? -1 : bones_[jointOf(joint)]; }

Vec Retargeter::theirs(const std::string& from, const std::string& to) const {
    return rig_.position(to) - rig_.position(from);
}

Vec Retargeter::ours(const std::string& from, const std::string& to) const {
    return facing_ * (tPose_[jointOf(to)] - tPose_[jointOf(from)]);
}

}  // namespace cospeech
