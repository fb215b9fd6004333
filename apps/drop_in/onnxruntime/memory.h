// Allocators, and descriptions of where memory lies.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "apps/drop_in/onnxruntime/abi.h"

namespace strop::ort {

// Other devices can be described, since some bindings do that whether or not they use one.
struct OrtMemoryInfo {
  std::string name = "Cpu";
  OrtAllocatorType allocator_type = OrtAllocatorType::kDevice;
  OrtMemType memory_type = OrtMemType::kDefault;
  OrtMemoryInfoDeviceType device_type = OrtMemoryInfoDeviceType::kCpu;
  OrtDeviceMemoryType device_memory_type = OrtDeviceMemoryType::kDefault;
  uint32_t vendor = 0;
  int device = 0;

  bool operator==(const OrtMemoryInfo&) const = default;
};

// Strop has no arena of this kind, so there is nothing to configure.
struct OrtArenaCfg {};

OrtAllocator& DefaultAllocator();
const OrtMemoryInfo& CpuMemory();
void RequireCpu(const OrtMemoryInfo& memory);

// Gives memory back to its allocator, or without one does nothing.
struct ReturnTo {
  OrtAllocator* allocator = nullptr;
  void operator()(void* data) const {
    if (allocator != nullptr) allocator->free(allocator, data);
  }
};
template <typename T>
using Allocation = std::unique_ptr<T, ReturnTo>;

// Null for 0 bytes.
Allocation<void> AllocateBytes(OrtAllocator& allocator, size_t bytes);

template <typename T>
Allocation<T[]> AllocateArray(OrtAllocator& allocator, size_t count) {
  Allocation<void> bytes = AllocateBytes(allocator, count * sizeof(T));
  return Allocation<T[]>(static_cast<T*>(bytes.release()), bytes.get_deleter());
}

// Ends with a NUL.
Allocation<char[]> CopyText(OrtAllocator& allocator, std::string_view text);

void CreateMemoryInfo(std::string_view name, OrtAllocatorType allocator_type, int device,
                      OrtMemType memory_type, OrtMemoryInfo*& out);
// NOLINTNEXTLINE(readability-identifier-naming)
void CreateMemoryInfo_V2(std::string_view name, OrtMemoryInfoDeviceType device_type,
                         uint32_t vendor, int32_t device, OrtDeviceMemoryType memory_type,
                         size_t alignment, OrtAllocatorType allocator_type, OrtMemoryInfo*& out);
void CreateCpuMemoryInfo(OrtAllocatorType allocator_type, OrtMemType memory_type,
                         OrtMemoryInfo*& out);
// 0 if they are equal, else -1.
void CompareMemoryInfo(const OrtMemoryInfo& a, const OrtMemoryInfo& b, int& out);
void MemoryInfoGetName(const OrtMemoryInfo& memory, const char*& out);
void MemoryInfoGetId(const OrtMemoryInfo& memory, int& out);
void MemoryInfoGetMemType(const OrtMemoryInfo& memory, OrtMemType& out);
void MemoryInfoGetType(const OrtMemoryInfo& memory, OrtAllocatorType& out);
void MemoryInfoGetDeviceType(const OrtMemoryInfo* memory, OrtMemoryInfoDeviceType* out) noexcept;
OrtDeviceMemoryType MemoryInfoGetDeviceMemType(const OrtMemoryInfo* memory) noexcept;
uint32_t MemoryInfoGetVendorId(const OrtMemoryInfo* memory) noexcept;

// All three give the default allocator, so ReleaseAllocator has nothing to do.
void GetAllocatorWithDefaultOptions(OrtAllocator*& out);
void CreateAllocator(const OrtSession* session, const OrtMemoryInfo& memory, OrtAllocator*& out);
// Null for another device.
void GetSharedAllocator(OrtEnv* env, const OrtMemoryInfo& memory, OrtAllocator*& out);

void AllocatorAlloc(OrtAllocator& allocator, size_t bytes, void*& out);
void AllocatorFree(OrtAllocator& allocator, void* data);
void AllocatorGetInfo(const OrtAllocator& allocator, const OrtMemoryInfo*& out);
void AllocatorGetStats(const OrtAllocator& allocator, OrtKeyValuePairs*& out);

void CreateArenaCfg(size_t limit, int strategy, int first_chunk, int waste, OrtArenaCfg*& out);
void CreateArenaCfgV2(const char* const* keys, const size_t* values, size_t count,
                      OrtArenaCfg*& out);

}  // namespace strop::ort
