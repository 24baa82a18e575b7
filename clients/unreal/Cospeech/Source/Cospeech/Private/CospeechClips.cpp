#include "CospeechClips.h"

#include "HAL/PlatformProcess.h"
#include "Misc/EngineVersionComparison.h"
#include "Sound/SoundWave.h"
#include "Sound/SoundWaveProcedural.h"

static cospeech::Clip UnreadableClip(const char* Why) { return {{}, 0, 0, Why}; }

// The first versions of Unreal 5 keep this decoder out of the Engine module.
#if __has_include("Sound/SoundWaveProxyReader.h")
#include "Sound/SoundWaveProxyReader.h"

PRAGMA_DISABLE_DEPRECATION_WARNINGS  // 5.8 prefers a newer class, which earlier versions lack

static cospeech::Clip DecodeClip(const TUniquePtr<FSoundWaveProxyReader>& Reader)
{
    if (!Reader) return UnreadableClip("the Sound Wave holds no audio");
    cospeech::Clip Clip{{}, Reader->GetNumChannels(), FMath::RoundToInt(Reader->GetSampleRate()), ""};
    // The count of frames comes from a rounded duration, so the decoder may give a few fewer.
    const int32 Frames = Reader->GetNumFramesInWave() - Clip.rate / 1000;
    Audio::FAlignedFloatBuffer Block;
    Block.SetNumZeroed(1024 * Clip.channels);
    double Progressed = cospeech::secondsNow();
    while (static_cast<int32>(Clip.samples.size() / Clip.channels) < Frames)
    {
        // A streamed sound gives nothing while its next chunk loads.
        const int32 Count = Reader->PopAudio(Block);
        Clip.samples.insert(Clip.samples.end(), Block.GetData(), Block.GetData() + Count);
        if (Count > 0) Progressed = cospeech::secondsNow();
        else if (cospeech::secondsNow() - Progressed < 2) FPlatformProcess::Sleep(0.005f);
        else return UnreadableClip("cannot decode the Sound Wave; set its Loading Behavior Override to Force Inline");
    }
    return Clip;
}

cospeech::ClipReader ReadSoundWave(USoundWave* Sound)
{
    if (!Sound || Sound->IsA<USoundWaveProcedural>())
        return [] { return UnreadableClip("this needs an imported Sound Wave; give generated audio to Say Pcm or Hear Pcm"); };
#if UE_VERSION_OLDER_THAN(5, 8, 0)
    const auto Source = Sound->CreateSoundWaveProxy().ToSharedRef();
#else
    const auto Source = Sound->GetSoundWaveProxy()->GetSoundWaveDataRef();
#endif
    return [Source] { return DecodeClip(FSoundWaveProxyReader::Create(Source, FSoundWaveProxyReader::FSettings())); };
}

PRAGMA_ENABLE_DEPRECATION_WARNINGS
#else
cospeech::ClipReader ReadSoundWave(USoundWave*)
{
    return [] { return UnreadableClip("this version of Unreal cannot decode a Sound Wave; use Say Pcm or Hear Pcm"); };
}
#endif

cospeech::ClipReader ReadPcm(const TArray<uint8>& Pcm, int32 Rate, int32 Channels)
{
    return [Pcm, Rate, Channels]
    {
        cospeech::Clip Clip{{}, Channels, Rate, ""};
        for (int32 At = 0; At + 1 < Pcm.Num(); At += 2) Clip.samples.push_back(static_cast<int16>(Pcm[At] | Pcm[At + 1] << 8) / 32768.f);
        return Clip;
    };
}
