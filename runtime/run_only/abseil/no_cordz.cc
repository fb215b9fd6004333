// Takes the place of abseil's profiler for Cords, which would bring 20 KB of mutexes with it.
// Freeing a Status mentions it, for payloads, but Strop makes no Cord that it could have tracked.
#include "absl/strings/internal/cordz_info.h"

void absl::cord_internal::CordzInfo::Untrack() {}
