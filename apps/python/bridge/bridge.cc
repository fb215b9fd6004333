#include "apps/python/bridge/bridge.h"

#include <algorithm>
#include <new>

#include "runtime/tools/tools.h"

void strop_private_keep_file(strop_options* options) { strop::tools::KeepFile(*options); }

bool strop_private_ruined_outputs(const char* conversion_report,
                                  bool (*take)(const char* name, size_t size, void* user),
                                  void* user) try {
  return std::ranges::all_of(
      strop::tools::RuinedOutputs(strop::Json::Parse(conversion_report)),
      [&](const std::string& name) { return take(name.data(), name.size(), user); });
} catch (const std::bad_alloc&) {
  return false;
}
