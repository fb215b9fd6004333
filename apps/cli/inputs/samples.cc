#include "apps/cli/inputs/samples.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "apps/cli/files/picture.h"
#include "apps/cli/files/sound.h"
#include "apps/common/files/npy.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"
#include "schema/formats/common/file_kind.h"
#include "schema/os/file.h"

namespace strop::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> ListInputFiles(const std::string& folder) {
  std::vector<fs::path> files;
  // Files of other kinds, each with what it seems to be.
  std::map<fs::path, std::string> skipped;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code unreadable; entry->is_regular_file(unreadable)) {
      const Bytes file = OrThrow(MapFile(entry->path()));
      if (IsNpy(file.view()) || IsPicture(file.view()) || IsSound(file.view())) {
        files.push_back(entry->path());
      } else {
        skipped[entry->path()] = WhatFileSeemsToBe(file.view());
      }
    }
  }
  if (error) Refuse(Printable(folder), ": cannot read the folder: ", error.message());
  std::string others;
  if (!skipped.empty()) {
    const auto& [path, kind] = *skipped.begin();
    others = absl::StrCat("skipped ", Counted(std::ssize(skipped), "file"),
                          " other than arrays, pictures and sound, such as ",
                          Quoted(path.lexically_relative(folder).string()), kind);
    Note(absl::StrCat(Printable(folder), ": ", others));
  }
  if (files.empty()) {
    Refuse(Printable(folder), ": it holds no .npy, PNG, JPEG, BMP or WAV file",
           others.empty() ? "" : "; ", others);
  }
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> InOrderOfInputs(const std::vector<fs::path>& files,
                                         absl::Span<const tools::PortFacts> ports) {
  if (files.size() != ports.size()) {
    Refuse(Printable(files.front().parent_path().string()), ": the model takes ", ports.size(),
           " inputs, so each sample must be a folder of as many files, and this one has ",
           files.size());
  }
  std::vector<std::string> by_name;
  for (const tools::PortFacts& port : ports) {
    const auto file =
        std::ranges::find_if(files, [&](const fs::path& f) { return f.stem() == port.name; });
    if (file == files.end()) return {files.begin(), files.end()};
    by_name.push_back(*file);
  }
  return by_name;
}

// The library refuses such a sample too, but cannot name its file.
void RefuseUndefinedNumbers(const Tensor& tensor, const std::string& path) {
  if (tensor.type() != DataType::kF32) return;
  const absl::Span<const float> numbers(tensor.data<float>(), tensor.count());
  if (std::ranges::any_of(numbers, [](float x) { return std::isnan(x); })) {
    Refuse(Printable(path), ": a calibration sample must not hold NaN");
  }
}

}  // namespace

SampleFolder::SampleFolder(const std::string& path, const Session& session,
                           const Arguments& arguments)
    : arguments_(arguments) {
  const std::vector<tools::PortFacts> ports = InputsOf(session);
  std::map<fs::path, std::vector<fs::path>> groups;
  for (const fs::path& file : ListInputFiles(path)) {
    groups[ports.size() == 1 ? file : file.parent_path()].push_back(file);
  }
  for (const auto& [name, files] : groups) samples_.push_back(InOrderOfInputs(files, ports));
}

void SampleFolder::FeedSample(size_t sample, Session& session) {
  // Later samples would only repeat the first one's notes.
  std::optional<MutedNotes> muted;
  if (latest_) muted.emplace();
  Arguments arguments = arguments_;
  const std::vector<std::string>& files = samples_[sample];
  arguments.inputs.files = files;
  Inputs& inputs = latest_.emplace(session, arguments, Inputs::Missing::kRefuse);
  inputs.FeedTo(session);
  for (size_t i = 0; i < files.size(); ++i) {
    if (const std::optional<Tensor>& data = inputs.bound(i))
      RefuseUndefinedNumbers(*data, files[i]);
  }
}

}  // namespace strop::cli
