#include "CospeechComponent.h"

#include "AudioDefines.h"
#include "Components/AudioComponent.h"
#include "Components/SkeletalMeshComponent.h"
#include "CospeechClips.h"
#include "CospeechSocket.h"
#include "Engine/SkeletalMesh.h"
#include "GameFramework/Actor.h"
#include "GameFramework/Pawn.h"
#include "HAL/PlatformTime.h"
#include "Misc/EngineVersionComparison.h"
#include "Misc/Guid.h"
#include "Portable/Director.h"
#include "Portable/Rig.h"
#include "Sound/SoundWaveProcedural.h"

DEFINE_LOG_CATEGORY_STATIC(LogCospeech, Log, All);

static USkeletalMesh* MeshAssetOf(const USkeletalMeshComponent* Component)
{
#if UE_VERSION_OLDER_THAN(5, 1, 0)
    return Component->SkeletalMesh;
#else
    return Component->GetSkeletalMeshAsset();
#endif
}

static cospeech::Vec InSpaceOf(const USceneComponent* Component, const FVector& Location)
{
    return ToPortable(Component->GetComponentTransform().InverseTransformPosition(Location));
}

UCospeechComponent::UCospeechComponent()
{
    PrimaryComponentTick.bCanEverTick = true;
}

void UCospeechComponent::BeginPlay()
{
    if (bEnded) Director.Reset();  // a streamed level can begin play again
    bEnded = false;
    Super::BeginPlay();
}

void UCospeechComponent::EndPlay(const EEndPlayReason::Type Reason)
{
    Super::EndPlay(Reason);
    bEnded = true;
    if (Director) Director->stop();
    if (Voice) Voice->Stop();
    Sounds.Reset();
}

// The director's threads end in their own time, so that destroying it never stalls the game.
bool UCospeechComponent::IsReadyForFinishDestroy()
{
    if (Director) Director->stop();
    return Super::IsReadyForFinishDestroy() && (!Director || Director->stopped());
}

// It waits for the first tick or request, so that a spawner can still set the agent. False once play has ended.
bool UCospeechComponent::Connect()
{
    const auto MakeSocket = [] { return std::make_unique<FCospeechSocket>(); };
    if (!Director && !bEnded)
        Director = MakeShared<cospeech::Director>(MakeSocket, ToPortable(PoseAddress), ToPortable(SpeechAddress), ToPortable(Agent));
    return !bEnded;
}

FString UCospeechComponent::Say(USoundWave* Sound, const FString& Text)
{
    if (!Connect()) return FString();
    const FString Utterance = Keep(Sound);
    Director->say(ToPortable(Utterance), ReadSoundWave(Sound), ToPortable(Text));
    return Utterance;
}

FString UCospeechComponent::SayPcm(const TArray<uint8>& Pcm, int32 Rate, int32 Channels, const FString& Text)
{
    if (!Connect()) return FString();
    USoundWaveProcedural* Sound = NewObject<USoundWaveProcedural>(this);
    Sound->SetSampleRate(Rate);
    Sound->NumChannels = Channels;
    Sound->Duration = INDEFINITELY_LOOPING_DURATION;  // the director says when to stop it
    Sound->SoundGroup = SOUNDGROUP_Voice;
    Sound->VirtualizationMode = EVirtualizationMode::PlayWhenSilent;  // so that it keeps time out of earshot
    Sound->QueueAudio(Pcm.GetData(), Pcm.Num() - Pcm.Num() % 2);
    const FString Utterance = Keep(Sound);
    Director->say(ToPortable(Utterance), ReadPcm(Pcm, Rate, Channels), ToPortable(Text));
    return Utterance;
}

void UCospeechComponent::Hear(USoundWave* Sound)
{
    if (Connect()) Director->hear(ReadSoundWave(Sound));
}

void UCospeechComponent::HearPcm(const TArray<uint8>& Pcm, int32 Rate, int32 Channels)
{
    if (Connect()) Director->hear(ReadPcm(Pcm, Rate, Channels));
}

void UCospeechComponent::Think()
{
    if (Connect()) Director->think();
}

void UCospeechComponent::Posture(const FString& Name)
{
    if (Connect()) Director->posture(ToPortable(Name));
}

void UCospeechComponent::Interrupt()
{
    if (Connect()) Director->interrupt();
}

void UCospeechComponent::Gesture(const FString& Name)
{
    if (Connect()) Director->gesture(ToPortable(Name), std::nullopt);
}

void UCospeechComponent::GestureAt(const FString& Name, FVector Location)
{
    if (Connect() && FindRig()) Director->gesture(ToPortable(Name), Rig->gestureTarget(InSpaceOf(Body, Location)));
}

