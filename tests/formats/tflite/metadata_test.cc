#include <zlib.h>

#include <map>

#include "gmock/gmock.h"

#include "schema/formats/common/labels.h"
#include "schema/formats/tflite/metadata_generated.h"
#include "schema/support/log.h"
#include "tests/formats/tflite/model_writer.h"
#include "tests/support/testing.h"

namespace strop::tflite {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

using Members = std::map<std::string, std::string>;

// A stored ZIP archive whose offsets count from the start of `file`, as in published models.
std::string WithArchive(std::string file, const Members& members) {
  constexpr uint32_t kMemberMark = 0x04034B50;
  constexpr uint32_t kEntryMark = 0x02014B50;
  constexpr uint32_t kEndMark = 0x06054B50;
  const auto bytes = [](uint64_t number, size_t width) {
    return std::string(reinterpret_cast<const char*>(&number), width);
  };
  const auto zeros = [](size_t count) { return std::string(count, '\0'); };
  const auto checksum = [](const std::string& text) {
    return crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
  };
  std::string directory;
  for (const auto& [name, text] : members) {
    const std::string header = zeros(10) + bytes(checksum(text), 4) + bytes(text.size(), 4) +
                               bytes(text.size(), 4) + bytes(name.size(), 2) + zeros(2);
    absl::StrAppend(&directory, bytes(kEntryMark, 4), zeros(2), header, zeros(10),
                    bytes(file.size(), 4), name);
    absl::StrAppend(&file, bytes(kMemberMark, 4), header, name, text);
  }
  const std::string count = bytes(members.size(), 2);
  return absl::StrCat(file, directory, bytes(kEndMark, 4), zeros(4), count, count,
                      bytes(directory.size(), 4), bytes(file.size(), 4), zeros(2));
}

struct NotesSpec {
  std::vector<float> deviation = {2, 4};
  notes::FileRole role = notes::FileRole::AxisLabels;
  size_t input_count = 1;
};

std::string ModelWithNotes(const NotesSpec& spec = {}) {
  flatbuffers::FlatBufferBuilder builder;
  const std::vector<float> mean = {127.5};
  const std::vector steps = {
      notes::CreateStep(builder),
      notes::CreateStep(builder, notes::Processing::Normalization,
                        notes::CreateNormalizationDirect(builder, &mean, &spec.deviation).Union())};
  const std::vector files = {
      notes::CreateAttachedFileDirect(builder, "readme.txt", notes::FileRole::Description),
      notes::CreateAttachedFileDirect(builder, "pets.txt", spec.role)};
  const std::vector inputs(spec.input_count, notes::CreatePortNotesDirect(builder, &steps));
  const std::vector outputs = {notes::CreatePortNotesDirect(builder, nullptr, &files)};
  const std::vector subgraphs = {notes::CreateSubgraphNotesDirect(builder, &inputs, &outputs)};
  notes::FinishModelNotesBuffer(builder, notes::CreateModelNotesDirect(builder, "Pets", "", "v1",
                                                                       &subgraphs, nullptr, "MIT"));
  ModelWriter writer;
  writer.AddMetadata("min_runtime_version", "1.5.0");
  writer.AddMetadata("TFLITE_METADATA", {reinterpret_cast<const char*>(builder.GetBufferPointer()),
                                         builder.GetSize()});
  return writer.Finish();
}

class TfliteMetadata : public testing::Test {
 protected:
  ~TfliteMetadata() override { SetLogSink({}); }

  void Load(const std::string& file) {
    warnings_.clear();
    SetLogSink([this](const std::string& message) { warnings_.push_back(message); });
    model_ = Must(ReadFrom(file));
  }
  const PortMetadata& input() const { return model_.signatures[0].inputs()[0].metadata; }
  const PortMetadata& output() const { return model_.signatures[0].outputs()[0].metadata; }

  const Members members_ = {{"labels.txt", "other"}, {"pets.txt", "cat\r\ndog\r\n"}};
  ModelDefinition model_;
  std::vector<std::string> warnings_;
};

TEST_F(TfliteMetadata, GivesNormalizationLabelsAndText) {
  Load(WithArchive(ModelWithNotes(), members_));
  EXPECT_THAT(input().mean, ElementsAre(127.5));
  EXPECT_THAT(input().deviation, ElementsAre(2, 4));
  EXPECT_THAT(output().labels, ElementsAre("cat", "dog"));
  EXPECT_THAT(model_.metadata,
              ElementsAre(Pair("license", "MIT"), Pair("name", "Pets"), Pair("version", "v1")));
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(TfliteMetadata, TakesAnUnlinkedLabelFileIfThereIsOnlyOne) {
  Load(WithArchive(ModelWriter().Finish(), {{"Labels.TXT", "cat"}, {"vocab.txt", "the"}}));
  EXPECT_THAT(output().labels, ElementsAre("cat"));
  Load(WithArchive(ModelWriter().Finish(), {{"labels_a.txt", "cat"}, {"labels_b.txt", "dog"}}));
  EXPECT_THAT(output().labels, IsEmpty());
}

TEST_F(TfliteMetadata, DoesNotPutLabelsOfValuesAlongAnAxis) {
  Load(WithArchive(ModelWithNotes({.role = notes::FileRole::ValueLabels}), members_));
  EXPECT_THAT(output().labels, IsEmpty());
}

TEST_F(TfliteMetadata, WarnsOfDamagedNotesAndKeepsTheRest) {
  for (const NotesSpec& spec : {NotesSpec{.deviation = {0}}, NotesSpec{.input_count = 2}}) {
    Load(WithArchive(ModelWithNotes(spec), members_));
    EXPECT_THAT(warnings_, ElementsAre(HasSubstr("damaged metadata")));
    EXPECT_THAT(input().mean, IsEmpty());
    EXPECT_THAT(output().labels, ElementsAre("cat", "dog"));
  }
  ModelWriter writer;
  writer.AddMetadata("TFLITE_METADATA", "not a FlatBuffer");
  Load(writer.Finish());
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("TFLITE_METADATA")));
}

TEST_F(TfliteMetadata, WarnsOfADamagedArchive) {
  const std::string whole = WithArchive(ModelWithNotes(), members_);
  std::string changed = whole;
  changed[changed.rfind("cat")] = 'r';
  for (const std::string& file : {whole.substr(0, whole.size() - 30), changed,
                                  WithArchive(ModelWithNotes(), {{"labels.txt", "other"}})}) {
    Load(file);
    EXPECT_THAT(warnings_, ElementsAre(HasSubstr("'pets.txt' cannot be read")));
    EXPECT_THAT(output().labels, IsEmpty());
    EXPECT_THAT(input().mean, ElementsAre(127.5));
  }
}

TEST(Labels, ReadsFilesAsEditorsSaveThem) {
  EXPECT_THAT(ParseLabels("\xEF\xBB\xBF"
                          "café\r\n\r\nbow tie\r\n \r\n\n"),
              ElementsAre("café", "", "bow tie"));
  EXPECT_THAT(ParseLabels("no newline"), ElementsAre("no newline"));
  EXPECT_THAT(ParseLabels(""), IsEmpty());
}

}  // namespace
}  // namespace strop::tflite
