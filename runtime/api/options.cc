#include "runtime/api/options.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"

#include "runtime/api/boundary.h"
#include "runtime/api/option_handles.h"

namespace strop::api {
namespace {

constexpr std::array kChoosableBackends = {Backend::kOneDnn, Backend::kEigen, Backend::kSimd,
                                           Backend::kReference};

}  // namespace

absl::Status CheckChoice(absl::string_view what, const char* name,
                         const std::vector<std::string>& choices) {
  if (std::ranges::find(choices, name) != choices.end()) return absl::OkStatus();
  return Invalid("the ", what, " ", Quoted(name), " is not one of ", absl::StrJoin(choices, ", "));
}

std::vector<std::string> BackendNames() {
  std::vector<std::string> names = {"auto"};
  for (const Backend backend : kChoosableBackends) names.emplace_back(NameOf(backend));
  return names;
}

std::vector<std::string> PrecisionNames() { return {"auto", "f32", "bf16", "f16"}; }

}  // namespace strop::api

using strop::api::Guarded;

strop_status strop_options_create(strop_options** options) {
  return strop::api::Create(options, {}, [] { return new strop_options; });
}

void strop_options_free(strop_options* options) { delete options; }

strop_status strop_options_set_threads(strop_options* options, int threads) {
  return Guarded({{options, "options handle"}}, [&] {
    if (threads < 0 || threads > strop::api::kMaxThreads) {
      return strop::Invalid("the thread count ", threads, " is not between 0 and ",
                            strop::api::kMaxThreads);
    }
    options->threads = threads;
    return absl::OkStatus();
  });
}

strop_status strop_options_set_backend(strop_options* options, const char* name) {
  return Guarded({{options, "options handle"}, {name, "name"}}, [&] {
    STROP_RETURN_IF_ERROR(strop::api::CheckChoice("back end", name, strop::api::BackendNames()));
    options->lowering.backend.reset();
    for (const strop::Backend backend : strop::api::kChoosableBackends) {
      if (NameOf(backend) == name) options->lowering.backend = backend;
    }
    return absl::OkStatus();
  });
}

strop_status strop_options_set_precision(strop_options* options, const char* name) {
  return Guarded({{options, "options handle"}, {name, "name"}}, [&] {
    const std::vector<std::string> names = strop::api::PrecisionNames();
    STROP_RETURN_IF_ERROR(strop::api::CheckChoice("precision", name, names));
    options->precision =
        static_cast<strop::Precision>(std::ranges::find(names, name) - names.begin());
    return absl::OkStatus();
  });
}

strop_status strop_options_set_memory_limit(strop_options* options, uint64_t bytes) {
  return Guarded({{options, "options handle"}}, [&] {
    options->load.memory_limit = bytes;
    return absl::OkStatus();
  });
}

strop_status strop_options_set_time_limit(strop_options* options, double seconds) {
  return Guarded({{options, "options handle"}}, [&] {
    if (!(seconds >= 0)) return strop::Invalid("the time limit is not 0 or more");
    options->load.seconds_per_run = seconds;
    return absl::OkStatus();
  });
}

strop_status strop_options_set_copy_file(strop_options* options, bool copy) {
  return Guarded({{options, "options handle"}}, [&] {
    options->load.read.copies_files = copy;
    return absl::OkStatus();
  });
}

strop_status strop_options_set_verify_weights(strop_options* options, bool verify) {
  return Guarded({{options, "options handle"}}, [&] {
    options->load.verifies_weights = verify;
    return absl::OkStatus();
  });
}

strop_status strop_options_set_optimize(strop_options* options, bool optimize) {
  return Guarded({{options, "options handle"}}, [&] {
    options->load.optimize = optimize;
    return absl::OkStatus();
  });
}

strop_status strop_options_pin_shape(strop_options* options, const char* input_name,
                                     const int64_t* shape, size_t rank) {
  return Guarded({{options, "options handle"}, {input_name, "name"}}, [&]() -> absl::Status {
    STROP_ASSIGN_OR_RETURN(strop::Dims dims, strop::api::DimsFromCaller(shape, rank));
    options->load.read.input_dims[input_name] = std::move(dims);
    return absl::OkStatus();
  });
}
