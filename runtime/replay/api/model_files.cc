// Loading a model.
#include <algorithm>
#include <cstring>

#include "runtime/replay/api/handles.h"
#include "schema/os/file.h"

namespace strop::replay {
namespace {

absl::StatusOr<strop_model*> NewModel(Model::Source source, const strop_options* options) {
  Limits limits;
  if (options != nullptr) {
    limits = {options->threads, options->load.memory_limit, options->load.seconds_per_run};
    source.verifies_weights = options->load.verifies_weights.value_or(source.verifies_weights);
  }
  STROP_ASSIGN_OR_RETURN(Model::Pointer model, Model::Load(std::move(source), limits));
  if (options != nullptr) {
    const absl::Span<const ModelPort> inputs = model->inputs.first(model->header.visible_inputs);
    for (const auto& [name, dims] : options->load.read.input_dims) {
      const ModelPort* input = std::ranges::find(inputs, name, &ModelPort::name);
      if (input == inputs.end())
        return Invalid("a shape is given for ", Quoted(name), ", which is no input");
      STROP_RETURN_IF_ERROR(CheckShape(*input, dims));
    }
  }
  return reinterpret_cast<strop_model*>(const_cast<Model*>(model.release()));
}

}  // namespace

absl::Status CheckShape(const ModelPort& input, DimSpan dims) {
  if (dims == DimSpan(input.dims)) return absl::OkStatus();
  return Invalid("input ", Quoted(input.name()), " is ", ToString(input.dims), ", not ",
                 ToString(dims));
}

}  // namespace strop::replay

strop_status strop_model_load_file(const char* path, const strop_options* options,
                                   strop_model** model) {
  return strop::api::Create(model, {{path, "path"}}, [&]() -> absl::StatusOr<strop_model*> {
    const std::string name = path;
    const bool copies = strop::ShouldCopy(
        name, options != nullptr ? options->load.read.copies_files : std::nullopt);
    STROP_ASSIGN_OR_RETURN(strop::Bytes file,
                           copies ? strop::ReadFileOntoHeap(name, strop::replay::CheckFileStart)
                                  : strop::MapFile(name));
    const auto loaded = strop::replay::NewModel({std::move(file), copies, copies}, options);
    return loaded.ok() ? loaded : strop::WithContext(loaded.status(), strop::Printable(path));
  });
}

strop_status strop_model_load_memory(const void* data, size_t size, strop_memory_use use,
                                     const strop_options* options, strop_model** model) {
  return strop::api::Create(model, {{data, "data"}}, [&]() -> absl::StatusOr<strop_model*> {
    STROP_ASSIGN_OR_RETURN(const bool borrows, strop::api::CanBorrow(data, use));
    const auto copy = [&](std::byte* target) { std::memcpy(target, data, size); };
    return strop::replay::NewModel(
        {borrows ? strop::Bytes::Borrow(data, size) : strop::Bytes::OnHeap(size, copy),
         /*verifies_weights=*/true, /*is_own_copy=*/!borrows},
        options);
  });
}

void strop_model_free(strop_model* model) {
  if (model != nullptr) strop::replay::Model::Releaser()(&strop::replay::Of(model));
}
