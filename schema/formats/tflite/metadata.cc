#include "schema/formats/tflite/metadata.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "schema/formats/common/labels.h"
#include "schema/formats/tflite/archive.h"
#include "schema/formats/tflite/metadata_generated.h"
#include "schema/support/log.h"

namespace strop::tflite {
namespace {

constexpr absl::string_view kNotesBufferName = "TFLITE_METADATA";

void WarnIfDamaged(const absl::Status& status) {
  if (!status.ok()) Warn(absl::StrCat("ignoring damaged metadata: ", status.message()));
}

absl::Status ReadNormalization(const notes::PortNotes& notes, PortMetadata& port) {
  for (const notes::Step* step : Items(notes.steps())) {
    const notes::Normalization* normalization = step->processing_as_Normalization();
    if (normalization == nullptr) continue;
    std::vector<float> mean = Items(normalization->mean());
    std::vector<float> deviation = Items(normalization->deviation());
    if (mean.empty() || deviation.empty() ||
        !std::ranges::all_of(mean, [](float x) { return std::isfinite(x); }) ||
        !std::ranges::all_of(deviation, [](float x) { return std::isnormal(x); })) {
      return Invalid("an input's mean or deviation is missing, or cannot be used");
    }
    port.mean = std::move(mean);
    port.deviation = std::move(deviation);
    break;
  }
  return absl::OkStatus();
}

bool LooksLikeLabels(const std::string& name) {
  return absl::StrContains(absl::AsciiStrToLower(name), "label") &&
         absl::EndsWithIgnoreCase(name, ".txt");
}

class MetadataReader {
 public:
  explicit MetadataReader(const ModelFile& file) : file_(file), archive_(file.bytes()) {}

  Metadata Read() && {
    for (const wire::Subgraph* subgraph : Items(file_.model().subgraphs())) {
      metadata_.subgraphs.push_back({std::vector<PortMetadata>(Count(subgraph->inputs())),
                                     std::vector<PortMetadata>(Count(subgraph->outputs()))});
    }
    for (const wire::NamedBuffer* entry : Items(file_.model().metadata())) {
      if (Text(entry->name()) != kNotesBufferName) continue;
      WarnIfDamaged(ReadNotes(entry->buffer()));
      break;
    }
    if (!links_labels_) WarnIfDamaged(ReadUnlinkedLabels());
    return std::move(metadata_);
  }

 private:
  absl::Status ReadNotes(uint32_t buffer) {
    STROP_ASSIGN_OR_RETURN(const Bytes stored, file_.Buffer(buffer));
    const Bytes bytes = AlignedForFlatBuffers(stored);
    const auto* notes = VerifiedRoot<notes::ModelNotes>(bytes, notes::ModelNotesIdentifier());
    if (notes == nullptr) return Invalid(kNotesBufferName, " is not a valid FlatBuffer");

    for (const auto& [key, text] : {std::pair{"name", notes->name()},
                                    {"description", notes->description()},
                                    {"version", notes->version()},
                                    {"author", notes->author()},
                                    {"license", notes->license()}}) {
      if (Count(text) > 0) metadata_.text[key] = Text(text);
    }
    const int64_t described = std::min(Count(notes->subgraphs()), Count(file_.model().subgraphs()));
    for (int64_t i = 0; i < described; ++i) {
      const notes::SubgraphNotes& subgraph = *notes->subgraphs()->Get(i);
      SubgraphMetadata& ports = metadata_.subgraphs[i];
      ReadPorts("inputs", Items(subgraph.inputs()), ports.inputs, ReadNormalization);
      ReadPorts("outputs", Items(subgraph.outputs()), ports.outputs,
                std::bind_front(&MetadataReader::ReadLinkedLabels, this));
    }
    return absl::OkStatus();
  }

  static void ReadPorts(
      absl::string_view what, const std::vector<const notes::PortNotes*>& notes,
      std::vector<PortMetadata>& ports,
      absl::FunctionRef<absl::Status(const notes::PortNotes&, PortMetadata&)> read) {
    if (!notes.empty() && notes.size() != ports.size()) {
      WarnIfDamaged(
          Invalid("it describes ", notes.size(), " ", what, ", and the model has ", ports.size()));
      return;
    }
    for (size_t i = 0; i < notes.size(); ++i) WarnIfDamaged(read(*notes[i], ports[i]));
  }

  // Files after the first are translations. Labels for an output's values, as a detector has for
  // its classes, are not what PortMetadata means.
  absl::Status ReadLinkedLabels(const notes::PortNotes& notes, PortMetadata& port) {
    for (const notes::AttachedFile* attached : Items(notes.files())) {
      const bool along_axis = attached->role() == notes::FileRole::AxisLabels;
      links_labels_ |= along_axis || attached->role() == notes::FileRole::ValueLabels;
      if (along_axis) return ReadLabels(Text(attached->name()), port);
    }
    return absl::OkStatus();
  }

  absl::Status ReadUnlinkedLabels() {
    std::vector<std::string> names = archive_.Names();
    std::erase_if(names, std::not_fn(LooksLikeLabels));
    if (names.size() != 1 || metadata_.subgraphs.empty() ||
        metadata_.subgraphs[0].outputs.empty()) {
      return absl::OkStatus();
    }
    return ReadLabels(names.front(), metadata_.subgraphs[0].outputs[0]);
  }

  absl::Status ReadLabels(const std::string& name, PortMetadata& port) const {
    STROP_ASSIGN_OR_RETURN(const std::string text, archive_.Read(name));
    port.labels = ParseLabels(text);
    return absl::OkStatus();
  }

  const ModelFile& file_;
  const Archive archive_;
  Metadata metadata_;
  bool links_labels_ = false;
};

}  // namespace

Metadata ReadMetadata(const ModelFile& file) { return MetadataReader(file).Read(); }

}  // namespace strop::tflite
