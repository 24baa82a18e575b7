#include "CospeechSourceFactory.h"

#include "CospeechSource.h"
#include "Widgets/Input/SButton.h"
#include "Widgets/Input/SEditableTextBox.h"
#include "Widgets/SBoxPanel.h"

FText UCospeechSourceFactory::GetSourceDisplayName() const { return INVTEXT("cospeech"); }

FText UCospeechSourceFactory::GetSourceTooltip() const { return INVTEXT("Gestures from a cospeech engine: its address, then an agent"); }

TSharedPtr<SWidget> UCospeechSourceFactory::BuildCreationPanel(FOnLiveLinkSourceCreated OnCreated) const
{
    const TSharedRef<SEditableTextBox> Box = SNew(SEditableTextBox).Text(INVTEXT("tcp://127.0.0.1:5556 default"));
    const auto Connect = [this, Box, OnCreated]()
    {
        const FString Connection = Box->GetText().ToString();
        OnCreated.ExecuteIfBound(CreateSource(Connection), Connection);
        return FReply::Handled();
    };
    return SNew(SHorizontalBox)
        + SHorizontalBox::Slot()[Box]
        + SHorizontalBox::Slot().AutoWidth()[SNew(SButton).Text(INVTEXT("Connect")).OnClicked_Lambda(Connect)];
}

TSharedPtr<ILiveLinkSource> UCospeechSourceFactory::CreateSource(const FString& Connection) const
{
    return MakeShared<FCospeechSource>(Connection);
}
