// Between Unreal's types and the portable code's, which share axes and units.
#pragma once

#include "CoreMinimal.h"
#include "Portable/Geometry.h"

#include <string>

inline FVector ToUnreal(cospeech::Vec V) { return FVector(V.x, V.y, V.z); }
inline FQuat ToUnreal(cospeech::Quat Q) { return FQuat(Q.v.x, Q.v.y, Q.v.z, Q.w); }
inline FString ToUnreal(const std::string& Text) { return FString(UTF8_TO_TCHAR(Text.c_str())); }
inline cospeech::Vec ToPortable(const FVector& V) { return {V.X, V.Y, V.Z}; }
inline cospeech::Quat ToPortable(const FQuat& Q) { return {{Q.X, Q.Y, Q.Z}, Q.W}; }
inline std::string ToPortable(const FString& Text) { return std::string(TCHAR_TO_UTF8(*Text)); }