void UCospeechComponent::GestureAtActor(const FString& Name, AActor* Target)
{
    if (IsValid(Target)) GestureAt(Name, Target->GetActorLocation());
    else Report(TEXT("Gesture At Actor has no target"));
}

void UCospeechComponent::LookAt(FVector Location)
{
    LookAhead();
    LookLocation = Location;
}

void UCospeechComponent::LookAtActor(AActor* Target)
{
    LookAhead();
    LookActor = Target;
}

void UCospeechComponent::LookAhead()
{
    LookLocation.Reset();
    LookActor.Reset();
}

void UCospeechComponent::TickComponent(float DeltaTime, ELevelTick TickType, FActorComponentTickFunction* TickFunction)
{
    Super::TickComponent(DeltaTime, TickType, TickFunction);
    if (!Connect()) return;
    TOptional<FVector> Location = LookLocation;
    if (const APawn* Pawn = Cast<APawn>(LookActor.Get())) Location = Pawn->GetPawnViewLocation();
    else if (LookActor.IsValid()) Location = LookActor->GetActorLocation();
    if (Location.IsSet() && FindRig())
    {
        Director->look(Rig->lookTarget(InSpaceOf(Body, Location.GetValue())));
    }
    else
    {
        LookAhead();  // a missing rig is then reported only once
        Director->look(std::nullopt);
    }
    if (bFitBody && FPlatformTime::Seconds() >= NextRigSearch && !FindRig(false)) NextRigSearch = FPlatformTime::Seconds() + 1;
    Director->body(bFitBody ? Rig : nullptr, BodyWidth, HeadSize);

    const cospeech::Directions Directions = Director->update();
    if (Directions.silence && Voice) Voice->Stop();
    if (!Directions.play.empty()) Play(Sounds.FindRef(ToUnreal(Directions.play)));
    for (const std::string& Utterance : Directions.finishedWith) Sounds.Remove(ToUnreal(Utterance));
    for (const std::string& Message : Directions.errors) Report(ToUnreal(Message));
    for (const cospeech::Event& Event : Directions.events)
    {
        if (Event.type == "started") OnStarted.Broadcast(ToUnreal(Event.utterance));
        if (Event.type == "ended") OnEnded.Broadcast(ToUnreal(Event.utterance), ToUnreal(Event.reason));
        if (Event.type == "gesture") OnGesture.Broadcast(ToUnreal(Event.text));
        if (Event.type == "word") OnWord.Broadcast(ToUnreal(Event.text));
    }
}

// Sets Body and Rig, or reports why it cannot. A MetaHuman's face is passed over, since it has no feet.
bool UCospeechComponent::FindRig(bool bReport)
{
    if (Rig && Body && RigMesh.IsValid() && RigMesh.Get() == MeshAssetOf(Body)) return true;
    TArray<USkeletalMeshComponent*> Candidates;
    if (Body) Candidates.Add(Body);
    else GetOwner()->GetComponents(Candidates);
    const UCospeechRetargetAsset* Names = RetargetAsset ? RetargetAsset.GetDefaultObject() : GetDefault<UCospeechRetargetAsset>();
    FString Problem = TEXT("the actor has no skeletal mesh to aim from");
    for (USkeletalMeshComponent* Candidate : Candidates)
    {
        const USkeletalMesh* Asset = MeshAssetOf(Candidate);
        if (!Asset) continue;
        const cospeech::Rig Measured = Names->MakeRig(Asset->GetRefSkeleton());
        Problem = ToUnreal(Measured.error());
        if (!Problem.IsEmpty()) continue;
        Rig = std::make_shared<cospeech::Rig>(Measured);
        Body = Candidate;
        RigMesh = Asset;
        return true;
    }
    Rig = nullptr;
    if (bReport) Report(Problem);
    return false;
}

// Holds a sound until its turn comes, and names its utterance.
FString UCospeechComponent::Keep(USoundWave* Sound)
{
    const FString Utterance = FGuid::NewGuid().ToString();
    Sounds.Add(Utterance, Sound);
    return Utterance;
}

void UCospeechComponent::Play(USoundWave* Sound)
{
    if (!Voice)
    {
        Voice = NewObject<UAudioComponent>(GetOwner());
        Voice->bAutoActivate = false;
        Voice->SetupAttachment(GetOwner()->GetRootComponent());
        Voice->RegisterComponent();
    }
    Voice->Stop();  // or SetSound would start the new sound, and Play would start it again
    Voice->SetSound(Sound);
    Voice->Play();
}

void UCospeechComponent::Report(const FString& Message)
{
    UE_LOG(LogCospeech, Error, TEXT("%s: %s"), *GetOwner()->GetName(), *Message);
    OnError.Broadcast(Message);
}
