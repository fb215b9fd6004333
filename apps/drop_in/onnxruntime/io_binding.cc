#include "apps/drop_in/onnxruntime/io_binding.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

template <typename Entry>
void ReplaceOrAppend(std::vector<Entry>& entries, size_t Entry::*port, Entry entry) {
  const auto found = std::ranges::find(entries, entry.*port, port);
  if (found != entries.end()) {
    *found = std::move(entry);
  } else {
    entries.push_back(std::move(entry));
  }
}

}  // namespace

void CreateIoBinding(OrtSession& session, OrtIoBinding*& out) {
  out = new OrtIoBinding{&session.runner.description()};
}

void BindInput(OrtIoBinding& binding, const char* name, const OrtValue& value) {
  ReplaceOrAppend(binding.feeds, &Feed::input, {binding.description->FindInput(name), value});
}

void BindOutput(OrtIoBinding& binding, const char* name, const OrtValue& value) {
  ReplaceOrAppend(binding.fetches, &Fetch::output,
                  {binding.description->FindOutput(name), value, true});
}

void BindOutputToDevice(OrtIoBinding& binding, const char* name, const OrtMemoryInfo& memory) {
  RequireCpu(memory);
  ReplaceOrAppend(binding.fetches, &Fetch::output, {binding.description->FindOutput(name)});
}

void ClearBoundInputs(OrtIoBinding* binding) noexcept { binding->feeds.clear(); }

void ClearBoundOutputs(OrtIoBinding* binding) noexcept { binding->fetches.clear(); }

void RunWithBinding(OrtSession& session, const OrtRunOptions* options,
                    const OrtIoBinding& binding) {
  if (binding.description != &session.runner.description()) {
    Reject("the binding belongs to another session");
  }
  session.runner.Run(binding.feeds, binding.fetches,
                     options != nullptr ? options->termination.get() : nullptr);
}

void GetBoundOutputNames(const OrtIoBinding& binding, OrtAllocator& allocator, char*& text,
                         size_t*& lengths, size_t& count) {
  count = binding.fetches.size();
  Allocation<size_t[]> sizes = AllocateArray<size_t>(allocator, count);
  std::string names;
  for (size_t i = 0; i < count; ++i) {
    const std::string& name = binding.description->outputs.ports[binding.fetches[i].output].name;
    names += name;
    sizes[i] = name.size();
  }
  text = count > 0 ? CopyText(allocator, names).release() : nullptr;
  lengths = sizes.release();
}

void GetBoundOutputValues(const OrtIoBinding& binding, OrtAllocator& allocator, OrtValue**& values,
                          size_t& count) {
  std::vector<std::unique_ptr<OrtValue>> copies;
  for (const Fetch& fetch : binding.fetches)
    copies.push_back(std::make_unique<OrtValue>(fetch.value));
  count = copies.size();
  values = AllocateArray<OrtValue*>(allocator, count).release();
  for (size_t i = 0; i < count; ++i) values[i] = copies[i].release();
}

}  // namespace strop::ort
