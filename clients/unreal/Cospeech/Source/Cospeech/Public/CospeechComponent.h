#pragma once

#include "Components/ActorComponent.h"
#include "CoreMinimal.h"
#include "CospeechRetargetAsset.h"
#include "Templates/SubclassOf.h"

#include <memory>

#include "CospeechComponent.generated.h"

class UAudioComponent;
class USkeletalMeshComponent;
class USoundWave;
namespace cospeech { class Director; }

// Names are FStrings throughout, because the engine's are case-sensitive and an FName is not.
DECLARE_DYNAMIC_MULTICAST_DELEGATE_OneParam(FCospeechStarted, const FString&, Utterance);
DECLARE_DYNAMIC_MULTICAST_DELEGATE_TwoParams(FCospeechEnded, const FString&, Utterance, const FString&, Reason);
DECLARE_DYNAMIC_MULTICAST_DELEGATE_OneParam(FCospeechText, const FString&, Text);

// Gives an agent its speech, gestures and gaze, and reports its events. No call waits for the engine.
// The poses still come through Live Link.
UCLASS(ClassGroup = Animation, meta = (BlueprintSpawnableComponent))
class COSPEECH_API UCospeechComponent : public UActorComponent
{
    GENERATED_BODY()

public:
    UCospeechComponent();

    // The addresses and the agent are read once, at the first tick or request.
    UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "cospeech")
    FString PoseAddress = TEXT("tcp://127.0.0.1:5556");

    UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "cospeech")
    FString SpeechAddress = TEXT("tcp://127.0.0.1:5557");

    UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "cospeech")
    FString Agent = TEXT("default");

    // The Live Link Pose node's retarget asset. Its Bone Overrides find the head and shoulders to aim from.
    UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "cospeech")
    TSubclassOf<UCospeechRetargetAsset> RetargetAsset;

    // Has the engine keep the hands out of this character's body.
    UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "cospeech")
    bool bFitBody = true;

    // Raise it if the hands sink into the trunk or the hips.
    UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "cospeech", meta = (ClampMin = "0.5", ClampMax = "3"))
    float BodyWidth = 1;

    // Raise it if the hands sink into the head.
    UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "cospeech", meta = (ClampMin = "0.5", ClampMax = "4"))
    float HeadSize = 1;

    // The mesh that targets are measured from. If unset, it is the actor's first with a humanoid's bones.
    UPROPERTY(Transient, BlueprintReadWrite, Category = "cospeech")
    TObjectPtr<USkeletalMeshComponent> Body;

    // Plays the clips. If unset, one is made at the actor's root.
    UPROPERTY(Transient, BlueprintReadWrite, Category = "cospeech")
    TObjectPtr<UAudioComponent> Voice;

    UPROPERTY(BlueprintAssignable, Category = "cospeech")
    FCospeechStarted OnStarted;

    // The reason is finished, interrupted, abandoned or failed.
    UPROPERTY(BlueprintAssignable, Category = "cospeech")
    FCospeechEnded OnEnded;

    // A gesture's name, at its stroke.
    UPROPERTY(BlueprintAssignable, Category = "cospeech")
    FCospeechText OnGesture;

    UPROPERTY(BlueprintAssignable, Category = "cospeech")
    FCospeechText OnWord;

    UPROPERTY(BlueprintAssignable, Category = "cospeech")
    FCospeechText OnError;

    // Gestures to a sound and plays it in step, after those given before it. Text is its script, which
    // may hold tags such as [wave], or empty. Returns the utterance's name, as the events give it.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    FString Say(USoundWave* Sound, const FString& Text = TEXT(""));

    // As Say, for interleaved little-endian 16-bit samples with no header, such as a TTS voice gives.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    FString SayPcm(const TArray<uint8>& Pcm, int32 Rate = 24000, int32 Channels = 1, const FString& Text = TEXT(""));

    // Listens to a sound that someone else starts to play now.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void Hear(USoundWave* Sound);

    // Listens to the partner's speech. Give it samples as SayPcm takes them, as they are captured.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void HearPcm(const TArray<uint8>& Pcm, int32 Rate = 48000, int32 Channels = 1);

    // Looks thoughtful until the next Say or Interrupt.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void Think();

    // The name is standing or seated.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void Posture(const FString& Name);

    // Stops the sound, drops the queued clips, and eases into idle.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void Interrupt();

    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void Gesture(const FString& Name);

    // Aims a gesture, such as point, at a place in the world.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void GestureAt(const FString& Name, FVector Location);

    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void GestureAtActor(const FString& Name, AActor* Target);

    // Keeps facing a place in the world, as the character moves and turns.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void LookAt(FVector Location);

    // Keeps facing a pawn's eyes, or another actor's location, until it is destroyed.
    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void LookAtActor(AActor* Target);

    UFUNCTION(BlueprintCallable, Category = "cospeech")
    void LookAhead();

    virtual void BeginPlay() override;
    virtual void EndPlay(const EEndPlayReason::Type Reason) override;
    virtual bool IsReadyForFinishDestroy() override;
    virtual void TickComponent(float DeltaTime, ELevelTick TickType, FActorComponentTickFunction* TickFunction) override;

private:
    bool Connect();
    bool FindRig(bool bReport = true);
    FString Keep(USoundWave* Sound);
    void Play(USoundWave* Sound);
    void Report(const FString& Message);

    // The clips that the director may still ask for, by utterance.
    UPROPERTY(Transient)
    TMap<FString, TObjectPtr<USoundWave>> Sounds;

    TSharedPtr<cospeech::Director> Director;
    bool bEnded = false;
    std::shared_ptr<const cospeech::Rig> Rig;
    double NextRigSearch = 0;  // the time at which an actor without a rig is searched again
    FWeakObjectPtr RigMesh;  // the asset that Rig was measured on
    TOptional<FVector> LookLocation;
    TWeakObjectPtr<AActor> LookActor;
};
