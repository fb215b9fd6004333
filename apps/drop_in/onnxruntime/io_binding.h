// I/O binding: values that stay with a session from run to run.
#pragma once

#include <vector>

#include "apps/drop_in/onnxruntime/runner.h"
#include "apps/drop_in/onnxruntime/session.h"

namespace strop::ort {

struct OrtIoBinding {
  const ModelDescription* description;
  std::vector<Feed> feeds;
  // In the order in which they were first bound. Runs fill them, through a const pointer.
  mutable std::vector<Fetch> fetches;
};

void CreateIoBinding(OrtSession& session, OrtIoBinding*& out);
// The binding shares the value's contents, so the client may release the value.
void BindInput(OrtIoBinding& binding, const char* name, const OrtValue& value);
void BindOutput(OrtIoBinding& binding, const char* name, const OrtValue& value);
// The first run makes the tensor, and later ones overwrite it while its shape stays the same.
void BindOutputToDevice(OrtIoBinding& binding, const char* name, const OrtMemoryInfo& memory);
void ClearBoundInputs(OrtIoBinding* binding) noexcept;
void ClearBoundOutputs(OrtIoBinding* binding) noexcept;

void RunWithBinding(OrtSession& session, const OrtRunOptions* options, const OrtIoBinding& binding);

// The names follow each other in `text`, without NULs.
void GetBoundOutputNames(const OrtIoBinding& binding, OrtAllocator& allocator, char*& text,
                         size_t*& lengths, size_t& count);
void GetBoundOutputValues(const OrtIoBinding& binding, OrtAllocator& allocator, OrtValue**& values,
                          size_t& count);

}  // namespace strop::ort
