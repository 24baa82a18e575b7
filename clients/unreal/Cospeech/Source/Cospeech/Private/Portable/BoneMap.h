// The bones of the UE5 mannequin, which MetaHuman bodies share.
#pragma once

#include <map>
#include <string>

namespace cospeech {

using BoneMap = std::map<std::string, std::string>;  // the stream's joint -> the rig's bone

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
