// What the C API's opaque handles hold.
#pragma once

#include <memory>
#include <string>

#include "apps/drop_in/litert/c_api/boundary.h"
#include "apps/drop_in/litert/interpreter/interpreter.h"

struct TfLiteModel {
  // Null if the file is valid, but Strop cannot run it. LiteRT finds out about operators only when
  // it makes an interpreter, so that is when `refusal` is reported.
  std::shared_ptr<const strop::litert::ModelFile> file;
  std::string refusal;
};

struct TfLiteDelegate;

struct TfLiteInterpreterOptions {
  int threads = -1;
  // The most that an XNNPACK delegate has asked for.
  int delegate_threads = 0;
  strop::litert::Reporter reporter;
  bool allows_cancelling = false;
  // The latest function that was given operators of the app's own, or null.
  const char* operators_from = nullptr;
};

struct TfLiteInterpreter {
  TfLiteInterpreter(std::shared_ptr<const strop::litert::ModelFile> file,
                    const TfLiteInterpreterOptions& options);

  // The C API hands out tensors that can be written from const handles.
  mutable strop::litert::Interpreter impl;
  strop::litert::Subgraph& main;
  strop::litert::Reporter reporter;
  bool allows_cancelling;
  // An app reads a tensor's fields without a call, so from then on they must be right at all times.
  mutable bool has_lent_output = false;

  TfLiteTensor* Lend(strop::litert::Subgraph& subgraph, int index) const;
  void Allocate(strop::litert::Subgraph& subgraph) const;
  void Cancel() const;
};

namespace strop::litert {

// Standard error, for a null handle.
inline Reporter ReporterOf(const TfLiteInterpreter* interpreter) {
  return interpreter != nullptr ? interpreter->reporter : Reporter();
}

Shape ShapeFromApp(const int* sizes, int32_t rank);

// The thread count of a delegate that this library has made, or nothing for any other.
std::optional<int> XnnpackThreads(const TfLiteDelegate* delegate);

}  // namespace strop::litert
