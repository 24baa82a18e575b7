#pragma once

#include "CoreMinimal.h"
#include "ILiveLinkSource.h"
#include "LiveLinkTypes.h"
#include "Portable/Receiver.h"

// Gives Live Link one subject, named after the agent. Its first bone, "stand", is where the hips
// are in the T pose; the humanoid's joints follow it. Its properties are the face's ARKit values.
class FCospeechSource final : public ILiveLinkSource
{
public:
    // An address, then optionally a space and an agent.
    explicit FCospeechSource(const FString& Connection);

    void ReceiveClient(ILiveLinkClient* InClient, FGuid SourceGuid) override;
    void InitializeSettings(ULiveLinkSourceSettings* Settings) override;
    void Update() override;
    bool IsSourceStillValid() const override { return !bStopping; }
    bool RequestSourceShutdown() override;
    FText GetSourceType() const override { return INVTEXT("cospeech"); }
    FText GetSourceMachineName() const override { return FText::FromString(Address); }
    FText GetSourceStatus() const override;

private:
    FString Address, Agent;
    bool bStopping = false;
    ILiveLinkClient* Client = nullptr;
    FLiveLinkSubjectKey Subject;
    TUniquePtr<cospeech::Receiver> Receiver;
    std::shared_ptr<const cospeech::Skeleton> Skeleton;
};
