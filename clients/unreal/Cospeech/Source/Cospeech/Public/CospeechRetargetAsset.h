#pragma once

#include "CoreMinimal.h"
#include "LiveLinkRetargetAsset.h"

#include "CospeechRetargetAsset.generated.h"

struct FReferenceSkeleton;
namespace cospeech { class Retargeter; class Rig; }

// Puts a cospeech subject on the UE5 mannequin, a MetaHuman body or, with overrides, any humanoid.
UCLASS(Blueprintable)
class COSPEECH_API UCospeechRetargetAsset : public ULiveLinkRetargetAsset
{
    GENERATED_BODY()

public:
    // From a joint of the stream, such as leftUpperArm, to the rig's bone.
    UPROPERTY(EditAnywhere, Category = "cospeech")
    TMap<FString, FName> BoneOverrides;

    // Gives the face as animation curves with ARKit's names. Turn it off to use a face system of your own.
    UPROPERTY(EditAnywhere, Category = "cospeech")
    bool bFaceCurves = true;

    // A mesh's bones, matched to the stream's joints with these overrides.
    cospeech::Rig MakeRig(const FReferenceSkeleton& Reference) const;

    virtual void BuildPoseFromAnimationData(float DeltaTime, const FLiveLinkSkeletonStaticData* Subject,
                                            const FLiveLinkAnimationFrameData* Frame, FCompactPose& OutPose) override;
    virtual void BuildPoseAndCurveFromBaseData(float DeltaTime, const FLiveLinkBaseStaticData* Subject, const FLiveLinkBaseFrameData* Frame,
                                               FCompactPose& OutPose, FBlendedCurve& OutCurve) override;

private:
    TSharedPtr<cospeech::Retargeter> Retargeter;
    FWeakObjectPtr BuiltForMesh;
    TArray<FName> BuiltForJoints;
};
