// Measures what the shared library does with memory, and prints JSON.
//
//   memory_probe allocations MODEL BACKEND PRECISION THREADS [SHAPE RAW_FILE]...
//   memory_probe sessions MODEL BACKEND PRECISION COUNT
//
// The stack of Strop's first allocation in a warmed-up run goes to standard error. `addr2line -Cfe`
// names its offsets.
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "strop/strop.hpp"

namespace {

enum Allocator : uint8_t { kStrop, kOneDnn, kOpenMp, kAllocatorCount };
std::array<std::atomic<int>, kAllocatorCount> allocations;
std::atomic<bool> counting = false;
std::atomic<bool> wants_stack = false;

// Empty for this program.
std::string_view LibraryAt(const void* code) {
  struct Search {
    uintptr_t address;
    const char* name;
  } search = {reinterpret_cast<uintptr_t>(code), "unknown"};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* argument) {
        auto& wanted = *static_cast<Search*>(argument);
        for (int i = 0; i < library->dlpi_phnum; ++i) {
          const auto& segment = library->dlpi_phdr[i];
          if (wanted.address - library->dlpi_addr - segment.p_vaddr >= segment.p_memsz) continue;
          wanted.name = library->dlpi_name;
          return 1;
        }
        return 0;
      },
      &search);
  return search.name;
}

// The innermost caller outside the C and C++ libraries decides. Whatever is not plainly oneDNN's or
// OpenMP's is held against Strop, its use of abseil, Eigen and Highway included.
Allocator FindAllocator(void* const* frames, int count) {
  for (int i = 0; i < count; ++i) {
    const std::string_view library = LibraryAt(frames[i]);
    const auto is = [&](const char* name) { return library.find(name) != library.npos; };
    if (library.empty() || is("/libc.so") || is("/libstdc++.so")) continue;
    return is("/libdnnl.so") ? kOneDnn : is("/libgomp.so") ? kOpenMp : kStrop;
  }
  return kStrop;
}

void* Counted(void* memory) {
  if (!counting) return memory;
  std::array<void*, 16> frames;
  const int count = backtrace(frames.data(), frames.size());
  const Allocator allocator = FindAllocator(frames.data(), count);
  ++allocations[allocator];
  if (allocator == kStrop && wants_stack.exchange(false)) {
    backtrace_symbols_fd(frames.data(), count, STDERR_FILENO);
  }
  return memory;
}

template <typename Work>
void PrintAllocations(const char* name, const Work& work) {
  for (std::atomic<int>& count : allocations) count = 0;
  counting = true;
  work();
  counting = false;
  std::printf(R"("%s": {"strop": %d, "onednn": %d, "openmp": %d})", name,
              allocations[kStrop].load(), allocations[kOneDnn].load(), allocations[kOpenMp].load());
}

void CountAllocations(const strop::Model& model, int threads,
                      const std::vector<std::string>& inputs) {
  void* frame = nullptr;
  backtrace(&frame, 1);  // The first call allocates.

  strop::Session session(model, strop::Options().SetThreads(threads));
  for (size_t i = 0; i < session.signature().input_count(); ++i) {
    if (2 * i >= inputs.size()) {
      session.InputBuffer<std::byte>(i);
      continue;
    }
    std::istringstream sizes(inputs[2 * i]);
    std::vector<int64_t> shape;
    for (int64_t size = 0; sizes >> size;) shape.push_back(size);
    session.SetInputShape(i, shape);
    const auto buffer = session.InputBuffer<std::byte>(i);
    std::ifstream file(inputs.at(2 * i + 1), std::ios::binary);
    if (!file.read(reinterpret_cast<char*>(buffer.data()), buffer.size())) {
      throw std::runtime_error(inputs[2 * i + 1] + " is too short");
    }
  }
  session.Run();
  std::printf("{");
  // This must allocate, which shows that the counting works.
  PrintAllocations("new_session", [&] { const strop::Session another(model); });
  std::printf(", ");
  wants_stack = true;
  // Twice, because recurrent state alternates between two buffers.
  PrintAllocations("warm_runs", [&] {
    session.Run();
    session.Run();
  });
  std::printf("}\n");
}

long PrivateBytes() {
  std::ifstream status("/proc/self/status");
  long kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> kilobytes;
  }
  return kilobytes * 1024;
}

// Prints the private memory gained since `start`, after each new session has run on a new thread.
void WeighSessions(const strop::Model& model, int count, long start) {
  std::vector<strop::Session> sessions;
  for (int i = 0; i < count; ++i) {
    strop::Session& session = sessions.emplace_back(model, strop::Options().SetThreads(1));
    std::thread([&] {
      session.InputBuffer<std::byte>(0);
      session.Run();
    }).join();
    std::printf("%s%ld", i == 0 ? "[" : ", ", PrivateBytes() - start);
  }
  std::printf("]\n");
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*): these are glibc's names.
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* old, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) { return Counted(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) { return Counted(__libc_calloc(count, size)); }
void* realloc(void* old, size_t size) { return Counted(__libc_realloc(old, size)); }
void* memalign(size_t alignment, size_t size) { return Counted(__libc_memalign(alignment, size)); }
void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
int posix_memalign(void** memory, size_t alignment, size_t size) {
  *memory = memalign(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-*)

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const int number = std::stoi(words.at(5));
  const long start = PrivateBytes();
  const strop::Model model(words[2], strop::Options().SetBackend(words[3]).SetPrecision(words[4]));
  if (words[1] == "sessions") {
    WeighSessions(model, number, start);
  } else {
    CountAllocations(model, number, {words.begin() + 6, words.end()});
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
