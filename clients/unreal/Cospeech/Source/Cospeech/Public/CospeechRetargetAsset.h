#pragma once

#include "CoreMinimal.h"
#include "LiveLinkRetargetAsset.h"

#include "CospeechRetargetAsset.generated.h"

namespace cospeech { class Retargeter; }

// Puts a cospeech subject on the UE5 mannequin, a MetaHuman body or, with overrides, any humanoid.
UCLASS(Blueprintable)
class COSPEECH_API UCospeechRetargetAsset : public ULiveLinkRetargetAsset
{
    GENERATED_BODY()

public:
    // From a joint of the stream, such as leftUpperArm, to the rig's bone.
    UPROPERTY(EditAnywhere, Category = "cospeech")
    TMap<FString, FName> BoneOverrides;

    virtual void BuildPoseFromAnimationData(float DeltaTime, const FLiveLinkSkeletonStaticData* Subject,
                                            const FLiveLinkAnimationFrameData* Frame, FCompactPose& OutPose) override;

private:
    TSharedPtr<cospeech::Retargeter> Retargeter;
    FWeakObjectPtr BuiltForMesh;
    TArray<FName> BuiltForJoints;
};
