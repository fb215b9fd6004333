#include "runtime/report/dot.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

#include "schema/os/subprocess.h"

namespace strop {
namespace {

// Graphviz lays out an arrow as a node in every row that it crosses, so a mask that goes to each
// layer of a deep network would take it minutes.
constexpr int kLongestArrowRows = 24;
constexpr double kMostLayoutSeconds = 60;
// It refuses strings of 16 KB.
constexpr size_t kLongestLabel = 1000;

// Graphviz reads backslashes and HTML entities in a label.
std::string AsLabel(absl::string_view text) {
  return absl::StrReplaceAll(Printable(text.substr(0, kLongestLabel)),
                             {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

}  // namespace

std::string ToDot(const Drawing& drawing) {
  double slowest = 0;
  for (const Box& box : drawing) slowest = std::max(slowest, box.seconds);
  std::string text = "digraph model {\n  node [shape=box, style=filled, fontname=sans];\n";
  for (int i = 0; i < std::ssize(drawing); ++i) {
    const Box& box = drawing[i];
    // Hue, saturation and value.
    const double heat = slowest > 0 ? box.seconds / slowest : 0;
    absl::StrAppendFormat(&text, "  n%d [label=\"%s\\n%s\", fillcolor=\"0.06 %.2f 1\"%s];\n", i,
                          AsLabel(box.title), AsLabel(box.name), 0.8 * heat,
                          box.kind == Box::Kind::kPort ? ", shape=oval"
                          : box.kind == Box::Kind::kConversion
                              ? ", style=\"filled,dashed\", color=blue"
                              : "");
    for (const int source : box.sources) absl::StrAppend(&text, "  n", source, " -> n", i, ";\n");
  }
  return text + "}\n";
}

absl::StatusOr<std::string> LayOut(const Drawing& drawing) {
  // The limits trade a little tidiness for speed. Sizes are in inches.
  std::string text =
      "digraph g { nslimit=4; nslimit1=4; mclimit=0.5; ranksep=0.22; nodesep=0.2; bgcolor=none;\n"
      "node [shape=box, fixedsize=true, width=2.3, height=0.5, label=\"\"];\n"
      "edge [arrowsize=0.6];\n";
  std::vector<int> rows(drawing.size());
  for (int i = 0; i < std::ssize(drawing); ++i) {
    absl::StrAppend(&text, i, " [id=box", i, "];\n");
    for (const int source : drawing[i].sources) rows[i] = std::max(rows[i], rows[source] + 1);
    for (const int source : drawing[i].sources) {
      if (rows[i] - rows[source] <= kLongestArrowRows)
        absl::StrAppend(&text, source, "->", i, ";\n");
    }
  }
  return RunProgram({"dot", "-Tsvg"}, text + "}\n", kMostLayoutSeconds);
}

}  // namespace strop
