// What the public handles hold. Only the library itself includes this.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/api/option_handles.h"
#include "runtime/executor.h"
#include "runtime/loader/load.h"
#include "strop/strop.h"

// NOLINTBEGIN(readability-identifier-naming): the names are the C API's.

// A port, and the lists that the C API lends in a form other than the port's own.
struct strop_port {
  explicit strop_port(const strop::Port& port);

  strop::api::PictureInput AsPictureInput() const;

  const strop::Port* port;
  std::string alias;
  strop::Dims shape;
  std::vector<std::string> size_names;
  strop::api::PixelRule normalization;
};

struct strop_signature {
  const strop::Signature* signature;
  std::vector<strop_port> inputs;
  std::vector<strop_port> outputs;
};

// Copies share everything, which is how a session keeps its model alive.
struct strop_model {
  struct Description {
    std::vector<strop_signature> signatures;
    std::vector<const std::pair<const std::string, std::string>*> metadata;
    strop::OptimizerReport report;
    strop::LoadRecord record;
    strop::LoweringOptions lowering;
    strop::Precision precision = strop::Precision::kAuto;
    // The text of strop_model_source, which is made at its first call.
    mutable std::mutex source_mutex;
    mutable std::string source;
  };

  strop_model(strop::LoadedModel loaded, const strop_options& options);

  std::shared_ptr<const strop::CompiledModel> compiled;
  std::shared_ptr<const Description> description;
  int threads;
};

struct strop_session {
  strop_session(const strop_model& source, int threads);

  const strop_signature& signature() const {
    return model.description->signatures[signature_index];
  }

  strop_model model;
  strop::Executor executor;
  size_t signature_index = 0;
  strop::api::Resampler resampler;
  // The JSON text that was last lent to the caller.
  std::string report;
};

// NOLINTEND(readability-identifier-naming)
