// Shapes and data for inputs that the caller has not given, so that a model can be planned and
// timed.
#pragma once

#include <memory>
#include <vector>

#include "runtime/api/handles.h"

namespace strop::api {

// The sizes that the file suggests for a dynamic input: its own, or a YOLO model's `imgsz`.
std::optional<Dims> SuggestedShape(const strop_session& session, size_t input);

// The likeliest first. Empty if the model gives not even the rank.
std::vector<Dims> GuessShapes(const strop_port& input, const std::optional<Dims>& suggested);

// Fills a new buffer for an input whose shape is set, and says with what, as in "zeros". The
// numbers are the same each time.
absl::StatusOr<absl::string_view> MakeUpData(Executor& executor, size_t input);

// A new session with the same model, signature and thread count.
absl::StatusOr<std::unique_ptr<strop_session>> EmptySessionLike(const strop_session& source);
// The same, ready to run: it reads the source's inputs in place, and makes up those without data.
// A shape that has to be guessed gives a warning.
absl::StatusOr<std::unique_ptr<strop_session>> WithAllInputs(const strop_session& source);

}  // namespace strop::api
