#include "schema/os/pages.h"

#include <sys/mman.h>

namespace strop {

void PreferHugePages(void* start, size_t size) { madvise(start, size, MADV_HUGEPAGE); }

}  // namespace strop
