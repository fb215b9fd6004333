#include "apps/common/console.h"
#include "apps/common/inputs/feed.h"

namespace strop::cli {

Feed MadeUpFeed(const tools::PortFacts& port) {
  Feed feed{.shapes = tools::GuessShapes(port)};
  if (feed.shapes.empty()) RefuseUnknownRank(port);
  feed.fill = [](Session& session, size_t input) -> std::vector<std::string> {
    return {std::string(OrThrow(tools::MakeUpData(*session.get(), input)))};
  };
  return feed;
}

}  // namespace strop::cli
