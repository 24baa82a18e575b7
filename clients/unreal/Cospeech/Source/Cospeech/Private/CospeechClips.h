// Readers of Unreal's audio. Each is made on the game thread, and run on the sender's.
#pragma once

#include "CoreMinimal.h"
#include "Portable/Sender.h"

class USoundWave;

cospeech::ClipReader ReadSoundWave(USoundWave* Sound);
cospeech::ClipReader ReadPcm(const TArray<uint8>& Pcm, int32 Rate, int32 Channels);
