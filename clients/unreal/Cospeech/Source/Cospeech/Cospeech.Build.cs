using UnrealBuildTool;

public class Cospeech : ModuleRules
{
    public Cospeech(ReadOnlyTargetRules Target) : base(Target)
    {
        PCHUsage = PCHUsageMode.UseExplicitOrSharedPCHs;
        PublicDependencyModuleNames.AddRange(new[] { "Core", "CoreUObject", "Engine", "LiveLinkAnimationCore", "LiveLinkInterface" });
        PrivateDependencyModuleNames.AddRange(new[] { "InputCore", "SignalProcessing", "Slate", "SlateCore", "Sockets" });
    }
}
