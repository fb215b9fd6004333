#include "apps/common/inputs/inputs.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

#include "apps/cli/files/picture.h"
#include "apps/cli/files/sound.h"
#include "apps/common/files/npy.h"
#include "apps/common/open_model.h"
#include "schema/formats/common/file_kind.h"
#include "schema/os/file.h"

namespace strop::cli {
namespace {

constexpr absl::string_view kAboutInitializers = " (ONNX initializers are constants, not inputs)";

std::string ListInputNames(absl::Span<const tools::PortFacts> ports) {
  return absl::StrJoin(ports, ", ", [](std::string* text, const tools::PortFacts& port) {
    *text += Quoted(port.name);
  });
}

// The file for each input, if it has one.
std::vector<std::optional<std::string>> MatchFiles(absl::Span<const tools::PortFacts> ports,
                                                   const InputArguments& arguments) {
  std::vector<std::optional<std::string>> paths(ports.size());
  for (const std::string& pair : arguments.named_files) {
    // Names and paths may both hold '=', so the model's input names decide where NAME=FILE splits.
    const auto* const port = std::ranges::find_if(ports, [&](const tools::PortFacts& each) {
      return absl::StartsWith(pair, each.name + "=");
    });
    if (port == ports.end()) {
      Refuse("there is no input ", Quoted(pair.substr(0, pair.find('='))), "; the model has ",
             ListInputNames(ports), kAboutInitializers);
    }
    std::optional<std::string>& path = paths[port - ports.begin()];
    if (path) Refuse("input ", Quoted(port->name), " is given twice");
    path = pair.substr(port->name.size() + 1);
  }
  for (const std::string& file : arguments.files) {
    const auto vacant = std::ranges::find_if(paths, [](const auto& path) { return !path; });
    if (vacant == paths.end()) {
      Refuse("the model takes ", Counted(std::ssize(ports), "input"), " (", ListInputNames(ports),
             "), so ", Printable(file), " is one too many", kAboutInitializers);
    }
    *vacant = file;
  }
  return paths;
}

Feed FeedFromFile(const std::string& path, const tools::PortFacts& port,
                  const InputArguments& arguments) {
  const Bytes file = OrThrow(MapFile(path));
  Feed feed;
  Concerning(path, [&] {
    if (IsNpy(file.view())) {
      feed = ArrayFeed(file, path, port);
    } else if (IsPicture(file.view())) {
      feed = PictureFeed(file, port, arguments);
    } else if (IsSound(file.view())) {
      feed = SoundFeed(file, path, port, arguments);
    } else {
      constexpr size_t kShownBytes = 24;
      const std::string kind = WhatFileSeemsToBe(file.view());
      const std::string start = absl::CHexEscape(file.view().substr(0, kShownBytes));
      Refuse("it is not a .npy, PNG, JPEG, BMP or WAV file",
             kind.empty() ? absl::StrCat(": it begins '", start, "'") : kind);
    }
  });
  feed.path = path;
  return feed;
}

}  // namespace

std::string DescribeInput(const tools::PortFacts& port) {
  return absl::StrCat("input ", Quoted(port.name), " (", Printable(ToString(port.type)), ")");
}

void RefuseUnknownRank(const tools::PortFacts& port) {
  Refuse("the model gives no shape for input ", Quoted(port.name), "; give one as --shape");
}

Dims DeclaredDims(const tools::PortFacts& port) {
  const std::optional<std::vector<int64_t>> shape = PortInfo(port.handle).shape();
  if (!shape) RefuseUnknownRank(port);
  return {shape->begin(), shape->end()};
}

std::vector<tools::PortFacts> InputsOf(const Session& session) {
  std::vector<tools::PortFacts> ports(session.signature().input_count());
  for (size_t i = 0; i < ports.size(); ++i) ports[i] = tools::FactsOfInput(*session.get(), i);
  return ports;
}

Inputs::Inputs(const Session& session, const Arguments& arguments, Missing missing)
    : model_path_(arguments.model.path), ports_(InputsOf(session)) {
  const absl::Span<const tools::PortFacts> ports = ports_;
  std::vector<std::optional<std::string>> paths;
  Concerning(model_path_, [&] {
    paths = MatchFiles(ports, arguments.inputs);
    std::vector<std::string> absent;
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!paths[i]) absent.push_back(DescribeInput(ports[i]));
    }
    if (missing == Missing::kRefuse && !absent.empty()) {
      Refuse("missing a file for ", absl::StrJoin(absent, ", "));
    }
  });
  for (size_t i = 0; i < ports.size(); ++i) {
    Entry& entry = entries_.emplace_back(&ports[i]);
    if (paths[i]) {
      entry.feed = FeedFromFile(*paths[i], ports[i], arguments.inputs);
    } else {
      Concerning(model_path_, [&] { entry.feed = MadeUpFeed(ports[i]); });
    }
  }
}

void Inputs::SetShapes(Session& session, size_t trial) {
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    entry.dims = entry.feed.shapes[std::min(trial, entry.feed.shapes.size() - 1)];
    Concerning(PathOf(entry), [&] {
      session.SetInputShape(i, {entry.dims.begin(), entry.dims.end()});
    });
  }
}

void Inputs::SettleShapes(Session& session) {
  size_t trials = 1;
  for (const Entry& entry : entries_) trials = std::max(trials, entry.feed.shapes.size());
  std::string first_failure;
  for (size_t trial = 0; trial < trials; ++trial) {
    SetShapes(session, trial);
    try {
      Concerning(model_path_, [&] { session.Prepare(); });
      return;
    } catch (const Error& error) {
      if (trials == 1 || error.code() != STROP_ERROR_INVALID) throw;
      if (trial == 0) first_failure = error.what();
    }
  }
  Refuse(first_failure, "; no other size that was tried suits the model, so give one as --shape");
}

void Inputs::FeedTo(Session& session) {
  SettleShapes(session);
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    const tools::PortFacts& port = *entry.port;
    Concerning(PathOf(entry), [&] { entry.steps = entry.feed.fill(session, i); });
    if (entry.feed.path.empty() && !(port.type.shape && ToDims(*port.type.shape))) {
      Note(absl::StrCat(DescribeInput(port), " is taken to be ", ToString(entry.dims),
                        port.suggested_shape ? ", as the file suggests" : ", a guess",
                        "; --shape or an input file chooses otherwise"));
    }
  }
}

std::string Inputs::ToText() const {
  std::string text;
  for (const Entry& entry : entries_) {
    absl::StrAppend(&text, "input ", Quoted(entry.port->name), ": ",
                    NameOf(entry.port->type.element), " ", ToString(entry.dims),
                    entry.feed.path.empty() ? ", made up" : " from ", Printable(entry.feed.path),
                    "\n");
    if (!entry.steps.empty()) absl::StrAppend(&text, "  ", absl::StrJoin(entry.steps, "; "), "\n");
  }
  return text;
}

Json Inputs::ToJson() const {
  Json list = Json::Array();
  for (const Entry& entry : entries_) {
    list.Append(Json::Object({{"name", entry.port->name},
                              {"type", std::string(NameOf(entry.port->type.element))},
                              {"shape", Json::ArrayOf(entry.dims)},
                              {"file", entry.feed.path.empty() ? Json() : Json(entry.feed.path)},
                              {"preprocessing", Json::ArrayOf(entry.steps)}}));
  }
  return list;
}

}  // namespace strop::cli
