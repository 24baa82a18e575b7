// The portable code's TCP client, on Unreal's sockets.
#pragma once

#include "AddressInfoTypes.h"
#include "CospeechConversions.h"
#include "IPAddress.h"
#include "Portable/Connection.h"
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
        // A refused connection shows in the first write, which fails or never becomes possible.
        return Tcp && Tcp->SetNonBlocking(true) && Tcp->SetNoDelay(true) && Tcp->Connect(*Address);
    }

    void close() override { Tcp.Reset(); }

    int write(const char* Bytes, int Count, int WaitMs) override
    {
        int32 Sent = 0;
        if (!Tcp->Wait(ESocketWaitConditions::WaitForWrite, FTimespan::FromMilliseconds(WaitMs))) return 0;
        if (Tcp->Send(reinterpret_cast<const uint8*>(Bytes), Count, Sent)) return Sent;
        return Sockets->GetLastErrorCode() == SE_EWOULDBLOCK ? 0 : -1;
    }

    int read(char* Bytes, int Most, int WaitMs) override
    {
        int32 Got = 0;
        if (!Tcp->Wait(ESocketWaitConditions::WaitForRead, FTimespan::FromMilliseconds(WaitMs))) return 0;
        return Tcp->Recv(reinterpret_cast<uint8*>(Bytes), Most, Got) ? Got : -1;
    }

private:
    ISocketSubsystem* Sockets = ISocketSubsystem::Get(PLATFORM_SOCKETSUBSYSTEM);
    FUniqueSocket Tcp;
};
