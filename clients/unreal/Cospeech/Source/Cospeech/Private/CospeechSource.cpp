#include "CospeechSource.h"

#include "CospeechSocket.h"
#include "ILiveLinkClient.h"
#include "LiveLinkSourceSettings.h"
#include "Roles/LiveLinkAnimationRole.h"
#include "Roles/LiveLinkAnimationTypes.h"

FCospeechSource::FCospeechSource(const FString& Connection)
{
    // An agent's name may hold spaces, so it is all that follows the first one.
    const FString Trimmed = Connection.TrimStartAndEnd();
    if (!Trimmed.Split(TEXT(" "), &Address, &Agent))
    {
        Address = Trimmed;
        Agent = TEXT("default");
    }
    Agent.TrimStartInline();
    Receiver = MakeUnique<cospeech::Receiver>(std::make_unique<FCospeechSocket>(), ToPortable(Address), ToPortable(Agent),
                                              cospeech::Receiver::Topic::poses);
}

void FCospeechSource::ReceiveClient(ILiveLinkClient* InClient, FGuid SourceGuid)
{
    Client = InClient;
    Subject = FLiveLinkSubjectKey(SourceGuid, FName(*Agent));
}

void FCospeechSource::InitializeSettings(ULiveLinkSourceSettings* Settings)
{
    Settings->Mode = ELiveLinkSourceMode::Latest;  // the receiver has interpolated already
}

void FCospeechSource::Update()
{
    if (!Client || bStopping) return;
    const std::optional<cospeech::Pose> Pose = Receiver->sample();
    if (!Pose) return;
    if (Pose->skeleton != Skeleton)
    {
        Skeleton = Pose->skeleton;
        FLiveLinkStaticDataStruct Static(FLiveLinkSkeletonStaticData::StaticStruct());
        FLiveLinkSkeletonStaticData& Bones = *Static.Cast<FLiveLinkSkeletonStaticData>();
        Bones.BoneNames.Add(FName(TEXT("stand")));
        Bones.BoneParents.Add(INDEX_NONE);
        for (const std::string& Joint : Skeleton->joints) Bones.BoneNames.Add(FName(*ToUnreal(Joint)));
        for (const int Parent : Skeleton->parents) Bones.BoneParents.Add(Parent + 1);
        for (const std::string& Shape : Skeleton->faceNames) Bones.PropertyNames.Add(FName(*ToUnreal(Shape)));
        Client->PushSubjectStaticData_AnyThread(Subject, ULiveLinkAnimationRole::StaticClass(), MoveTemp(Static));
    }
    FLiveLinkFrameDataStruct Frame(FLiveLinkAnimationFrameData::StaticStruct());
    TArray<FTransform>& Transforms = Frame.Cast<FLiveLinkAnimationFrameData>()->Transforms;
    Transforms.Emplace(ToUnreal(Skeleton->offsets[0]));
    for (size_t Joint = 0; Joint < Pose->rotations.size(); ++Joint)
        Transforms.Emplace(ToUnreal(Pose->rotations[Joint]), ToUnreal(Joint ? Skeleton->offsets[Joint] : Pose->shift));
    for (const float Value : Pose->face) Frame.GetBaseData()->PropertyValues.Add(Value);
    Client->PushSubjectFrameData_AnyThread(Subject, MoveTemp(Frame));
}

bool FCospeechSource::RequestSourceShutdown()
{
    bStopping = true;
    Receiver->stop();
    return Receiver->stopped();  // Live Link asks again until this is true
}

FText FCospeechSource::GetSourceStatus() const
{
    return FText::FromString(ToUnreal(std::string(bStopping ? "Stopped" : Receiver->status())));
}
