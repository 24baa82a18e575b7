#include "CospeechRetargetAsset.h"

#include "AnimationRuntime.h"
#include "BoneContainer.h"
#include "BonePose.h"
#include "CospeechConversions.h"
#include "Portable/Retargeter.h"
#include "ReferenceSkeleton.h"
#include "Roles/LiveLinkAnimationTypes.h"

cospeech::Rig UCospeechRetargetAsset::MakeRig(const FReferenceSkeleton& Reference) const
{
    std::vector<cospeech::RigBone> Bones;
    for (int32 Bone = 0; Bone < Reference.GetNum(); ++Bone)
    {
        const FTransform Rest = FAnimationRuntime::GetComponentSpaceTransformRefPose(Reference, Bone);
        Bones.push_back({ToPortable(Reference.GetBoneName(Bone).ToString()), Reference.GetParentIndex(Bone),
                         ToPortable(Rest.GetTranslation()), ToPortable(Rest.GetRotation())});
    }
    cospeech::BoneMap Overrides;
    for (const TPair<FString, FName>& Entry : BoneOverrides) Overrides[ToPortable(Entry.Key)] = ToPortable(Entry.Value.ToString());
    return cospeech::Rig(std::move(Bones), Overrides);
}

void UCospeechRetargetAsset::BuildPoseFromAnimationData(float DeltaTime, const FLiveLinkSkeletonStaticData* Subject,
                                                        const FLiveLinkAnimationFrameData* Frame, FCompactPose& OutPose)
{
    const TArray<FTransform>& Transforms = Frame->Transforms;
    if (Transforms.Num() < 2 || Subject->BoneNames[0] != FName(TEXT("stand"))) return;  // another source's subject
    const FBoneContainer& Container = OutPose.GetBoneContainer();
    const FReferenceSkeleton& Reference = Container.GetReferenceSkeleton();

    if (BuiltForMesh.Get() != Container.GetAsset() || BuiltForJoints != Subject->BoneNames)
    {
        BuiltForMesh = Container.GetAsset();
        BuiltForJoints = Subject->BoneNames;
        cospeech::Skeleton Humanoid;
        for (int32 Bone = 1; Bone < Transforms.Num(); ++Bone)
        {
            Humanoid.joints.push_back(ToPortable(Subject->BoneNames[Bone].ToString()));
            Humanoid.parents.push_back(Subject->BoneParents[Bone] - 1);
            Humanoid.offsets.push_back(ToPortable(Transforms[Bone == 1 ? 0 : Bone].GetTranslation()));
        }
        Retargeter = MakeShared<cospeech::Retargeter>(Humanoid, MakeRig(Reference));
        UE_CLOG(!Retargeter->error().empty(), LogAnimation, Error, TEXT("cospeech: %s"), *ToUnreal(Retargeter->error()));
    }
    if (!Retargeter->error().empty()) return;

    cospeech::Pose Pose;
    Pose.shift = ToPortable(Transforms[1].GetTranslation());
    for (int32 Bone = 1; Bone < Transforms.Num(); ++Bone) Pose.rotations.push_back(ToPortable(Transforms[Bone].GetRotation()));
    for (const auto& [Bone, Rotation] : Retargeter->rotations(Pose))
    {
        const FCompactPoseBoneIndex Index = Container.MakeCompactPoseIndex(FMeshPoseBoneIndex(Bone));
        if (Index.GetInt() == INDEX_NONE) continue;  // not in this level of detail
        OutPose[Index].SetRotation(ToUnreal(Rotation));
        if (Bone != Retargeter->hipsBone()) continue;
        const FTransform Above = Bone == 0 ? FTransform::Identity
            : FAnimationRuntime::GetComponentSpaceTransformRefPose(Reference, Reference.GetParentIndex(Bone));
        OutPose[Index].SetTranslation(Above.InverseTransformPosition(ToUnreal(Retargeter->hipsPosition(Pose))));
    }
}

void UCospeechRetargetAsset::BuildPoseAndCurveFromBaseData(float DeltaTime, const FLiveLinkBaseStaticData* Subject, const FLiveLinkBaseFrameData* Frame,
                                                           FCompactPose& OutPose, FBlendedCurve& OutCurve)
{
    if (!bFaceCurves || Subject->PropertyNames.Num() != Frame->PropertyValues.Num()) return;
    TMap<FName, float> Curves;
    for (int32 Shape = 0; Shape < Frame->PropertyValues.Num(); ++Shape) Curves.Add(Subject->PropertyNames[Shape], Frame->PropertyValues[Shape]);
    BuildCurveData(Curves, OutPose, OutCurve);
}
