#include "schema/os/threads.h"

#include <memory>
#include <new>

#include "schema/os/windows/win32.h"

// Documented, and in ntdll.dll, but in no header.
extern "C" BOOLEAN NTAPI RtlDllShutdownInProgress();

namespace strop {
namespace {

void WINAPI DeleteText(void* text) { delete static_cast<std::string*>(text); }

// Worker threads and DeleteText outlive a FreeLibrary, so their code must too.
bool PinOwnModule() noexcept {
  HMODULE module = nullptr;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                            reinterpret_cast<const wchar_t*>(&DeleteText), &module);
}
[[maybe_unused]] const bool kIsPinned = PinOwnModule();

}  // namespace

// Of Windows' two kinds of slot, only that for fibers has a destructor.
std::string& TextOfThisThread() {
  static const DWORD kSlot = FlsAlloc(DeleteText);
  if (void* text = FlsGetValue(kSlot)) return *static_cast<std::string*>(text);
  auto text = std::make_unique<std::string>();
  if (!FlsSetValue(kSlot, text.get())) throw std::bad_alloc();
  return *text.release();
}

bool WereOtherThreadsEnded() { return RtlDllShutdownInProgress() != 0; }

}  // namespace strop
