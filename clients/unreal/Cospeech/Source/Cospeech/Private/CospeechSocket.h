// The receiver's TCP client, on Unreal's sockets.
#pragma once

#include "AddressInfoTypes.h"
#include "CospeechConversions.h"
#include "IPAddress.h"
#include "Portable/Receiver.h"
#include "SocketSubsystem.h"
#include "Sockets.h"

class FCospeechSocket final : public cospeech::Socket
{
public:
    bool open(const std::string& Host, int Port) override
    {
        const FAddressInfoResult Found =
            Sockets->GetAddressInfo(*ToUnreal(Host), nullptr, EAddressInfoFlags::Default, FNetworkProtocolTypes::IPv4);
        if (Found.Results.Num() == 0) return false;
        const TSharedRef<FInternetAddr> Address = Found.Results[0].Address;
        Address->SetPort(Port);
        Tcp = Sockets->CreateUniqueSocket(NAME_Stream, TEXT("cospeech"), Address->GetProtocolType());
        // A refused connection shows in the first write.
        return Tcp && Tcp->SetNonBlocking(true) && Tcp->Connect(*Address) &&
               Tcp->Wait(ESocketWaitConditions::WaitForWrite, FTimespan::FromSeconds(1));
    }

    bool write(std::string_view Bytes) override
    {
        const int32 Size = static_cast<int32>(Bytes.size());
        int32 Sent = 0;
        return Tcp->Send(reinterpret_cast<const uint8*>(Bytes.data()), Size, Sent) && Sent == Size;
    }

    int read(char* Bytes, int Most) override
    {
        int32 Got = 0;
        if (!Tcp->Wait(ESocketWaitConditions::WaitForRead, FTimespan::FromMilliseconds(100))) return 0;
        return Tcp->Recv(reinterpret_cast<uint8*>(Bytes), Most, Got) ? Got : -1;
    }

private:
    ISocketSubsystem* Sockets = ISocketSubsystem::Get(PLATFORM_SOCKETSUBSYSTEM);
    FUniqueSocket Tcp;
};
