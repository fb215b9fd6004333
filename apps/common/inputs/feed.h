// The data for one input, from each kind of file or from none.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "apps/common/commands.h"
#include "runtime/tools/tools.h"
#include "strop/strop.hpp"

namespace strop::cli {

struct Feed {
  // Empty if the data is made up.
  std::string path;
  // Shapes that it could have, the best first. Never empty.
  std::vector<Dims> shapes;
  // Gives the session the data, once the input has one of the shapes, and returns what was done to
  // it. The session may go on reading memory that this function owns.
  std::function<std::vector<std::string>(Session& session, size_t input)> fill;
  // What `fill` binds, unless it writes to the session's own buffer.
  std::optional<Tensor> bound;
};

// Each throws if the file does not suit the port. The port must outlive the feed.
Feed ArrayFeed(const Bytes& file, const std::string& path, const tools::PortFacts& port);
Feed PictureFeed(const Bytes& file, const tools::PortFacts& port, const InputArguments& arguments);
Feed SoundFeed(const Bytes& file, const std::string& path, const tools::PortFacts& port,
               const InputArguments& arguments);
Feed MadeUpFeed(const tools::PortFacts& port);

// "input 'image' (float32 1x224x224x3)".
std::string DescribeInput(const tools::PortFacts& port);
[[noreturn]] void RefuseUnknownRank(const tools::PortFacts& port);
// With tools::kDynamicDim for dynamic dimensions. Throws if the rank is unknown.
Dims DeclaredDims(const tools::PortFacts& port);

}  // namespace strop::cli
