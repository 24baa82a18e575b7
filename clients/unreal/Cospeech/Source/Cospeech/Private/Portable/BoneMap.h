// The bones of the UE5 mannequin, which MetaHuman bodies share.
#pragma once

#include <algorithm>
#include <map>
#include <string>

namespace cospeech {

// Orders names without regard to case, as Unreal does. In a packaged game an FName gives back the
// first spelling that anything registered, so the stream's "head" comes out of Live Link as "Head".
struct IgnoringCase {
    bool operator()(const std::string& a, const std::string& b) const {
        const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
        return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(),
                                            [&](char x, char y) { return lower(x) < lower(y); });
    }
};

using BoneMap = std::map<std::string, std::string, IgnoringCase>;  // from the stream's joint to the rig's bone

// The UE4 mannequin, and the many rigs named after it, differ only in having three spine bones.
inline BoneMap mannequinBones(bool fiveSpineBones) {
    BoneMap bones{{"hips", "pelvis"},
                  {"spine", fiveSpineBones ? "spine_02" : "spine_01"},
                  {"chest", fiveSpineBones ? "spine_04" : "spine_02"},
                  {"upperChest", fiveSpineBones ? "spine_05" : "spine_03"},
                  {"neck", "neck_01"},
                  {"head", "head"}};
    BoneMap limbs{{"Shoulder", "clavicle"},      {"UpperArm", "upperarm"},        {"LowerArm", "lowerarm"},
                  {"Hand", "hand"},              {"UpperLeg", "thigh"},           {"LowerLeg", "calf"},
                  {"Foot", "foot"},              {"Toes", "ball"},                {"ThumbMetacarpal", "thumb_01"},
                  {"ThumbProximal", "thumb_02"}, {"ThumbDistal", "thumb_03"}};
    const BoneMap fingers{{"Index", "index"}, {"Middle", "middle"}, {"Ring", "ring"}, {"Little", "pinky"}};
    for (const auto& [finger, bone] : fingers) {
        limbs[finger + "Proximal"] = bone + "_01";
        limbs[finger + "Intermediate"] = bone + "_02";
        limbs[finger + "Distal"] = bone + "_03";
    }
    for (const auto& [limb, bone] : limbs) {
        bones["left" + limb] = bone + "_l";
        bones["right" + limb] = bone + "_r";
    }
    return bones;
}

}  // namespace cospeech
