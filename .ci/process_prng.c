// Rust's standard library imports ProcessPrng from bcryptprimitives.dll, which Debian 12's Wine lacks.
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) {
    return RtlGenRandom(data, (ULONG)size);
}
