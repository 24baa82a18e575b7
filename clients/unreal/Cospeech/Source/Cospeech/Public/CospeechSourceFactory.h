#pragma once

#include "CoreMinimal.h"
#include "LiveLinkSourceFactory.h"

#include "CospeechSourceFactory.generated.h"

// Puts cospeech in Live Link's Add Source menu, and restores it from presets.
UCLASS()
class COSPEECH_API UCospeechSourceFactory : public ULiveLinkSourceFactory
{
    GENERATED_BODY()

public:
    virtual FText GetSourceDisplayName() const override;
    virtual FText GetSourceTooltip() const override;
    virtual EMenuType GetMenuType() const override { return EMenuType::SubPanel; }
    virtual TSharedPtr<SWidget> BuildCreationPanel(FOnLiveLinkSourceCreated OnCreated) const override;
    virtual TSharedPtr<ILiveLinkSource> CreateSource(const FString& Connection) const override;
};
