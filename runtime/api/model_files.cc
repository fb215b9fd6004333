// Loading and saving: the calls that need the importers, the optimizer and the writer.
#include <cstdint>

#include "kernels/registry.h"
#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"
#include "runtime/api/optimizer_options.h"
#include "schema/formats/strop/writer.h"
#include "schema/support/log.h"

namespace strop::api {
namespace {

// FlatBuffers are read in place, and their fields are aligned from the start of the file.
constexpr uintptr_t kBorrowAlignment = 16;

absl::StatusOr<strop_model*> NewModel(
    const strop_options* given,
    absl::FunctionRef<absl::StatusOr<LoadedModel>(const LoadOptions&)> load) {
  strop_options options = given != nullptr ? *given : strop_options();
  STROP_ASSIGN_OR_RETURN(LoadedModel loaded, load(options.load));
  if (const auto backend = options.lowering.backend; backend && !HasBackend(*backend)) {
    Warn(absl::StrCat("this build has no ", NameOf(*backend), " back end, so others are used"));
  }
  ApplyTuningCache(loaded.definition, options);
  return new strop_model(std::move(loaded), options);
}

}  // namespace
}  // namespace strop::api

strop_status strop_model_load_file(const char* path, const strop_options* options,
                                   strop_model** model) {
  return strop::api::Create(model, {{path, "path"}}, [&] {
    return strop::api::NewModel(
        options, [&](const strop::LoadOptions& load) { return strop::LoadFile(path, load); });
  });
}

strop_status strop_model_load_memory(const void* data, size_t size, strop_memory_use use,
                                     const strop_options* options, strop_model** model) {
  return strop::api::Create(model, {{data, "data"}}, [&]() -> absl::StatusOr<strop_model*> {
    if (use != STROP_MEMORY_COPY && use != STROP_MEMORY_BORROW) {
      return strop::Invalid(use, " is not a strop_memory_use");
    }
    const bool borrow = use == STROP_MEMORY_BORROW &&
                        reinterpret_cast<uintptr_t>(data) % strop::api::kBorrowAlignment == 0;
    const auto bytes = borrow ? strop::Bytes::Borrow(data, size) : strop::Bytes::CopyOf(data, size);
    return strop::api::NewModel(
        options, [&](const strop::LoadOptions& load) { return strop::LoadBytes(bytes, load); });
  });
}

strop_status strop_model_save(const strop_model* model, const char* path) {
  return strop::api::Guarded({{model, "model"}, {path, "path"}}, [&] {
    return strop::WriteStrop(model->compiled->definition(), path);
  });
}
