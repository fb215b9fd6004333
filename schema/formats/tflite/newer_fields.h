// New fields of a table go at its end, where a reader with an older schema would not see them. In
// the tables that steer arithmetic, such a field may change the result, so it is refused.
#pragma once

#include "schema/formats/tflite/model_file.h"

namespace strop::tflite {

absl::Status RefuseNewerFields(const ModelFile& file, const wire::Operator& op);
absl::Status RefuseNewerFields(const wire::Quantization& quantization);
absl::Status RefuseNewerFields(const wire::Blockwise& scheme);

}  // namespace strop::tflite
