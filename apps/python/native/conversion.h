#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/python/native/shared_session.h"

namespace strop::python {

// One call of strop.convert. Its options are checked as it is made, before any sample is read.
class Conversion {
 public:
  Conversion(std::optional<std::string> quantize, const std::vector<std::string>& keep_float,
             const std::optional<std::string>& weights, std::optional<double> tune_seconds,
             const std::vector<std::string>& targets);

  // `source` is a Session. `inputs` and each of `samples` are lists of arrays that can be read in
  // place, in the order of the signature's inputs; `inputs` may be empty. `progress(stage, done,
  // total)` is called with the GIL, and what it or a signal handler raises ends the work. Returns
  // the report as JSON.
  std::string Run(PyObject* source, size_t signature, const Bytes& path,
                  const std::vector<Object>& inputs,
                  const std::vector<std::vector<Object>>& samples, const Object& progress);

 private:
  std::optional<std::string> quantize_;
  ConvertOptions options_;
};

// The outputs whose error after quantizing is large, according to a conversion's report.
std::vector<std::string> RuinedOutputs(const std::string& report);

}  // namespace strop::python
