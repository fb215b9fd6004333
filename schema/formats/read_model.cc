#include "schema/formats/read_model.h"

#include "absl/strings/match.h"

#include "schema/formats/common/file_kind.h"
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

absl::Status CheckModelStart(absl::string_view start) {
  if (start.empty()) return Invalid("the file is empty");
  if (HasStropIdentifier(start) || HasTfliteIdentifier(start) || BeginsLikeOnnx(start)) {
    return absl::OkStatus();
  }
  return Invalid("it is not a .tflite, .onnx or .strop model", WhatFileSeemsToBe(start));
}

absl::StatusOr<ModelDefinition> ReadModel(const Bytes& file, const ReadOptions& options) {
  STROP_RETURN_IF_ERROR(CheckModelStart(file.view()));
  if (HasStropIdentifier(file.view())) return ReadStrop(file, options);
  return HasTfliteIdentifier(file.view()) ? ReadTflite(file, options) : ReadOnnx(file, options);
}

}  // namespace strop
