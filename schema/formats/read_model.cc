#include "schema/formats/read_model.h"

#include "absl/strings/match.h"

#include "schema/formats/file_kind.h"
#include "schema/formats/onnx/reader.h"
#include "schema/formats/strop/container.h"
#include "schema/formats/strop/reader.h"
#include "schema/formats/tflite/reader.h"

namespace strop {
namespace {

bool HasTfliteIdentifier(absl::string_view file) {
  constexpr size_t kOffset = 4;
  return file.size() >= kOffset && absl::StartsWith(file.substr(kOffset), "TFL3");
}

}  // namespace

absl::StatusOr<ModelDefinition> ReadModel(const Bytes& file, const ReadOptions& options) {
  const absl::string_view content = file.view();
  if (content.empty()) return Invalid("the file is empty");
  if (HasStropIdentifier(file)) return ReadStrop(file, options);
  if (HasTfliteIdentifier(content)) return ReadTflite(file, options);
  if (BeginsLikeOnnx(content)) return ReadOnnx(file, options);
  return Invalid("it is not a .tflite, .onnx or .strop model", WhatFileSeemsToBe(content));
}

}  // namespace strop
