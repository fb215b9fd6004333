// libFuzzer's entry points. The flag --target=NAME, which libFuzzer passes over, picks the reader.
#include <cstdio>
#include <cstdlib>

#include "absl/strings/strip.h"

#include "schema/support/log.h"
#include "tests/fuzz/targets.h"

namespace {

strop::fuzz::Target target = nullptr;

}  // namespace

// NOLINTBEGIN(readability-non-const-parameter): the signatures are libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (int i = 1; i < *argc; ++i) {
    absl::string_view word = (*argv)[i];
    if (absl::ConsumePrefix(&word, "--target="))
      target = strop::fuzz::Targets().at(std::string(word));
  }
  if (target == nullptr) {
    std::fputs("give --target=NAME\n", stderr);
    std::_Exit(2);
  }
  strop::SetLogSink([](const std::string& /*warning*/) {});
  return 0;
}
// NOLINTEND(readability-non-const-parameter)

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::Status status = target({reinterpret_cast<const char*>(data), size});
  if (absl::IsInternal(status)) {
    std::fprintf(stderr, "%s\n", status.ToString().c_str());
    std::abort();
  }
  return 0;
}
