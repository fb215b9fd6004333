#include "apps/drop_in/onnxruntime/memory.h"

#include <cstdlib>

#include "apps/drop_in/onnxruntime/boundary.h"
#include "apps/drop_in/onnxruntime/key_value_pairs.h"
#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

// What ONNX Runtime gives, and a cache line.
constexpr size_t kAlignment = 64;
// The first version whose allocators have get_stats.
constexpr uint32_t kStatsVersion = 23;

void* AllocateAligned(OrtAllocator* /*self*/, size_t bytes) {
  void* data = nullptr;
  return bytes > 0 && posix_memalign(&data, kAlignment, bytes) == 0 ? data : nullptr;
}

void GetNoStats(const OrtAllocator* /*self*/, OrtKeyValuePairs*& out) {
  out = NewKeyValuePairs({});
}

bool IsOnCpu(const OrtMemoryInfo& memory) {
  return memory.device_type == OrtMemoryInfoDeviceType::kCpu ||
         memory.device_memory_type == OrtDeviceMemoryType::kHostAccessible;
}

}  // namespace

OrtAllocator& DefaultAllocator() {
  static OrtAllocator allocator{
      .version = kStatsVersion,
      .alloc = AllocateAligned,
      .free = [](OrtAllocator* /*self*/, void* data) { std::free(data); },
      .info = [](const OrtAllocator* /*self*/) { return &CpuMemory(); },
      .reserve = AllocateAligned,
      .get_stats = Checked<"GetStats", GetNoStats>::Call,
  };
  return allocator;
}

const OrtMemoryInfo& CpuMemory() {
  static const OrtMemoryInfo& memory = *new OrtMemoryInfo;
  return memory;
}

void RequireCpu(const OrtMemoryInfo& memory) {
  if (!IsOnCpu(memory)) Reject("Strop runs on the CPU, and has no memory " + Quoted(memory.name));
}

Allocation<void> AllocateBytes(OrtAllocator& allocator, size_t bytes) {
  if (bytes == 0) return nullptr;
  void* data = allocator.alloc(&allocator, bytes);
  if (data == nullptr) {
    Fail(OrtErrorCode::kFail, "out of memory for " + std::to_string(bytes) + " bytes");
  }
  return {data, ReturnTo{&allocator}};
}

Allocation<char[]> CopyText(OrtAllocator& allocator, std::string_view text) {
  Allocation<char[]> copy = AllocateArray<char>(allocator, text.size() + 1);
  copy[text.copy(copy.get(), text.size())] = '\0';
  return copy;
}

void CreateMemoryInfo(std::string_view name, OrtAllocatorType allocator_type, int device,
                      OrtMemType memory_type, OrtMemoryInfo*& out) {
  OrtMemoryInfo memory{std::string(name), allocator_type, memory_type};
  if (!name.starts_with("Cpu")) {
    memory.device_type = OrtMemoryInfoDeviceType::kGpu;
    memory.device = device;
    if (name.ends_with("Pinned")) memory.device_memory_type = OrtDeviceMemoryType::kHostAccessible;
  }
  out = new OrtMemoryInfo(memory);
}

void CreateMemoryInfo_V2(std::string_view name, OrtMemoryInfoDeviceType device_type,
                         uint32_t vendor, int32_t device, OrtDeviceMemoryType memory_type,
                         size_t /*alignment*/, OrtAllocatorType allocator_type,
                         OrtMemoryInfo*& out) {
  out = new OrtMemoryInfo{.name = std::string(name),
                          .allocator_type = allocator_type,
                          .device_type = device_type,
                          .device_memory_type = memory_type,
                          .vendor = vendor,
                          .device = device};
}

void CreateCpuMemoryInfo(OrtAllocatorType allocator_type, OrtMemType memory_type,
                         OrtMemoryInfo*& out) {
  out = new OrtMemoryInfo{.allocator_type = allocator_type, .memory_type = memory_type};
}

void CompareMemoryInfo(const OrtMemoryInfo& a, const OrtMemoryInfo& b, int& out) {
  out = a == b ? 0 : -1;
}

void MemoryInfoGetName(const OrtMemoryInfo& memory, const char*& out) { out = memory.name.c_str(); }

void MemoryInfoGetId(const OrtMemoryInfo& memory, int& out) { out = memory.device; }

void MemoryInfoGetMemType(const OrtMemoryInfo& memory, OrtMemType& out) {
  out = memory.memory_type;
}

void MemoryInfoGetType(const OrtMemoryInfo& memory, OrtAllocatorType& out) {
  out = memory.allocator_type;
}

void MemoryInfoGetDeviceType(const OrtMemoryInfo* memory, OrtMemoryInfoDeviceType* out) noexcept {
  *out = memory->device_type;
}

OrtDeviceMemoryType MemoryInfoGetDeviceMemType(const OrtMemoryInfo* memory) noexcept {
  return memory->device_memory_type;
}

uint32_t MemoryInfoGetVendorId(const OrtMemoryInfo* memory) noexcept { return memory->vendor; }

void GetAllocatorWithDefaultOptions(OrtAllocator*& out) { out = &DefaultAllocator(); }

void CreateAllocator(const OrtSession* /*session*/, const OrtMemoryInfo& memory,
                     OrtAllocator*& out) {
  RequireCpu(memory);
  out = &DefaultAllocator();
}

void GetSharedAllocator(OrtEnv* /*env*/, const OrtMemoryInfo& memory, OrtAllocator*& out) {
  out = memory.device_type == OrtMemoryInfoDeviceType::kCpu ? &DefaultAllocator() : nullptr;
}

void AllocatorAlloc(OrtAllocator& allocator, size_t bytes, void*& out) {
  out = AllocateBytes(allocator, bytes).release();
}

void AllocatorFree(OrtAllocator& allocator, void* data) { allocator.free(&allocator, data); }

void AllocatorGetInfo(const OrtAllocator& allocator, const OrtMemoryInfo*& out) {
  out = allocator.info(&allocator);
}

void AllocatorGetStats(const OrtAllocator& allocator, OrtKeyValuePairs*& out) {
  if (allocator.version < kStatsVersion || allocator.get_stats == nullptr) {
    return GetNoStats(&allocator, out);
  }
  const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> status(
      allocator.get_stats(&allocator, &out), ReleaseStatus);
  if (status != nullptr) Fail(status->code, status->message);
}

void CreateArenaCfg(size_t /*limit*/, int /*strategy*/, int /*first_chunk*/, int /*waste*/,
                    OrtArenaCfg*& out) {
  out = new OrtArenaCfg;
}

void CreateArenaCfgV2(const char* const* /*keys*/, const size_t* /*values*/, size_t /*count*/,
                      OrtArenaCfg*& out) {
  out = new OrtArenaCfg;
}

}  // namespace strop::ort
